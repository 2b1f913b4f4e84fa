"""What is remembered of one question: which samples agreed, and never what they said."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from suffice.control.counting import top_two

NO_VOTE = 0
UNSEEN = -1
"""As a gold answer: no sample gave it."""

Answers = Sequence[Sequence[str | None]]
"""Each arm's answers to one question, in order. None is a sample without a vote."""


class Case(NamedTuple):
    """Answers are numbered from 1, in the order that `distinct` gives them."""

    number: int
    """Tells its question from the profile's others, so that it can be labelled later."""
    samples: tuple[tuple[int, ...], ...]
    """Each arm's answers. An arm that wasn't asked has none."""
    gold: int | None = None

    @classmethod
    def of(cls, number: int, answers: Answers, gold: str | None = None) -> "Case":
        numbers = {None: NO_VOTE} | {name: n for n, name in enumerate(distinct(answers), 1)}
        samples = tuple(tuple(numbers[answer] for answer in arm) for arm in answers)
        return cls(number, samples, None if gold is None else numbers.get(gold, UNSEEN))

    @classmethod
    def parse(cls, number: int, samples: tuple[tuple[int, ...], ...], gold: int | None) -> "Case":
        """From a file, which may hold anything."""
        if {type(n) for n in (number, gold or 0, *(n for arm in samples for n in arm))} != {int}:
            raise ValueError("a case holds only whole numbers")
        return cls(number, samples, gold)

    def varies(self, arm: int) -> bool:
        return len({*self.samples[arm]} - {NO_VOTE}) > 1

    def backers(self, *voters: int) -> Counter[int]:
        """How many of the other arms gave each answer."""
        others = (set(answers) for arm, answers in enumerate(self.samples) if arm not in voters)
        return Counter(answer for answers in others for answer in answers if answer)

    def challenge(self, home: int) -> int:
        """How much a gold answer would teach, from 0 if no arm differs from `home`, up to 3."""
        backers, theirs = self.backers(home), next(iter(shares(self.samples[home])), NO_VOTE)
        most = max((count for answer, count in backers.items() if answer != theirs), default=0)
        if not (theirs and most):
            return 0
        # Plans turn on answers that several arms gave, and above all where `home` stood alone.
        return 1 if most < 2 else 2 if backers[theirs] else 3


def distinct(answers: Answers) -> list[str]:
    return list(dict.fromkeys(answer for arm in answers for answer in arm if answer is not None))


def shares(answers: Sequence[int]) -> dict[int, float]:
    """Each answer's share of these votes, the largest first."""
    votes = Counter(answer for answer in answers if answer)
    return {answer: count / votes.total() for answer, count in votes.most_common()}


def difference(vote: dict[int, float], answer: int) -> float:
    """How much less often a vote's samples give this answer than their commonest.

    `vote` is their `shares`. If they never vary, this is 1 for any answer but theirs.
    """
    return max(vote.values(), default=0) - vote.get(answer, 0)


def variation(votes: Sequence[int], own: Sequence[int]) -> float:
    """The mean `difference` of the `own` samples, which are among the `votes`.

    A sample's agreement with itself is left out. Most votes are so short that it would hide half.
    """
    counts = Counter(answer for answer in votes if answer)
    if (others := counts.total() - 1) < 1 or not any(own):
        return 0.0
    matched = sum([share * (counts[answer] - 1) for answer, share in shares(own).items()])
    return max(counts.values()) / counts.total() - matched / others


def vote_size(answers: Sequence[int]) -> int:
    """About how many samples a vote takes: until one answer leads by two."""
    for size in range(2, len(answers)):
        first, second = top_two({str(a): answers[:size].count(a) for a in answers if a})
        if first - second >= 2:
            return size
    return len(answers)
