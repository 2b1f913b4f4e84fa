"""What a plan is expected to lose in accuracy, against the home arm's own vote.

How often its answer differs can be counted on the cases. What that does to accuracy is less sure,
since only a gold answer says who was right. So a plan's loss is its differences times their harm:
the chance that the home arm was right, less the chance that the other arms were.

Without labels the harm is a guess, from how the other arms agree. Weak arms agree with a strong one
more than with each other, since the right answer is all that they share. Arms that agree with each
other as often as with the home arm are more nearly its equals. Where even the best arm seldom
agrees with it, the task is hard for all, so both sides of a difference are often wrong. Agreement
within one model shows none of this, and has a fixed guess.

Labels correct the guess, little by little, for three kinds of difference: several arms against the
home arm alone, several against the home arm and fewer others, and the rest. A label counts in full
for its own kind, and half for the other two.

The best of many plans on few cases is partly lucky, so each is charged for luck in two ways. It is
taken to have differences that the cases didn't show, the more so if its arms often dissent. And
its count is drawn toward that of the plans that differ from it only in which arms they ask.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from suffice.control.case_index import CaseIndex, CaseSet, Comparison, Followed
from suffice.control.profile import Profile
from suffice.control.routing import Plan

STEADY_CASES = 12
"""An arm that has repeated itself on this many questions is taken to be one that can't vary."""

_HARM_SLOPE = 5.1
_LEAST_HARM, _MOST_HARM = 0.16, 0.75
_ONE_MODEL_HARM, _ONE_SAMPLE_HARM = 0.5, 0.7
_UNBACKED_HARM = 0.32
"""The least guess for an answer that no more arms gave than gave the home arm's."""
_LOOSE_GUESS, _FIRM_GUESS = 2.7, 6.0
"""How many labels a guess counts as: where the home arm stood alone against several, and elsewhere.

A plan may have hundreds of the other differences, so a few lucky labels mustn't excuse them.
"""
_UNSEEN, _UNSEEN_IN_ONE_SAMPLE = 1.4, 0.2
"""Differences that a plan is charged for, beyond those that it showed."""
_LEAST_DISSENT, _USUAL_DISSENT = 0.05, 0.3
_LIKE_PLANS = 60
"""How many questions the count of like plans weighs as."""
_UNSEEN_HARM = 0.67
"""Harm that labels are charged for, beyond what they showed."""
_CALIBRATION_CAUTION = 1.8
"""A calibration's one choice may stand for good, with no audit, so its doubts count for more."""


class Loss(NamedTuple):
    """What answers that differ from the home arm's vote cost, as shares of the questions."""

    likely: float = 0.0
    """In accuracy."""
    error: float = 0.0
    """The standard error of that."""
    luck: float = 0.0
    """What is charged for beyond that."""
    unexplained: float = 0.0
    """The differences that no label accounts for."""

    @property
    def cautious(self) -> float:
        return self.likely + self.luck

    def plus(self, other: "Loss") -> "Loss":
        return Loss(*[ours + theirs for ours, theirs in zip(self, other, strict=True)])


class _Differences(NamedTuple):
    """Of one kind, counted in questions."""

    seen: float
    labelled: float
    surprise: float
    """The harm that labels showed, less what was guessed."""
    guess: float
    guess_weight: float


class Losses:
    """`arms` are those that plans may ask."""

    def __init__(self, index: CaseIndex, profile: Profile, arms: Sequence[int]) -> None:
        self._index = index
        self._models = [name.rpartition("/")[0] or name for name in profile.arms]
        self.is_calibration = 2 * profile.labels > len(profile.cases)
        """Most cases have a gold answer."""
        self._caution = _CALIBRATION_CAUTION if self.is_calibration else 1
        self._tries = min(len(arms) + 1, 5) / 5
        """The more arms there are, the likelier it is that one looks flawless by luck."""
        agreement = {arm: index.agreement_with_home(arm) for arm in arms}
        self._dissent = {arm: 1 + _LEAST_DISSENT - share for arm, share in agreement.items()}
        pairs = [
            index.agreements(one, other)
            for one, other in combinations(arms, 2)
            if self._models[one] != self._models[other]
        ]
        with_home = sum(count for _, count in pairs)
        weakness = 1 - sum(count for count, _ in pairs) / with_home if with_home else 1
        guess = _HARM_SLOPE * weakness * max(agreement.values(), default=1) ** 2
        self._guess = min(max(guess, _LEAST_HARM), _MOST_HARM)

    def of_steps(self, tried: Sequence[tuple[Plan, Followed]]) -> Iterator[Loss]:
        """For each plan, the loss on the answers that its steps take."""
        for (plan, followed), missed in zip(tried, self._missed(tried), strict=True):
            questions, quorum = self._index.questions(followed.cases), plan.quorums[0]
            models = len({self._models[arm] for arm in plan.steps})
            # One sample's dissent is all counted as differences, so it is no further evidence.
            dissent = (self._dissent_in(plan) / _USUAL_DISSENT) ** (1 - 1 / quorum)
            # A model's samples share their mistakes, so only other models make a plan safer.
            tries = self._tries if models == 1 else 1 / min(quorum, models)
            unseen = _UNSEEN * dissent * tries / questions
            unseen += missed * _LIKE_PLANS / (_LIKE_PLANS + questions)
            guess = self._guess if models > 1 else _ONE_MODEL_HARM
            luck = unseen * max(guess, _UNBACKED_HARM / quorum)
            yield self._loss(self._kinds(followed, guess), questions, luck)

    def of_one_sample(self, voted: CaseSet, left: CaseSet) -> Loss:
        """The loss from one sample in place of the vote, on the `voted` cases that are `left`."""
        sample, questions = self._index.one_sample, self._index.questions(voted)
        kind = self._count([(sample, voted & left)], _ONE_SAMPLE_HARM, _LOOSE_GUESS)
        is_steady = questions >= STEADY_CASES and not sample.differences.total(voted)
        unseen = 0 if is_steady else _UNSEEN_IN_ONE_SAMPLE * _ONE_SAMPLE_HARM / questions
        reaching = (voted & left).bit_count() / voted.bit_count()
        return self._loss([kind], questions, unseen * reaching)

    def _missed(self, tried: Sequence[tuple[Plan, Followed]]) -> Iterator[float]:
        """The share of cases by which each plan differed less than like plans would suggest."""
        shapes = [self._shape(plan) for plan, _ in tried]
        seen = [sum([by.differences.total(those) for by, those in f.taken]) for _, f in tried]
        risks = [self._dissent_in(plan) ** 2 * (f.cases & ~f.left).bit_count() for plan, f in tried]
        all_seen: dict[object, float] = defaultdict(float)
        all_risk: dict[object, float] = defaultdict(float)
        for shape, count, risk in zip(shapes, seen, risks, strict=True):
            all_seen[shape] += count
            all_risk[shape] += risk
        for shape, count, risk, (_, followed) in zip(shapes, seen, risks, tried, strict=True):
            yield (all_seen[shape] * risk / all_risk[shape] - count) / followed.cases.bit_count()

    def _shape(self, plan: Plan) -> object:
        """What like plans share. How one model repeats its mistakes says little of another."""
        models = {self._models[arm] for arm in plan.steps}
        return plan.quorums, len({*plan.steps}), models.pop() if len(models) == 1 else None

    def _dissent_in(self, plan: Plan) -> float:
        return fmean([self._dissent[arm] for arm in plan.steps])

    def _kinds(self, followed: Followed, guess: float) -> list[_Differences]:
        supported, taken = self._index.home_supported, followed.taken
        alone = [(by, those & by.backed & ~supported) for by, those in taken]
        outnumbered = [(by, those & by.backed & supported) for by, those in taken]
        unbacked = [(by, those & ~by.backed) for by, those in taken]
        return [
            self._count(alone, guess, _LOOSE_GUESS),
            self._count(outnumbered, guess, _FIRM_GUESS),
            self._count(unbacked, max(guess, _UNBACKED_HARM), _FIRM_GUESS),
        ]

    def _count(
        self, answers: Sequence[tuple[Comparison, CaseSet]], guess: float, guess_weight: float
    ) -> _Differences:
        seen = labelled = harms = 0.0
        for compared, cases in answers:
            seen += compared.differences.total(cases)
            if known := cases & self._index.labelled:
                labelled += compared.differences.total(known)
                harms += compared.harms.total(known)
        counts = (n / self._index.cases_per_question for n in (seen, labelled, harms))
        seen, labelled, harms = counts
        return _Differences(seen, labelled, harms - guess * labelled, guess, guess_weight)

    def _loss(self, kinds: Sequence[_Differences], questions: float, luck: float) -> Loss:
        all_labels = sum([kind.labelled for kind in kinds])
        all_surprise = sum([kind.surprise for kind in kinds])
        likely = error = unexplained = 0.0
        for kind in kinds:
            labels, share = (kind.labelled + all_labels) / 2, kind.seen / questions
            weight = kind.guess_weight + labels
            harm = kind.guess + (kind.surprise + all_surprise) / 2 / weight
            likely += share * harm
            error += sqrt(kind.seen) * max(harm, _LEAST_HARM) / questions
            luck += share * _UNSEEN_HARM * min(labels, 1) / weight
            unexplained += share * kind.guess_weight / weight
        return Loss(likely, error, self._caution * luck, self._caution * unexplained)
