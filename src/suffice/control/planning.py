"""Choosing a plan: try every small one on the remembered cases, and take the best that is safe.

A plan's cost on the cases can be counted exactly, and `losses.py` estimates what it loses. It is
safe if it passes two tests. Its differences, less those that labels account for, are within the
tolerance. And its loss, with the charge for luck, is within a fixed part of the tolerance.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from math import log
from operator import mul
from statistics import fmean
from typing import NamedTuple

from suffice.control.case_index import CaseIndex, CaseSet, Followed
from suffice.control.cases import NO_VOTE
from suffice.control.losses import Loss, Losses
from suffice.control.profile import Profile
from suffice.control.routing import Plan

TOLERANCE = 0.05
MOST_STEPS = 6
"""Only a run of one arm may be this long."""
_MOST_ARMS = 5
_FEWEST_CASES = 20
_USEFUL_AGREEMENT = 0.5
"""An arm must match the home arm this part as often as the best does.

A worse one would only help a plan to hide its differences.
"""

_LOSS_PER_TOLERANCE = 0.25
_WORTH, _HIGH_WORTH = 10.0, 65.0
"""A point of accuracy is worth this many percent of the cost.

It is worth more once labels measure it, and where a vote is being paid for to gain a point or two.
"""
_USEFUL_SAVING = 0.24
_VERY_CHEAP = 1 / 30


class Forecast(NamedTuple):
    """What a plan is expected to do, for each question."""

    plan: Plan
    cost: float
    loss: Loss = Loss()
    taken: float = 0.0
    """The share of questions that never reach the home arm."""
    spared: float = 0.0
    """What is saved by asking the steps only as they are needed."""


class Choice(NamedTuple):
    safe: Forecast
    """The best plan that is safe."""
    home_cost: float
    """The cost of the cheapest safe plan that asks no other arms."""
    promising_arms: frozenset[int]
    """The arms in plans that would save a useful amount, and that more cases may show are safe."""
    promised_cost: float
    """The least that any of those plans costs."""


def choose(
    forecasts: Sequence[Forecast], tolerance: float, effort: float, *, labelled: bool
) -> Choice:
    """The first of `forecasts` is the home arm's own vote, which is always safe."""
    tolerance /= max(effort, 1)
    most_loss = tolerance * _LOSS_PER_TOLERANCE
    safe = [forecasts[0]] + [
        each
        for each in forecasts[1:]
        if tolerance and each.loss.cautious <= most_loss and each.loss.unexplained <= tolerance
    ]
    plain = min((each for each in safe if not each.plan.steps), key=lambda each: each.cost)
    worth = (_WORTH if plain.plan.once and not labelled else _HIGH_WORTH) * min(effort, 4)
    promising = [
        each
        for each in forecasts
        if each.cost < (1 - _USEFUL_SAVING) * plain.cost
        and each.loss.likely - each.loss.error <= most_loss
    ]
    return Choice(
        min(safe, key=lambda each: log(each.cost) + worth * each.loss.cautious),
        plain.cost,
        frozenset(arm for each in promising for arm in each.plan.steps),
        min((each.cost for each in promising), default=plain.cost),
    )


@lru_cache(maxsize=4)  # `solve` makes a Solver for each question.
def forecast(profile: Profile) -> Sequence[Forecast]:
    """For the home arm's own vote, and then for every other plan that the cases can judge."""
    return tuple(_Forecaster(profile).forecasts())


class _Forecaster:
    def __init__(self, profile: Profile) -> None:
        self._home = home = profile.home
        self._cost = [max(cost, 1e-4 * max(profile.cost), 1e-12) for cost in profile.cost]
        cases = [case for case in profile.cases if case.samples[home]]
        own = [case.samples[home] for case in cases]
        retry = any(NO_VOTE in answers and any(answers) for answers in own)
        self._plain = Plan(home, peers=profile.peers, retry=retry)
        self._voter_cost = fmean(self._cost[arm] for arm in self._plain.voters)
        self._varies = any(case.varies(home) for case in cases)
        # The work goes as the square of the samples indexed.
        repeats = MOST_STEPS if len(profile.arms) <= 4 else 3
        self._index = CaseIndex(cases, self._plain.voters, repeats)
        self._arms = self._likeliest_arms()
        self._losses = Losses(self._index, profile, self._arms)

    def forecasts(self) -> Iterator[Forecast]:
        everything = self._index.all
        yield from self._with_each_ending(Forecast(self._plain, 0.0), everything, everything)
        tried = [each for each in self._tried() if each[1].left != each[1].cases]
        for (plan, followed), loss in zip(tried, self._losses.of_steps(tried), strict=True):
            yield from self._with_steps(plan, followed, loss)

    def _tried(self) -> Iterator[tuple[Plan, Followed]]:
        for steps in self._steps_to_try():
            if (cases := self._index.able_to_judge(steps)).bit_count() >= _FEWEST_CASES:
                for quorums in self._quorums_to_try(steps):
                    plan = self._plain._replace(steps=steps, quorums=quorums)
                    yield plan, self._index.follow(plan, cases)

    def _steps_to_try(self) -> Iterator[tuple[int, ...]]:
        for length in range(1, MOST_STEPS):
            yield from combinations_with_replacement(self._arms, length)
        yield from ((arm,) * MOST_STEPS for arm in self._arms)

    def _likeliest_arms(self) -> list[int]:
        """The few that agree most with the home arm for their cost, the cheapest first."""
        agreement = {arm: self._index.agreement_with_home(arm) for arm in self._index.other_arms}
        least = _USEFUL_AGREEMENT * max(agreement.values(), default=0)

        def promise(arm: int) -> float:
            return log(agreement[arm] + 0.01) - 0.15 * log(self._cost[arm])

        useful = [arm for arm in agreement if agreement[arm] >= least]
        likeliest = sorted(useful, key=promise)[-_MOST_ARMS:]
        return sorted(likeliest, key=self._cost.__getitem__)

    def _quorums_to_try(self, steps: tuple[int, ...]) -> list[tuple[int, ...]]:
        """In a calibration, a run of one very cheap arm must be the longest, and unanimous.

        That costs little, and an arm's chance agreements with itself may be too rare to have shown.
        """
        is_very_cheap = self._cost[steps[0]] < _VERY_CHEAP * self._cost[self._home]
        if not (self._losses.is_calibration and is_very_cheap and len(steps) > len({*steps}) == 1):
            return _quorums(len(steps))
        return [] if self._index.able_to_judge((*steps, steps[0])) else _quorums(len(steps))[-1:]

    def _with_steps(self, plan: Plan, followed: Followed, loss: Loss) -> Iterator[Forecast]:
        count = followed.cases.bit_count()
        taken = count - followed.left.bit_count()
        matches = sum([(those & by.matching).bit_count() for by, those in followed.taken])
        costs = [self._cost[arm] for arm in plan.steps]
        spent = sum(map(mul, costs, followed.asked)) / count
        plan = plan._replace(confidence=(matches + 1) / (taken + 2))
        steps_alone = Forecast(plan, spent, loss, taken / count, sum(costs) - spent)
        return self._with_each_ending(steps_alone, followed.cases, followed.left)

    def _with_each_ending(
        self, steps_alone: Forecast, cases: CaseSet, left: CaseSet
    ) -> Iterator[Forecast]:
        """With a vote of the home arm on the cases that are `left`, and then with one sample."""
        plan, cost, loss, *rest = steps_alone
        # Steps that have answered every case so far will still leave some questions unanswered.
        reaching = (left.bit_count() + 0.5) / (cases.bit_count() + 0.5)
        # Only cases with several samples of the home arm show what its vote costs and gains.
        voted = cases & self._index.one_sample.asked
        votes = (voted & left).bit_count()
        size = (self._index.vote_sizes.total(voted & left) + 2) / (votes + 1)
        yield Forecast(plan, cost + reaching * self._voter_cost * size, loss, *rest)
        if voted:
            loss = loss.plus(self._losses.of_one_sample(voted, left))
            if self._varies:  # An arm that can't vary agrees with itself, right or wrong.
                matches = self._index.one_sample_matches.total(voted & left)
                plan = plan._replace(lone_confidence=(matches + 1) / (votes + 2))
        if voted or cases.bit_count() >= _FEWEST_CASES:
            cost += reaching * self._cost[self._home]
            yield Forecast(plan._replace(once=True), cost, loss, *rest)


def _quorums(length: int) -> list[tuple[int, ...]]:
    """A fixed number of votes, or a lead of two or more over all the others. Unanimity is last."""
    fixed = [(votes,) * length for votes in range(min(length, 2), length + 1)]
    # With any other lead, the last step could never end a question.
    leads = range(length - 2, 1, -2)
    return [tuple((lead + done + 2) // 2 for done in range(length)) for lead in leads] + fixed
