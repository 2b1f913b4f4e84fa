"""The set-ups that one could run, each with its accuracy and cost on every question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from suffice.bench.graded import FEWEST_SAMPLES, Graded, GradedArm, sizes_up_to
from suffice.bench.replay import Replay, draws, replay
from suffice.bench.statistics import Statistic, folds
from suffice.control import ESC, Adaptive, AdaptiveConsistency, Controller, LeadBy, Profile
from suffice.recording import RecordedQuestion
from suffice.theory import Point, Votes
from suffice.theory.plurality import Floats

RIVALS: Mapping[str, Controller] = {
    "adaptive_consistency": AdaptiveConsistency(),
    "esc": ESC(),
    "lead_by": LeadBy(),
}
FIXED, ADAPTIVE, ROUTED = "fixed", "adaptive", "routed"
WEIGHTED, BEST_OF = "weighted", "best_of"
RULES: Mapping[str, Controller] = {ADAPTIVE: Adaptive(), **RIVALS}

LARGEST_CAP = 40
REPLAYS = 1000
"""Runs behind each replayed point: questions are repeated to reach at least this many."""
_ROUTING_CAP, _ROUTING_EFFORTS = 16, (0.25, 1.0, 4.0)
_FEWEST_TO_ROUTE = 20
"""Questions. A profile is fitted on half of them."""


@dataclass(frozen=True, slots=True)
class Banded(Point):
    interval: tuple[float, float]
    """95%, for new questions like these."""


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    arms: Sequence[str]
    rule: str
    n: int
    """The size of a fixed vote, or a controller's cap."""
    accuracies: Floats
    """Like `costs`, one for each question."""
    costs: Floats
    effort: float = 1.0
    interval: tuple[float, float] | None = None
    """Of its accuracy, where that is less certain than its questions' spread suggests."""
    scorer: str | None = None
    verdicts_estimated: bool = False

    @property
    def point(self) -> Banded:
        accuracy = Statistic.share(self.accuracies)
        interval = self.interval or (accuracy.low, accuracy.high)
        return Banded(self.n, float(self.costs.mean()), accuracy.value, interval)


def by_merit(candidate: Candidate) -> tuple[float, float]:
    """The most accurate first, and of equals the cheapest."""
    return -round(float(candidate.accuracies.mean()), 9), float(candidate.costs.mean())


def fixed_vote(arm: GradedArm, n: int, *, prompt_once: bool = False) -> Candidate:
    """The exact mean over every vote of n recorded samples, or of all that a question has."""
    sizes = np.minimum(n, arm.votes.samples)
    costs = sum(
        (sizes == size) * arm.costs(size, prompt_once=prompt_once) for size in set(sizes.tolist())
    )
    return Candidate([arm.name], FIXED, n, arm.votes.accuracy(n), np.asarray(costs))


def fixed_votes(graded: Graded) -> list[Candidate]:
    return [fixed_vote(arm, n) for arm in graded.arms for n in sizes_up_to(arm.samples)]


def caps_of(arm: GradedArm, most: int = LARGEST_CAP) -> list[int]:
    """The caps at which to replay controllers. With one sample, they are all a plain call."""
    most = min(arm.samples, most, LARGEST_CAP)
    return [cap for cap in (3, 5, 10, 20) if cap < most] + [most] * (most > 1)


def controlled(
    graded: Graded, rivals: Sequence[str] = (), most: int = LARGEST_CAP
) -> list[Candidate]:
    """The default controller and these rivals on each arm, and routing between the arms."""
    deep = [arm for arm in graded.arms if arm.samples >= FEWEST_SAMPLES]
    found = []
    for arm in deep:
        for cap in caps_of(arm, most):
            luck = luck_of_draws(graded.questions, arm, cap)
            for rule in dict.fromkeys([ADAPTIVE, *rivals]):
                runs = replayed(graded.questions, RULES[rule], cap, [arm])
                scores, costs = np.array(runs.scores()) - luck, np.array(runs.costs())
                found.append(Candidate([arm.name], rule, cap, scores, costs))
    voting = graded.voting
    if len(voting) > 1 and len(graded.questions) >= _FEWEST_TO_ROUTE and most > 1:
        # With one reply from each arm, there is still room to ask them all.
        recorded = max(min(arm.samples for arm in voting), len(voting))
        found += _routed(graded, voting, min(most, _ROUTING_CAP, recorded))
    return found


def luck_of_draws(questions: Sequence[RecordedQuestion], arm: GradedArm, cap: int) -> Floats:
    """How far a fixed vote on a replay's draws is from its exact mean, on each question.

    The same draws move a controller's accuracy in much the same way, so this is taken out of it.
    """
    repeats = repeats_for(len(questions))
    picks = draws(questions, arm.name, cap, repeats, 0, replace=False)
    drawn = Votes.count(
        (map(recorded.answers.__getitem__, numbers), question.golds)
        for question, recorded, its in zip(questions, arm.recorded, picks, strict=True)
        for numbers in its
    )
    # With its ties split, a vote of all the samples is the limit at their shares.
    right = drawn.limit().reshape(-1, repeats).mean(axis=1)
    return np.asarray(right - arm.votes.accuracy(cap))


def repeats_for(questions: int, runs: int | None = None) -> int:
    return min(ceil((runs or REPLAYS) / questions), 100)


def profile_of(questions: Sequence[RecordedQuestion], arms: Sequence[GradedArm]) -> Profile:
    names = [arm.name for arm in arms]
    ours = [
        RecordedQuestion(q.id, q.question, q.gold, q.kind, {name: q.arms[name] for name in names})
        for q in questions
    ]
    return Profile.fit(ours, {arm.name: arm.billing for arm in arms})


def _routed(graded: Graded, arms: Sequence[GradedArm], cap: int) -> list[Candidate]:
    """Each half of the questions is routed by what the other half taught."""

    def best_first(at: slice | np.ndarray) -> list[GradedArm]:
        return sorted(arms, key=lambda arm: -arm.votes.probabilities[at, 0].mean())

    scores, costs = np.empty((2, len(_ROUTING_EFFORTS), len(graded.questions)))
    for seen, new in folds(len(graded.questions), 2):
        order = best_first(seen)
        profile = profile_of([graded.questions[place] for place in seen], order)
        questions = [graded.questions[place] for place in new]
        for row, effort in enumerate(_ROUTING_EFFORTS):
            runs = replayed(questions, Adaptive(effort, profile=profile), cap, order, REPLAYS // 2)
            scores[row, new], costs[row, new] = runs.scores(), runs.costs()
    names = [arm.name for arm in best_first(slice(None))]
    return [
        Candidate(names, ROUTED, cap, scores[row], costs[row], effort)
        for row, effort in enumerate(_ROUTING_EFFORTS)
    ]


def replayed(
    questions: Sequence[RecordedQuestion],
    controller: Controller,
    cap: int,
    arms: Sequence[GradedArm],
    runs: int | None = None,
) -> Replay:
    """Up to the number recorded, draws without replacement are just like fresh samples."""
    prices = {arm.name: arm.billing for arm in arms}
    repeats = repeats_for(len(questions), runs)
    return replay(
        questions, controller, cap, arms=[*prices], prices=prices, repeats=repeats, replace=False
    )
