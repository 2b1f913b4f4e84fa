"""Everything that `suffice bench` says about one recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from random import Random
from statistics import geometric_mean

import numpy as np

from suffice.bench import scaling
from suffice.bench.graded import Graded, GradedArm, Unit, grade, sizes_up_to
from suffice.bench.replay import cost_at_accuracy, replay
from suffice.bench.sources import Prices
from suffice.control import Adaptive, Controller, Fixed
from suffice.recording import RecordedQuestion
from suffice.theory import (
    Point,
    Prediction,
    Votes,
    accuracy_limit,
    difficulty,
    overtakes,
    predict_accuracy,
    vote_accuracy,
    wrong_answer_kl,
)
from suffice.theory.plurality import Ints
from suffice.theory.predictor import LARGEST_VOTE

PILOT = 8
FEWEST_SAMPLES = 4
"""With fewer, an arm gets no forecast and no replay."""
LARGEST_CAP = 40
REPLAYS = 2000
"""Runs behind each replayed point: questions are repeated or thinned to about this many."""


@dataclass(frozen=True, slots=True)
class ArmSummary:
    samples: int
    sample_cost: float
    accuracy: float
    """Of one sample."""
    no_vote: float
    easy: float
    moderate: float
    hard: float
    limit: float
    kl: float | None
    overtaken_by: Mapping[str, int]
    """For each other arm, the questions on which it meets Theorem 4's condition against this."""


@dataclass(frozen=True, slots=True)
class Forecast:
    """Predictions from `pilot` samples a question, and the real votes of the other samples."""

    pilot: int
    predicted: Sequence[Prediction]
    paper_law: Sequence[float]
    real: Sequence[float]


@dataclass(frozen=True, slots=True)
class Stopping:
    """The default controller and a fixed vote, on the same draws. A point's n is the cap."""

    adaptive: Sequence[Point]
    vanilla: Sequence[Point]
    saving: float | None
    """Vanilla's cost over adaptive's, at equal accuracy, over 50 to 90% of the gain both reach.

    None if voting gains less than a point: the ratio would then be noise.
    """


@dataclass(frozen=True, slots=True)
class Analysis:
    name: str
    questions: int
    unit: Unit
    notes: Sequence[str]
    arms: Mapping[str, ArmSummary]
    curves: scaling.Curves
    best_by_n: Sequence[scaling.Best]
    best_by_cost: Sequence[scaling.Best]
    forecasts: Mapping[str, Forecast]
    stopping: Mapping[str, Stopping]
    upper_bounds: Sequence[scaling.UpperBounds]


def analyse(
    name: str, recording: Sequence[RecordedQuestion], prices: Prices | None = None
) -> Analysis:
    graded = grade(recording, prices)
    curves = scaling.scaling_curves(graded.arms)
    wrong_answers = np.array(
        [
            len({answer for arm in q.arms.values() for answer in arm.answers} - {None, q.gold})
            for q in graded.questions
        ]
    )
    deep = [arm for arm in graded.arms if arm.samples >= FEWEST_SAMPLES]
    return Analysis(
        name,
        len(graded.questions),
        graded.unit,
        graded.notes,
        {arm.name: _summary(arm, graded.arms, wrong_answers) for arm in graded.arms},
        curves,
        scaling.best_by_n(curves),
        scaling.best_by_cost(curves),
        {arm.name: _forecast(arm) for arm in deep},
        {arm.name: _stopping(arm, graded) for arm in deep},
        scaling.upper_bounds(graded.arms),
    )


def _summary(arm: GradedArm, arms: Sequence[GradedArm], wrong_answers: Ints) -> ArmSummary:
    shares = arm.votes.probabilities
    classes, kl = difficulty(shares), wrong_answer_kl(shares, wrong_answers)
    return ArmSummary(
        arm.samples,
        sample_cost=arm.cost(),
        accuracy=float(shares[:, 0].mean()),
        no_vote=float(arm.votes.no_vote.mean()),
        easy=float(np.mean(classes == "easy")),
        moderate=float(np.mean(classes == "moderate")),
        hard=float(np.mean(classes == "hard")),
        limit=float(accuracy_limit(shares).mean()),
        kl=None if np.isnan(kl).all() else float(np.nanmean(kl)),
        overtaken_by={
            other.name: int(overtakes(other.votes.probabilities, shares).sum())
            for other in arms
            if other is not arm
        },
    )


def _forecast(arm: GradedArm) -> Forecast:
    size = min(PILOT, arm.samples // 2)
    complete = Votes(arm.votes.counts[arm.votes.samples >= arm.samples])
    pilot, rest = complete.split(size, np.random.default_rng(0))
    sizes = sizes_up_to(min(arm.samples - size, LARGEST_VOTE))
    law = vote_accuracy(pilot.probabilities, sizes, "paper", no_vote=pilot.no_vote)
    real = [float(rest.accuracy(n).mean()) for n in sizes]
    return Forecast(size, predict_accuracy(pilot, sizes), law.mean(axis=0).tolist(), real)


def _stopping(arm: GradedArm, graded: Graded) -> Stopping:
    questions = Random(0).sample(graded.questions, min(len(graded.questions), REPLAYS))
    repeats = min(ceil(REPLAYS / len(questions)), 100)
    most = min(arm.samples, LARGEST_CAP)
    caps = [*(cap for cap in (1, 3, 5, 10, 20) if cap < most), most]

    def point(controller: Controller, cap: int) -> Point:
        prices = {arm.name: arm.billing}
        result = replay(questions, controller, cap, arms=[arm.name], prices=prices, repeats=repeats)
        return Point(cap, result.cost, result.accuracy)

    adaptive, vanilla = ([point(rule, cap) for cap in caps] for rule in (Adaptive(), Fixed()))
    helps = np.mean(arm.votes.accuracy(most) - arm.votes.accuracy(1)) >= 0.01
    return Stopping(adaptive, vanilla, _saving(adaptive, vanilla) if helps else None)


def _saving(adaptive: Sequence[Point], vanilla: Sequence[Point]) -> float | None:
    """Curves are flat at the top, where the ratio at any one accuracy would be mostly noise."""
    curves = [[(point.cost, point.accuracy) for point in curve] for curve in (adaptive, vanilla)]
    start, top = vanilla[0].accuracy, min(max(a for _, a in curve) for curve in curves)
    ratios = []
    for share in (0.5, 0.6, 0.7, 0.8, 0.9):
        ours, theirs = (cost_at_accuracy(curve, start + share * (top - start)) for curve in curves)
        if not ours or not theirs:
            return None
        ratios.append(theirs / ours)
    return geometric_mean(ratios)
