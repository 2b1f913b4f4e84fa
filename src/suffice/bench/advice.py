"""What `suffice predict` says: from a pilot, which arm to run and with how many samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from suffice.bench.graded import GradedArm, Unit, grade, sizes_up_to
from suffice.bench.sources import Prices
from suffice.errors import InputError
from suffice.recording import RecordedQuestion
from suffice.theory import Point, Votes, best_strategy, predict_accuracy
from suffice.theory.predictor import LARGEST_VOTE

CLOSE_ENOUGH = 0.01


@dataclass(frozen=True, slots=True)
class Option(Point):
    arm: str
    interval: tuple[float, float]
    """95%, for new questions like the pilot's."""


@dataclass(frozen=True, slots=True)
class Advice:
    name: str
    questions: int
    unit: Unit
    notes: Sequence[str]
    choice: Option
    reason: str
    options: Mapping[str, Sequence[Option]]


def advise(
    name: str,
    pilot: Sequence[RecordedQuestion],
    prices: Prices | None = None,
    *,
    samples: int = 40,
    cost: float = inf,
    target: float | None = None,
) -> Advice:
    """The cheapest vote, within `samples` and `cost`, that is predicted to reach `target`.

    With no target, or one out of reach, the aim is a point below the best on offer.
    """
    graded = grade(pilot, prices)
    if cost < inf and graded.unit != "usd":
        raise InputError("A limit in dollars needs a price for every model.")
    options = {arm.name: _options(arm, samples) for arm in graded.arms}
    everything = [option for curve in options.values() for option in curve]
    best = best_strategy(options, cost=cost)
    if best is None:
        cheapest = min(option.cost for option in everything)
        raise InputError(f"Nothing fits ${cost:g} a question: one sample costs ${cheapest:.3g}.")
    notes, top = list(graded.notes), best[1].accuracy
    aim, reason = top - CLOSE_ENOUGH, f"the cheapest within a point of the best, {top:.1%}"
    if target is not None and target <= top:
        aim, reason = target, f"the cheapest predicted to reach {target:.1%}"
    elif target is not None:
        notes.append(f"Nothing within the budget is predicted to reach {target:.1%}.")
    choice = min((o for o in everything if o.accuracy >= aim), key=lambda o: (o.cost, -o.accuracy))
    if thin := [arm.name for arm in graded.arms if arm.samples < 4]:
        notes.append(
            f"With under 4 samples a question, the gain is mostly assumed: {', '.join(thin)}."
        )
    return Advice(name, len(graded.questions), graded.unit, notes, choice, reason, options)


def _options(arm: GradedArm, samples: int) -> list[Option]:
    counts = arm.votes.counts.copy()
    if (large := arm.votes.samples > LARGEST_VOTE).any():
        counts[large] = Votes(counts[large]).split(LARGEST_VOTE, np.random.default_rng(0))[0].counts
    return [
        Option(p.n, arm.cost(p.n), p.accuracy, arm.name, p.interval_new)
        for p in predict_accuracy(Votes(counts), sizes_up_to(samples))
    ]
