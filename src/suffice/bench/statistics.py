"""Figures with 95% intervals. Questions are the unit of chance, since one's samples are alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from suffice.theory.intervals import share_interval
from suffice.theory.plurality import Floats

Places = NDArray[np.intp]
"""Positions of questions."""

_RESAMPLES = 400


@dataclass(frozen=True, slots=True)
class Statistic:
    value: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        """Whether a difference has the same sign throughout its interval."""
        return self.low > 0 or self.high < 0

    @classmethod
    def share(cls, scores: Floats) -> Self:
        """The mean of each question's score, from 0 to 1."""
        mean, count = float(np.clip(scores.mean(), 0, 1)), len(scores)
        return cls(mean, *share_interval(mean, float(scores.var()) / count, count))

    @classmethod
    def difference(cls, first: Floats, second: Floats, among: int = 1) -> Self:
        """Paired by question. The intervals of `among` such differences all hold at once."""
        gaps, count = first - second, len(first)
        mean, freedom = round(float(gaps.mean()), 12), max(count - 1, 1)
        # One imagined disagreement keeps a few questions that agree from looking like proof.
        error = np.sqrt((count * gaps.var() + 1) / (count * freedom))
        reach = float(stdtrit(freedom, 1 - 0.025 / max(among, 1)) * error)
        return cls(mean, max(mean - reach, -1.0), min(mean + reach, 1.0))

    @classmethod
    def resampled(cls, figure: Callable[[Places], float], questions: int) -> Self:
        """Any figure of a set of questions, with its bootstrap interval."""
        generator = np.random.default_rng(0)
        again = [figure(generator.integers(questions, size=questions)) for _ in range(_RESAMPLES)]
        value, (low, high) = figure(np.arange(questions)), np.quantile(again, [0.025, 0.975])
        return cls(value, min(float(low), value), max(float(high), value))

    @classmethod
    def ratio(cls, first: Floats, second: Floats) -> Self | None:
        """Of two mean costs. There is none if the second can be nothing."""
        if not second.all():
            return None
        return cls.resampled(lambda at: float(first[at].sum() / second[at].sum()), len(first))


def folds(questions: int, parts: int) -> Iterator[tuple[Places, Places]]:
    """Questions to choose on, and others to score on. Each is scored once, if there are two."""
    order = np.random.default_rng(0).permutation(questions)
    for scored in np.array_split(order, min(parts, questions)) if questions > 1 else []:
        yield np.setdiff1d(order, scored), scored


def held_out(scores: Floats, choose: Callable[[Floats], int]) -> Statistic | None:
    """The accuracy of choosing a row of `scores[option, question]` on other questions."""
    parts = [scores[choose(scores[:, seen]), new] for seen, new in folds(scores.shape[1], 5)]
    return Statistic.share(np.concatenate(parts)) if parts else None
