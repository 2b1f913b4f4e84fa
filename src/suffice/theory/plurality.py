"""The exact chance that the right answer wins a vote, with ties split evenly.

Vote counts are independent counts, given that they add up to n: Poisson ones for fresh samples
and binomial ones for a subset of recorded samples. So the chance is one coefficient of a product
of generating functions, which their values at roots of unity give. A tie with T rivals is won
1 / (1 + T) of the time. That is the integral of t^T over [0, 1], and Gauss-Legendre quadrature is
exact for it.
"""

from collections.abc import Callable
from functools import cache
from math import isqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln, roots_sh_legendre, xlog1py, xlogy

from suffice.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_CELLS_AT_ONCE = 100_000
_NEGLIGIBLE = 1e-18

_quadrature = cache(roots_sh_legendre)


def fresh_vote(shares: Floats, n: int) -> Floats:
    """For n fresh samples. A row holds the chances of: no vote, the right answer, each other."""
    k = np.arange(n + 1)

    def poisson(rows: Floats) -> Floats:
        mean = n * rows[..., None]
        return np.asarray(np.exp(xlogy(k, mean) - mean - gammaln(k + 1)))

    return _by_pattern(shares, n, poisson)


def subset_vote(counts: Ints, n: int) -> Floats:
    """For n of the recorded samples, or all of them if there are fewer.

    A row holds the counts of: no vote, the right answer, each other. The mean over all subsets is
    an unbiased estimate of what n fresh samples would score.
    """
    sizes = counts.sum(axis=1)
    chances = np.empty(len(counts))
    whole = sizes <= n
    right, wrong = counts[whole, 1:2], counts[whole, 2:]
    leads = (right[:, 0] > 0) & (wrong <= right).all(axis=1)
    chances[whole] = leads / (1 + (wrong == right).sum(axis=1))

    def binomial_counts(rows: Floats) -> Floats:
        kept = n / rows.sum(axis=1)
        return binomial(np.arange(n + 1), rows[..., None], kept[:, None, None])

    chances[~whole] = _by_pattern(counts[~whole].astype(float), n, binomial_counts)
    return chances


def binomial(k: Ints | Floats | int, n: Ints | Floats | int, p: Floats | float) -> Floats:
    """The chance of k successes in n trials. `scipy.stats` takes a second to import."""
    rest = np.maximum(np.subtract(n, k), 0)
    ways = gammaln(np.add(n, 1)) - gammaln(np.add(k, 1)) - gammaln(rest + 1)
    log = ways + xlogy(k, p) + xlog1py(rest, np.negative(p))
    return np.asarray(np.exp(np.where(np.less_equal(k, n), log, -np.inf)))


def _by_pattern(rows: Floats, n: int, distribution: Callable[[Floats], Floats]) -> Floats:
    """Solve each distinct row once, in batches that have equally many wrong answers."""
    ordered = np.hstack([rows[:, :2], -np.sort(-rows[:, 2:], axis=1)])
    patterns, pattern_of_row = np.unique(ordered, axis=0, return_inverse=True)
    widths = np.where(patterns[:, 1] > 0, 2 + np.count_nonzero(patterns[:, 2:], axis=1), 0)
    chances = np.zeros(len(patterns))
    for width in np.unique(widths[widths > 0]):
        alike = np.flatnonzero(widths == width)
        step = max(1, _CELLS_AT_ONCE // (width * (n + 1)))
        for batch in np.split(alike, range(step, len(alike), step)):
            chances[batch] = _win_chance(distribution(patterns[batch, :width]), n)
    return chances[pattern_of_row.ravel()]


def _win_chance(pmf: Floats, n: int) -> Floats:
    """`pmf[question, column, k]` is the chance that the column's independent count is k."""
    # The total has mean n and variance at most n, so nothing lies this far off to alias with n.
    points = 2 * (5 * isqrt(n) + 10) + 1
    angles = 2j * np.pi * np.arange(points // 2 + 1) / points
    powers = np.exp(np.outer(np.arange(n + 1), angles))
    coefficient_n = np.exp(-n * angles) * np.where(angles == 0, 1, 2)

    whole = pmf @ powers
    right, wrong = pmf[:, 1], pmf[:, 2:]
    fewer = np.zeros_like(whole[:, 2:])
    won = np.zeros_like(whole[:, 0])
    for k in range(n + 1):
        equal = wrong[:, :, k, None] * powers[k]
        if k and right[:, k].max() > _NEGLIGIBLE:
            most_ties = min(wrong.shape[1], n // k - 1)
            nodes, weights = _quadrature(most_ties // 2 + 1)
            beaten = sum(
                weight * (fewer + node * equal).prod(axis=1)
                for node, weight in zip(nodes, weights, strict=True)
            )
            won += right[:, k, None] * powers[k] * beaten
        fewer += equal
    chance = ((won * whole[:, 0]) @ coefficient_n).real / (whole.prod(axis=1) @ coefficient_n).real
    return np.asarray(np.clip(chance, 0, 1))


def vote_sizes(n: ArrayLike, most: float = np.inf) -> Ints:
    sizes = np.asarray(n)
    if sizes.dtype.kind not in "iu" or not sizes.size or (sizes < 1).any():
        raise InputError(f"A vote's size must be a whole number, 1 or more, not {n!r}.")
    if sizes.max() > most:
        raise InputError(f"This method takes votes of up to {most:,} samples, not {sizes.max():,}.")
    return sizes.astype(np.int64)
