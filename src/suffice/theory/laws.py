"""What a question's answer probabilities say about a vote.

In every function the first probability is the right answer's. One question gives a plain value,
and a table with a row for each question (padded with zeros) gives an array.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr, ndtr

from suffice.errors import InputError
from suffice.theory.plurality import Floats, fresh_vote, vote_sizes

LARGEST_EXACT_VOTE = 10_000
_ROUNDING = 1e-12


def vote_accuracy(
    probabilities: ArrayLike,
    n: ArrayLike,
    method: Literal["exact", "paper"] = "exact",
    *,
    no_vote: ArrayLike = 0.0,
) -> Any:
    """The chance that a vote of n samples picks the right answer.

    "exact" splits ties evenly, and counts a vote without any answer as wrong. "paper" is the
    paper's normal law, which takes constant time but is far off at small n. Several n add a last
    axis to the result. `no_vote` is the chance that a sample has no answer; together with the
    probabilities it must add up to 1.
    """
    shares = _checked(probabilities, no_vote)
    if method == "paper":
        sizes = vote_sizes(n)
        lead, variance = _lead_and_variance(shares)
        z = lead / np.sqrt(np.maximum(variance, _ROUNDING**2))
        z = np.where(shares.any(axis=-1), z, -np.inf)
        return _plain(ndtr(np.multiply.outer(z, np.sqrt(sizes))))
    if method != "exact":
        raise InputError(f'method must be "exact" or "paper", not {method!r}.')
    sizes = vote_sizes(n, LARGEST_EXACT_VOTE)
    rows = shares.reshape(-1, shares.shape[-1])
    rows = np.column_stack([np.broadcast_to(no_vote, shares.shape[:-1]).ravel(), rows])
    chances = np.column_stack([fresh_vote(rows, int(size)) for size in sizes.flat])
    return _plain(chances.reshape(shares.shape[:-1] + sizes.shape))


def accuracy_limit(probabilities: ArrayLike) -> Any:
    """The accuracy of an endless vote: 1, 0, or an even share of a tie (Theorems 1 to 3)."""
    shares = _checked(probabilities)
    likeliest = (shares > 0) & (shares >= shares.max(axis=-1, keepdims=True) - _ROUNDING)
    return _plain(likeliest[..., 0] / np.maximum(likeliest.sum(axis=-1), 1))


def difficulty(probabilities: ArrayLike) -> Any:
    """Is the right answer the likeliest ("easy"), tied for that ("moderate") or not ("hard")?"""
    limit = np.asarray(accuracy_limit(probabilities))
    return _plain(np.select([limit == 1, limit > 0], ["easy", "moderate"], "hard"))


def overtakes(challenger: ArrayLike, incumbent: ArrayLike) -> Any:
    """Theorem 4's condition: the challenger's right answer has a wider lead and less variance.

    The paper concludes that the challenger wins every large vote. That follows from its normal
    law when the challenger's lead is positive, but exact votes have counterexamples.
    """
    lead, variance = _lead_and_variance(_checked(challenger))
    rival_lead, rival_variance = _lead_and_variance(_checked(incumbent))
    return _plain((lead > rival_lead + _ROUNDING) & (variance < rival_variance - _ROUNDING))


def wrong_answer_kl(probabilities: ArrayLike, possible: ArrayLike | None = None) -> Any:
    """How far the wrong answers are from evenly spread: their KL divergence from uniform, in nats.

    Uniform is over `possible` wrong answers, by default all those listed, zeros included. A
    question that is never answered wrongly gives NaN.
    """
    wrong = _checked(probabilities)[..., 1:]
    total = wrong.sum(axis=-1)
    total = np.where(total > 0, total, np.nan)
    count = np.asarray(wrong.shape[-1] if possible is None else possible)
    if (count < np.count_nonzero(wrong, axis=-1)).any():
        raise InputError("`possible` is fewer than the wrong answers that have a probability.")
    entropy = entr(wrong).sum(axis=-1) / total + np.log(total)
    return _plain(np.maximum(np.log(np.maximum(count, 1)) - entropy, 0))


def _lead_and_variance(shares: Floats) -> tuple[Floats, Floats]:
    right, rival = shares[..., 0], shares[..., 1:].max(axis=-1, initial=0)
    return right - rival, right * (1 - right) + rival * (1 - rival)


def _checked(probabilities: ArrayLike, no_vote: ArrayLike | None = None) -> Floats:
    """With `no_vote` given, nothing may be left over. Otherwise what is left over is no vote."""
    try:
        shares = np.asarray(probabilities, dtype=float)
        blank = np.asarray(0.0 if no_vote is None else no_vote, dtype=float)
        total = shares.sum(axis=-1) + np.broadcast_to(blank, shares.shape[:-1])
    except (TypeError, ValueError) as error:
        raise InputError(f"Give a list of probabilities, or equally long lists: {error}") from error
    if not shares.ndim or not shares.size:
        raise InputError("Give a list of probabilities, with the right answer's first.")
    if not ((shares >= 0).all() and (blank >= 0).all() and (total <= 1 + 1e-6).all()):
        raise InputError("Probabilities can't be negative, or add up to more than 1.")
    if no_vote is not None and (total < 1 - 1e-6).any():
        raise InputError(
            f"The probabilities add up to {total.min():g}, not 1. "
            "Pass the chance of a sample without an answer as no_vote."
        )
    return shares


def _plain(values: NDArray[Any]) -> Any:
    return values if values.ndim else values.item()
