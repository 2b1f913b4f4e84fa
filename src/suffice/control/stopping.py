"""The normal law: what more votes are worth, and how far the leader can be trusted."""

from collections.abc import Iterable
from functools import lru_cache
from math import erfc, exp, log, pi, sqrt

PRICE = 0.02
"""The accuracy that a whole budget must buy to be worth spending, at an effort of 1."""
_HORIZONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)


def _tail(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


@lru_cache(maxsize=1 << 15)
def worth(first: int, second: int, votes: int, left: int) -> float:
    """Accuracy gained per vote by the best number of further votes, up to `left`."""
    if not votes:
        return 1.0 if left else 0.0
    if first - second > left:
        return 0.0
    total = votes + 2
    gap = (first - second) / total
    variance = ((first + second + 2) / total - gap**2) / (total + 1)
    best = 0.0
    for horizon in _HORIZONS:
        more = min(horizon, left)
        if not more:
            break
        spread = sqrt(variance * more / (more + total))
        z = gap / spread
        rate = spread * (exp(-z * z / 2) / sqrt(2 * pi) - z * _tail(z)) / more
        if rate <= best:
            break
        best = rate
    return best


@lru_cache(maxsize=1 << 15)
def votes_to_finish(first: int, second: int, votes: int, left: int, price: float) -> int:
    """How many more votes end the question if all go to the leader."""
    more = 0
    while more < left and worth(first + more, second, votes + more, left - more) > price:
        more += 1
    return more


def confidence(counts: Iterable[float]) -> float:
    """The chance that an endless vote has the same winner."""
    first, *rest = sorted(counts, reverse=True)
    against = sum(exp(-1.7 * (first - c) / sqrt(first + c)) for c in rest)
    return 1 / (1 + against + exp(-1.5 - 1.5 * log(first)))
