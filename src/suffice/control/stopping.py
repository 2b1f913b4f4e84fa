"""The normal law: what more votes are worth, and how far the leader can be trusted.

`first` and `second` are the top two counts among `votes`, and `left` more can be afforded.
"""

from collections.abc import Iterable
from functools import lru_cache
from math import erfc, exp, pi, sqrt

from suffice.control.billing import Margins

SETTLED = 0.7
"""A question that stops with less confidence than this is hard."""
_PRIOR_VOTES = 3.0
_PRIOR_EACH = 1.25
"""How many of the prior's votes each of the top two answers holds."""
_OVERHEAD = 6
"""Added to the length of a look ahead. Without it, one more vote on a tie is overrated."""
_FIRST_SPARES, _LATER_SPARES = 0.8, 1.5
"""A question that needs a second round is contested, and so more likely to need a third."""
_ROUNDS_WEIGHT = 4
"""A round's fixed cost is weighed this many times, since it brings spares and may bring more."""
_HORIZONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)


def price(cap: int, effort: float) -> float:
    """What a sample must be worth. A larger budget says that accuracy matters more."""
    return 0.019 / max(cap, 10) / effort


def expected_gain(gap: float, spread: float) -> float:
    """The mean gain from changing sides, if a lead of `gap` moves by a normal `spread`."""
    z = gap / spread
    return spread * (exp(-z * z / 2) / sqrt(2 * pi) - z * erfc(z / sqrt(2)) / 2)


def is_hopeless(first: float, second: float, votes: float, left: int) -> bool:
    """Whether the votes are too scattered, or too evenly tied, for `left` more to settle."""
    if votes >= 10 * max(first, 1):
        return True
    if second < 6:
        return False
    contested = first + second
    more = left * contested / votes
    # Even a lucky run would leave the lead within one standard error of nothing.
    return first - second + sqrt(more * (1 + more / contested)) < sqrt(contested + more)


@lru_cache(maxsize=1 << 15)
def worth(first: float, second: float, votes: float, left: int, fixed: float = 0) -> float:
    """Accuracy gained per vote by the best number of further votes.

    A round costs `fixed` votes more than it holds.
    """
    if not left or first - second > left or is_hopeless(first, second, votes, left):
        return 0.0
    if not votes:
        return 1.0
    total = votes + _PRIOR_VOTES
    gap = (first - second) / total
    variance = ((first + second + 2 * _PRIOR_EACH) / total - gap**2) / (total + 1)
    best = 0.0
    for horizon in _HORIZONS:
        more = min(horizon, left)
        gain = expected_gain(gap, sqrt(variance * more / (more + total)))
        rate = gain / (more + _OVERHEAD + fixed)
        if rate <= best:
            break
        best = rate
    return best


@lru_cache(maxsize=1 << 15)
def votes_to_finish(
    first: float, second: float, votes: float, left: int, bar: float, fixed: float = 0
) -> int:
    """How many more votes end the question if all go to the leader. Each must be worth `bar`."""
    more = 0
    while worth(first + more, second, votes + more, left - more, fixed) > bar:
        more += 1
    return more


def discount(margins: Margins) -> float:
    """How much less a sample need be worth when it is cheap.

    It falls more slowly than the cost, because the normal law overrates a long vote's last samples.
    """
    return sqrt(margins.sample)


def fixed_cost(margins: Margins) -> float:
    """What `worth` should allow for a round, in samples."""
    return _ROUNDS_WEIGHT * _in_samples(margins)


def _in_samples(margins: Margins) -> float:
    return margins.round / margins.sample


def round_size(needed: int, margins: Margins, *, is_first: bool) -> int:
    """`needed` samples would end the question if all agreed. Spares may save a further round.

    As with any fixed cost of ordering, the best size grows as the square root of that cost.
    """
    return needed + round(
        (_FIRST_SPARES if is_first else _LATER_SPARES) * sqrt(_in_samples(margins))
    )


def confidence(counts: Iterable[float]) -> float:
    """The chance that an endless vote has the same winner."""
    first, *rest = sorted(counts, reverse=True)
    # Fitted to recorded votes, then eased a little for tasks harder than their average.
    seen = sum(_odds_of_rival(first, count) for count in rest)
    unseen = 0.44 * exp(-0.7 * first) / (first * sqrt(first))
    return 1 / (1 + seen + unseen)


def against(sure: float, first: float, rival: float) -> float:
    """A confidence of `sure` in a leader, lowered for one more rival."""
    return 1 / (1 / sure + _odds_of_rival(first, rival)) if rival else sure


def _odds_of_rival(first: float, rival: float) -> float:
    return exp(-2.15 * (first - rival) / sqrt(first + rival))
