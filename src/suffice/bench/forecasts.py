"""Predictions from a few samples of each question, against the real votes of the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from suffice.bench.graded import GradedArm, sizes_up_to
from suffice.theory import Prediction, predict_accuracy, vote_accuracy
from suffice.theory.predictor import LARGEST_VOTE

PILOT = 8


@dataclass(frozen=True, slots=True)
class Forecast:
    pilot: int
    """Samples of each question."""
    predicted: Sequence[Prediction]
    paper_law: Sequence[float]
    real: Sequence[float]


@dataclass(frozen=True, slots=True)
class PredictedBest:
    """The paper's Table 4: the best arm at one N, really and by each prediction."""

    n: int
    real: str
    predicted: str
    paper_law: str
    loss: float
    """The real accuracy that following our prediction would have lost."""


def forecast(arm: GradedArm) -> Forecast:
    size = min(PILOT, arm.samples // 2)
    complete = arm.votes.among(arm.votes.samples >= arm.samples)
    pilot, rest = complete.split(size, np.random.default_rng(0))
    sizes = sizes_up_to(min(arm.samples - size, LARGEST_VOTE))
    leading = pilot.strongest()
    law = vote_accuracy(leading.probabilities, sizes, "paper", no_vote=leading.no_vote)
    real = [float(rest.accuracy(n).mean()) for n in sizes]
    return Forecast(size, predict_accuracy(pilot, sizes), law.mean(axis=0).tolist(), real)


def predicted_best(forecasts: Mapping[str, Forecast]) -> list[PredictedBest]:
    by_n: dict[int, dict[str, tuple[float, float, float]]] = {}
    for name, each in forecasts.items():
        for real, predicted, law in zip(each.real, each.predicted, each.paper_law, strict=True):
            by_n.setdefault(predicted.n, {})[name] = real, predicted.accuracy, law
    rows = []
    for n, arms in sorted(by_n.items()):
        if len(arms) > 1:
            true, ours, laws = ([*arms][i] for i in np.argmax([*arms.values()], axis=0))
            rows.append(PredictedBest(n, true, ours, laws, arms[true][0] - arms[ours][0]))
    return rows
