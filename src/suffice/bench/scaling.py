"""Accuracy against N and cost, the best strategy at each budget, and the paper's oracles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

from suffice.bench.graded import GradedArm, sizes_up_to
from suffice.bench.names import split_name
from suffice.errors import InputError
from suffice.strategies import STRATEGIES
from suffice.theory import Point, best_strategy, difficulty

Curves = Mapping[str, Sequence[Point]]

ITERATIVE = {"debate": "rounds", "self_refine": "rounds", "tree_of_thoughts": "branches"}
"""The setting that stands for N in these strategies."""


@dataclass(frozen=True, slots=True)
class Best:
    budget: float
    strategy: str
    point: Point


@dataclass(frozen=True, slots=True)
class UpperBounds:
    """Oracles at one N. They look at the gold answers, so no real run can do as well."""

    n: int
    vanilla: float
    """Not an oracle: the best single arm's plain vote."""
    difficulty: float
    """The best single arm, if it answered hard questions once and voted on the others."""
    strategy: float
    """The best arm for each question."""
    combined: float


def iteration(arm: str) -> tuple[str, int] | None:
    """For an iterative strategy: the name of its curve, and this arm's N on it."""
    model, strategy, settings = split_name(arm)
    if strategy not in ITERATIVE:
        return None
    knob = ITERATIVE[strategy]
    n, shown = getattr(STRATEGIES[strategy], knob), [f"{knob}=N"]
    for setting in settings:
        key, _, value = setting.partition("=")
        if key == knob and value.isdecimal():
            n = int(value)
        else:
            shown.append(setting)
    return f"{model}/{strategy}({','.join(shown)})", n


def swept(strategies: Sequence[str], sizes: Sequence[int]) -> list[str]:
    """Each iterative strategy once for each N. As in the paper, none stops early."""
    if not set(strategies) & set(ITERATIVE):
        raise InputError(f"--sweep needs a --strategy among {', '.join(ITERATIVE)}.")
    names = []
    for name in strategies:
        if name in ITERATIVE:
            to_the_end = ",early_stop=False" if hasattr(STRATEGIES[name], "early_stop") else ""
            names += [f"{name}({ITERATIVE[name]}={n}{to_the_end})" for n in sizes]
        else:
            names.append(name)
    return names


def scaling_curves(arms: Sequence[GradedArm]) -> Curves:
    """N is a vote's size, but for an iterative strategy it is the rounds or branches of one run."""
    curves: dict[str, list[Point]] = {}
    depths = {arm.samples for arm in arms if not iteration(arm.name)}
    for arm in arms:
        if found := iteration(arm.name):
            curves.setdefault(found[0], []).append(_point(arm, 1, found[1]))
        else:
            sizes = {*sizes_up_to(arm.samples), *(n for n in depths if n < arm.samples)}
            curves[arm.name] = [_point(arm, n, n) for n in sizes]
    return {name: sorted(curve, key=lambda point: point.n) for name, curve in curves.items()}


def _point(arm: GradedArm, samples: int, n: int) -> Point:
    cost = arm.cost(np.minimum(samples, arm.votes.samples).tolist())
    return Point(n, cost, float(arm.votes.accuracy(samples).mean()))


def best_by_n(curves: Curves) -> list[Best]:
    most = max(curve[-1].n for curve in curves.values())
    return _changes((n, best_strategy(curves, n=n)) for n in sizes_up_to(most))


def best_by_cost(curves: Curves) -> list[Best]:
    """At round budgets (1, 2, 5, 10...)."""
    costs = [point.cost for curve in curves.values() for point in curve if point.cost] or [1]
    powers = range(floor(log10(min(costs))), ceil(log10(max(costs))) + 1)
    budgets = [float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5)]
    return _changes((budget, best_strategy(curves, cost=budget)) for budget in budgets)


def _changes(choices: Iterable[tuple[float, tuple[str, Point] | None]]) -> list[Best]:
    """Only the budgets at which the choice changes."""
    rows: list[Best] = []
    for budget, best in choices:
        if best and not (rows and rows[-1].point is best[1]):
            rows.append(Best(budget, *best))
    return rows


def upper_bounds(arms: Sequence[GradedArm]) -> list[UpperBounds]:
    """As in the paper, among the strategies that scale by voting."""
    voting = [arm for arm in arms if not iteration(arm.name)]
    hard = np.array([difficulty(arm.votes.probabilities) == "hard" for arm in voting])
    once = np.array([arm.votes.accuracy(1) for arm in voting])
    bounds = []
    for n in sizes_up_to(max(arm.samples for arm in voting)) if voting else []:
        plain = np.array([arm.votes.accuracy(n) for arm in voting])
        # A vote can help even on a hard question, if many samples have no answer.
        spared = np.where(hard, np.maximum(once, plain), plain)
        bounds.append(
            UpperBounds(
                n,
                vanilla=float(plain.mean(axis=1).max()),
                difficulty=float(spared.mean(axis=1).max()),
                strategy=float(plain.max(axis=0).mean()),
                combined=float(spared.max(axis=0).mean()),
            )
        )
    return bounds
