"""Graded samples of a set of questions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from suffice.errors import InputError
from suffice.theory.laws import accuracy_limit
from suffice.theory.plurality import Floats, Ints, subset_vote, vote_sizes


def _padded(rows: Sequence[Sequence[int]]) -> Ints:
    table = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table


def _drawn(counts: Ints, wanted: Ints, generator: np.random.Generator) -> Ints:
    drawn, left = np.zeros_like(counts), counts.sum(axis=1)
    for column, count in enumerate(counts.T):
        left = left - count
        drawn[:, column] = generator.hypergeometric(count, left, wanted)
        wanted = wanted - drawn[:, column]
    return drawn


@dataclass(frozen=True, slots=True, eq=False)
class Votes:
    """The graded samples of a set of questions. Make one with `Votes.count`."""

    counts: Ints
    """A row for each question: samples without an answer, right ones, then each wrong answer's."""
    right_parts: Ints | None = None
    """Where several answers are right, each one's samples. `accuracy` has them vote apart."""
    _accuracies: dict[int, Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def count(cls, questions: Iterable[tuple[Iterable[str | None], str | tuple[str, ...]]]) -> Self:
        """From each question's (answers, gold or golds). Equal answers must be equal strings."""
        rows, parts = [], []
        for answers, gold in questions:
            tally = Counter(answers)
            parts.append(
                [tally.pop(each, 0) for each in (gold if isinstance(gold, tuple) else [gold])]
            )
            rows.append([tally.pop(None, 0), sum(parts[-1]), *tally.values()])
        if not rows or not all(map(any, rows)):
            raise InputError("Give at least one question, with at least one sample of each.")
        return cls(_padded(rows), _padded(parts) if max(map(len, parts)) > 1 else None)

    def by_right_answer(self) -> list[Self]:
        """The votes with each right answer in turn as the only one. Their chances add up."""
        if (parts := self.right_parts) is None:
            return [self]
        no_vote, wrong = self.counts[:, :1], self.counts[:, 2:]
        turns = (np.roll(parts, -turn, axis=1) for turn in range(parts.shape[1]))
        return [type(self)(np.hstack([no_vote, turn, wrong])) for turn in turns]

    def strongest(self) -> Self:
        """With only the commonest right answer voting, since the laws know of just one."""
        if self.right_parts is None:
            return self
        right = self.right_parts.max(axis=1)
        others = self.counts[:, :2].sum(axis=1) - right
        return type(self)(np.column_stack([others, right, self.counts[:, 2:]]))

    def among(self, kept: NDArray[np.bool_]) -> Self:
        """Those of some of the questions."""
        parts = self.right_parts
        return type(self)(self.counts[kept], None if parts is None else parts[kept])

    @property
    def samples(self) -> Ints:
        """How many samples each question has."""
        return np.asarray(self.counts.sum(axis=1))

    @property
    def probabilities(self) -> Floats:
        """Each answer's share of its question's samples, the right answer's first."""
        return self.counts[:, 1:] / self.samples[:, None]

    @property
    def no_vote(self) -> Floats:
        """The share of each question's samples that gave no answer."""
        return self.counts[:, 0] / self.samples

    def accuracy(self, n: int) -> Floats:
        """Each question's mean score over every vote of n of its samples (all, if it has fewer)."""
        if (size := int(vote_sizes(n))) not in self._accuracies:
            each = [subset_vote(votes.counts, size) for votes in self.by_right_answer()]
            self._accuracies[size] = np.sum(each, axis=0)
        return self._accuracies[size].copy()

    def limit(self) -> Floats:
        """Each question's score in an endless vote at the shares that its samples show."""
        each = [accuracy_limit(votes.probabilities) for votes in self.by_right_answer()]
        return np.asarray(np.sum(each, axis=0))

    def pass_at(self, k: int) -> Floats:
        """Each question's chance that k of its samples (all, if it has fewer) hold a right one."""
        drawn = np.arange(int(vote_sizes(k)))
        left = self.samples[:, None] - drawn
        misses = np.maximum(left - self.counts[:, 1:2], 0) / np.maximum(left, 1)
        return np.asarray(1 - misses.prod(axis=1, where=left > 0))

    def split(self, size: int, generator: np.random.Generator) -> tuple[Self, Self]:
        """`size` samples of each question, drawn at random, and all the others."""
        if not 0 < size < self.samples.min():
            raise InputError(f"Can't split off {size} of {self.samples.min()} samples.")
        drawn = _drawn(self.counts, np.full(len(self.counts), size), generator)
        if self.right_parts is None:
            return type(self)(drawn), type(self)(self.counts - drawn)
        parts = _drawn(self.right_parts, drawn[:, 1], generator)
        return type(self)(drawn, parts), type(self)(self.counts - drawn, self.right_parts - parts)
