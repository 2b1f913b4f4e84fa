"""A grid of idealised questions, which the predictor mixes to resemble a data set.

An archetype has three traits: the right answer's share of the votes, how scattered the wrong
answers are (each is `scatter` times as likely as the one before), and the share of samples
without an answer. Arrays over archetypes are flat, in that order of traits.
"""

from functools import cache

import numpy as np
from scipy.special import betainc, roots_sh_legendre

from suffice.theory.plurality import Floats, Ints, binomial

# Even steps in angle put the grid closest near 0 and 1, where most questions are.
_ANGLES = np.linspace(0, np.pi / 2, 21)
RIGHT = np.sin(_ANGLES) ** 2
SCATTER = np.array([1e-9, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.93])
NO_VOTE = np.array([0, 0.1, 0.35, 0.65, 0.9, 1])
SHAPE = (len(RIGHT), len(SCATTER), len(NO_VOTE))


def usual_mix() -> Floats:
    """Before any evidence: most questions are nearly always right or nearly always wrong."""
    edges = np.sin([0, *(_ANGLES[1:] + _ANGLES[:-1]) / 2, np.pi / 2]) ** 2
    right = np.diff(betainc(0.5, 0.3, edges))
    scatter = np.full(len(SCATTER), 1 / len(SCATTER))
    return np.ravel(np.einsum("r,s,z->rsz", right, scatter, [0.8, 0.1, 0.04, 0.03, 0.02, 0.01]))


def likelihood(evidence: Ints) -> Floats:
    """[row, archetype], for rows of four counts: no vote, right, wrong, commonest wrong answer."""
    blank, right, wrong, commonest = evidence.T
    at_most, _ = _wrong_votes(_table_size(int(wrong.max())))
    scatter = at_most[:, commonest, wrong] - (commonest > 0) * at_most[:, commonest - 1, wrong]
    chances = np.einsum(
        "qr,sq,qz->qrsz",
        binomial(right[:, None], (right + wrong)[:, None], RIGHT),
        np.maximum(scatter, 1e-15),
        binomial(blank[:, None], (blank + right + wrong)[:, None], NO_VOTE),
    )
    return np.asarray(chances.reshape(len(evidence), -1))


@cache
def accuracy(n: int) -> Floats:
    """Each archetype's chance of winning a vote of n samples."""
    _, beaten = _wrong_votes(_table_size(n))
    counts = np.arange(n + 1)
    votes, right = counts[:, None], counts
    return np.ravel(
        np.einsum(
            "rvk,svk,zv->rsz",
            binomial(right, votes, RIGHT[:, None, None]),
            beaten[:, right, np.maximum(votes - right, 0)],
            binomial(counts, n, 1 - NO_VOTE[:, None]),
            optimize=True,
        )
    )


def _table_size(votes: int) -> int:
    """Powers of two, so that a whole curve needs only a few tables."""
    return 1 << max(votes - 1, 1).bit_length()


@cache
def _wrong_votes(size: int) -> tuple[Floats, Floats]:
    """Chances at [scatter, k, w]: that no answer has over k of w wrong votes; that k votes win.

    Take away the first wrong answer's votes and the rest are scattered in just the same way, which
    gives a recursion. A tie has weight t, integrated as in `plurality`; t = 1 gives "not over k".
    """
    nodes, weights = roots_sh_legendre(6)
    t = np.append(nodes, 1)
    table = np.ones((len(SCATTER), len(t), size + 1, size + 1))
    for w in range(1, size + 1):
        taken = np.arange(1, w + 1)
        first = binomial(taken, w, 1 - SCATTER[:, None])
        first /= first.sum(axis=1, keepdims=True)
        rest = table[:, :, 1 : w + 1, w - 1 :: -1]
        fewer = np.einsum("stki,ski->stk", rest, first[:, None] * np.tri(w, k=-1))
        tied = t[:, None] * first[:, None] * np.einsum("stkk->stk", rest)
        table[:, :, 0, w] = 0
        table[:, :, 1 : w + 1, w] = fewer + tied
    beaten = np.einsum("stkw,t->skw", table[:, :-1], weights)
    beaten[:, 0] = 0
    return table[:, -1].copy(), beaten
