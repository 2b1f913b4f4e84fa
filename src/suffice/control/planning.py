"""Choosing a plan: try every small one on the remembered cases, and take the best that is safe.

A plan's cost on the cases can be counted exactly, and so can how often its answer differs from the
home arm's. What that does to accuracy is less sure, since only a gold answer says who was right.
So a plan's loss is its differences times their harm: the chance that the home arm was right, less
the chance that the other arms were.

Without labels the harm is a guess, from how the plan's own arms agree. Weak arms agree with a
strong one more than with each other, since the right answer is all that they share. Arms that
agree with each other as often as with the home arm are more nearly its equals. Where even the best
arm seldom agrees with it, the task is hard for all, so both sides of a difference are often wrong.
Agreement within one model shows none of this, and has a fixed guess.

Labels replace the guess, little by little, and for three kinds of difference apart: several arms
against the home arm alone, several against the home arm and fewer others, and the rest.

A plan is safe if it passes two tests. Its differences, less those that labels account for, are
within the tolerance. And its loss is within a fixed part of the tolerance. The best of many plans
on few cases is partly lucky, so each loss includes some differences that the cases didn't show.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, combinations_with_replacement
from math import log, sqrt
from statistics import fmean
from typing import NamedTuple

from suffice.control.case_index import CaseIndex, CaseSet, Comparison, Followed
from suffice.control.cases import NO_VOTE
from suffice.control.profile import Profile
from suffice.control.routing import Plan

TOLERANCE = 0.05
MOST_STEPS = 6
"""Only a run of one arm may be this long."""
STEADY_CASES = 12
"""An arm that has repeated itself on this many questions is taken to be one that can't vary."""
_MOST_ARMS = 5
_FEWEST_CASES = 10

_LOSS_PER_TOLERANCE = 0.2
_WORTH, _LABELLED_WORTH = 8.0, 60.0
"""A point of accuracy is worth this many percent of the cost: more, once labels measure it."""
_USEFUL_SAVING = 0.15

_HARM_SLOPE = 3.6
_LEAST_HARM, _MOST_HARM = 0.1, 0.7
_ONE_MODEL_HARM = 0.5
_UNBACKED_HARM = 0.35
"""The least guess for an answer that no more arms gave than gave the home arm's."""
_LOOSE_GUESS, _FIRM_GUESS = 2.0, 10.0
"""How many labels a guess counts as: where the home arm stood alone against several, and elsewhere.

A plan may have hundreds of the other differences, so a few lucky labels mustn't excuse them.
"""
_UNSEEN, _UNSEEN_IN_ONE_SAMPLE = 0.6, 0.2
"""Differences that a plan is charged for, beyond those that it showed."""
_UNSEEN_HARM, _UNSEEN_HARM_IN_CALIBRATION = 0.6, 1.7
"""Harm that labels are charged for, beyond what they showed."""
_CALIBRATION_CAUTION = 1.5
"""A calibration's one choice may stand for good, so it is charged more for luck."""
_VERY_CHEAP = 1 / 30


class Loss(NamedTuple):
    """What answers that differ from the home arm's vote cost, as shares of the questions."""

    likely: float = 0.0
    """In accuracy."""
    error: float = 0.0
    """The standard error of that."""
    unseen: float = 0.0
    """The charge for luck."""
    unexplained: float = 0.0
    """The differences that no label accounts for."""

    @property
    def cautious(self) -> float:
        return self.likely + self.unseen

    def plus(self, other: "Loss") -> "Loss":
        return Loss(*[ours + theirs for ours, theirs in zip(self, other, strict=True)])


class Forecast(NamedTuple):
    """What a plan is expected to do, for each question."""

    plan: Plan
    cost: float
    loss: Loss = Loss()
    taken: float = 0.0
    """The share of questions that never reach the home arm."""


class Choice(NamedTuple):
    safe: Forecast
    """The best plan that is safe."""
    home_cost: float
    """That of the cheapest safe plan with no other arms."""
    promising_arms: frozenset[int]
    """Those of the plans that would save a useful amount, and that more cases may show are safe."""


def choose(
    forecasts: Sequence[Forecast], tolerance: float, effort: float, *, labelled: bool
) -> Choice:
    """The first of `forecasts` is the home arm's own vote, which is always safe."""
    tolerance /= max(effort, 1)
    most_loss = tolerance * _LOSS_PER_TOLERANCE
    worth = (_LABELLED_WORTH if labelled else _WORTH) * min(effort, 4)
    safe = [forecasts[0]] + [
        each
        for each in forecasts[1:]
        if tolerance and each.loss.cautious <= most_loss and each.loss.unexplained <= tolerance
    ]
    home_cost = min(each.cost for each in safe if not each.plan.steps)
    promising = [
        each.plan
        for each in forecasts
        if each.cost < (1 - _USEFUL_SAVING) * home_cost
        and each.loss.likely - each.loss.error <= most_loss
    ]
    return Choice(
        min(safe, key=lambda each: log(each.cost) + worth * each.loss.cautious),
        home_cost,
        frozenset(arm for plan in promising for arm in plan.steps),
    )


@lru_cache(maxsize=4)  # `solve` makes a Solver for each question.
def forecast(profile: Profile) -> Sequence[Forecast]:
    """For the home arm's own vote, and then for every other plan that the cases can judge."""
    return tuple(_Forecaster(profile).forecasts())


class _Forecaster:
    def __init__(self, profile: Profile) -> None:
        self._home = home = profile.home
        self._cost = [max(cost, 1e-4 * max(profile.cost), 1e-12) for cost in profile.cost]
        self._plain = Plan(home, peers=profile.peers)
        self._voter_cost = fmean(self._cost[arm] for arm in self._plain.voters)
        self._models = [name.rpartition("/")[0] or name for name in profile.arms]
        cases = [case for case in profile.cases if case.samples[home]]
        self._cases_per_question = len(cases) / len({c.number for c in cases}) if cases else 1
        """A calibration makes several cases of one question, and they share much of their luck."""
        own = [case.samples[home] for case in cases]
        self._retry = any(NO_VOTE in answers and any(answers) for answers in own)
        self._varies = any(case.varies(home) for case in cases)
        # The work goes as the square of the samples indexed.
        self._index = CaseIndex(
            cases, self._plain.voters, MOST_STEPS if len(profile.arms) <= 4 else 3
        )
        self._arms = self._likeliest_arms()
        self._best_agreement = max(map(self._index.agreement_with_home, self._arms), default=0)
        self._is_calibration = 2 * self._index.labelled.bit_count() > len(cases)
        """Most cases have a gold answer."""

    def forecasts(self) -> Iterator[Forecast]:
        index, plain = self._index, self._plain._replace(retry=self._retry)
        yield from self._with_each_ending(Forecast(plain, 0.0), index.all, index.all)
        for steps in self._steps_to_try():
            if (cases := index.able_to_judge(steps)).bit_count() >= _FEWEST_CASES:
                harm = self._guess_harm(steps)
                for quorums in self._quorums_to_try(steps):
                    plan = plain._replace(steps=steps, quorums=quorums)
                    yield from self._with_steps(plan, index.follow(plan, cases), harm)

    def _steps_to_try(self) -> Iterator[tuple[int, ...]]:
        for length in range(1, MOST_STEPS):
            yield from combinations_with_replacement(self._arms, length)
        yield from ((arm,) * MOST_STEPS for arm in self._arms)

    def _likeliest_arms(self) -> list[int]:
        """The few that agree most with the home arm for their cost, the cheapest first."""

        def promise(arm: int) -> float:
            return log(self._index.agreement_with_home(arm) + 0.01) - 0.15 * log(self._cost[arm])

        likeliest = sorted(self._index.other_arms, key=promise)[-_MOST_ARMS:]
        return sorted(likeliest, key=self._cost.__getitem__)

    def _quorums_to_try(self, steps: tuple[int, ...]) -> list[tuple[int, ...]]:
        """In a calibration, a run of one very cheap arm must be the longest, and unanimous.

        An arm's chance agreements with itself are too rare for a few questions to show.
        """
        is_very_cheap = self._cost[steps[0]] < _VERY_CHEAP * self._cost[self._home]
        if not (self._is_calibration and is_very_cheap and len(steps) > len({*steps}) == 1):
            return _quorums(len(steps))
        return [] if self._index.able_to_judge((*steps, steps[0])) else _quorums(len(steps))[-1:]

    def _guess_harm(self, steps: Sequence[int]) -> float:
        pairs = [
            self._index.agreements(one, other)
            for one, other in combinations(dict.fromkeys(steps), 2)
            if self._models[one] != self._models[other]
        ]
        if not (with_home := sum(count for _, count in pairs)):
            return _ONE_MODEL_HARM
        weakness = 1 - sum(count for count, _ in pairs) / with_home
        return min(max(_HARM_SLOPE * weakness * self._best_agreement, _LEAST_HARM), _MOST_HARM)

    def _with_steps(self, plan: Plan, followed: Followed, harm: float) -> Iterator[Forecast]:
        count, left, matches = followed.cases.bit_count(), followed.cases, 0
        for compared, those in followed.taken:
            left &= ~those
            matches += (those & compared.matching).bit_count()
        if not (taken := count - left.bit_count()):
            return
        spent = sum(self._cost[a] * n for a, n in zip(plan.steps, followed.asked, strict=True))
        steps_alone = Forecast(
            plan._replace(confidence=(matches + 1) / (taken + 2)),
            spent / count,
            self._loss_of_steps(followed, harm, plan.quorums[0]),
            taken / count,
        )
        yield from self._with_each_ending(steps_alone, followed.cases, left)

    def _loss_of_steps(self, followed: Followed, harm: float, quorum: int) -> Loss:
        count, supported = followed.cases.bit_count(), self._index.home_supported
        unseen = self._cases_per_question * _UNSEEN * max(harm, _UNBACKED_HARM / quorum)
        if self._is_calibration:
            # More arms give luck more tries.
            unseen *= max(_CALIBRATION_CAUTION * len(self._arms) / quorum, 1)
        backed = [(compared, those & compared.backed) for compared, those in followed.taken]
        unbacked = [(compared, those & ~compared.backed) for compared, those in followed.taken]
        return (
            Loss(unseen=unseen / count)
            .plus(self._loss(backed, ~supported, count, harm, _LOOSE_GUESS))
            .plus(self._loss(backed, supported, count, harm, _FIRM_GUESS))
            .plus(
                self._loss(unbacked, followed.cases, count, max(harm, _UNBACKED_HARM), _FIRM_GUESS)
            )
        )

    def _with_each_ending(
        self, steps_alone: Forecast, cases: CaseSet, left: CaseSet
    ) -> Iterator[Forecast]:
        """With a vote of the home arm on the cases that are `left`, and then with one sample."""
        plan, cost, loss, taken = steps_alone
        # Steps that have answered every case so far will still leave some questions unanswered.
        reaching = (left.bit_count() + 0.5) / (cases.bit_count() + 0.5)
        one_sample = self._index.one_sample
        # Only cases with several samples of the home arm show what its vote costs and gains.
        voted = cases & one_sample.asked
        size = (self._index.vote_sizes.total(voted & left) + 2) / ((voted & left).bit_count() + 1)
        yield Forecast(plan, cost + reaching * self._voter_cost * size, loss, taken)
        if count := voted.bit_count():
            questions = count / self._cases_per_question
            is_steady = questions >= STEADY_CASES and not one_sample.differences.total(voted)
            unseen = 0 if is_steady else _UNSEEN_IN_ONE_SAMPLE * _ONE_MODEL_HARM / questions
            own = self._loss([(one_sample, voted)], left, count, _ONE_MODEL_HARM, _LOOSE_GUESS)
            loss = loss.plus(own).plus(Loss(unseen=unseen * (1 - taken)))
            if self._varies:  # An arm that can't vary agrees with itself, right or wrong.
                matches = self._index.one_sample_matches.total(voted & left)
                plan = plan._replace(
                    lone_confidence=(matches + 1) / ((voted & left).bit_count() + 2)
                )
        if count or cases.bit_count() >= _FEWEST_CASES:
            yield Forecast(
                plan._replace(once=True), cost + reaching * self._cost[self._home], loss, taken
            )

    def _loss(
        self,
        answers: Sequence[tuple[Comparison, CaseSet]],
        within: CaseSet,
        count: int,
        guess: float,
        guess_weight: float,
    ) -> Loss:
        """That of giving these answers on the cases `within` a set, out of `count` in all."""
        differences = labels = harms = 0.0
        for compared, cases in answers:
            differences += compared.differences.total(cases & within)
            if known := cases & within & self._index.labelled:
                labels += compared.differences.total(known) / self._cases_per_question
                harms += compared.harms.total(known) / self._cases_per_question
        share, weight = differences / count, guess_weight + labels
        harm = (guess_weight * guess + harms) / weight
        unseen = _UNSEEN_HARM_IN_CALIBRATION if self._is_calibration else _UNSEEN_HARM
        return Loss(
            share * harm,
            sqrt(differences * self._cases_per_question) * max(harm, _LEAST_HARM) / count,
            share * unseen * min(labels, 1) / weight,
            share * guess_weight / weight,
        )


def _quorums(length: int) -> list[tuple[int, ...]]:
    """A fixed number of votes, or a lead of two or more over all the others. Unanimity is last."""
    fixed = [(votes,) * length for votes in range(min(length, 2), length + 1)]
    # With any other lead, the last step could never end a question.
    leads = range(length - 2, 1, -2)
    return [tuple((lead + done + 2) // 2 for done in range(length)) for lead in leads] + fixed
