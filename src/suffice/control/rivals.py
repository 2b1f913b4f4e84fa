"""Published rules, for comparison. All but `ModelSwitch` use the first arm alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb, log

from suffice.control.counting import PATIENCE, top_two, top_up, vote
from suffice.control.state import Decision, Tally, Verdict
from suffice.errors import InputError


class PlainVote:
    """What the simple rules share."""

    __slots__ = ()

    @property
    def patience(self) -> float | None:
        return PATIENCE

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        return vote(tallies)


def _check_count(name: str, value: int) -> None:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")


def _unanimous(answers: Sequence[str | None]) -> bool:
    return answers[0] is not None and answers.count(answers[0]) == len(answers)


@dataclass(frozen=True, slots=True)
class Fixed(PlainVote):
    """A vote of `n` samples, all started at once. None spends the whole budget."""

    n: int | None = None

    def __post_init__(self) -> None:
        if self.n is not None:
            _check_count("n", self.n)

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        tally = tallies[0]
        wanted = tally.room + tally.pending if self.n is None else self.n - len(tally.answers)
        if wanted <= 0:
            return Decision("the vote is complete", stop="budget")
        return top_up(0, wanted, tallies, "a fixed vote")


@lru_cache(maxsize=1 << 14)
def chance_of_lead(first: int, second: int) -> float:
    """P(Beta(first + 1, second + 1) > 1/2)."""
    trials = first + second + 1
    return 1 - sum(comb(trials, i) for i in range(second + 1)) / (1 << trials)


@dataclass(frozen=True, slots=True)
class AdaptiveConsistency(PlainVote):
    """One sample at a time, until the leader probably beats the runner-up (arXiv 2305.11860)."""

    threshold: float = 0.95

    def __post_init__(self) -> None:
        if not 0.5 < self.threshold < 1:
            raise InputError(f"threshold must be between 0.5 and 1, not {self.threshold!r}.")

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        if chance_of_lead(*top_two(tallies[0].counts)) >= self.threshold:
            return Decision("the lead passed the threshold", stop="settled")
        return top_up(0, 1, tallies, "the lead is under the threshold")


@dataclass(frozen=True, slots=True)
class LeadBy(PlainVote):
    """Stops when the leader is `k` votes ahead, as a sequential probability ratio test does."""

    k: int = 3

    def __post_init__(self) -> None:
        _check_count("k", self.k)

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        first, second = top_two(tallies[0].counts)
        if first - second >= self.k:
            return Decision("the lead reached k", stop="settled")
        return top_up(0, self.k - first + second, tallies, "the lead is under k")


@dataclass(frozen=True, slots=True)
class ESC(PlainVote):
    """Draws windows of samples, and takes the first unanimous one (arXiv 2401.10480)."""

    window: int = 5

    def __post_init__(self) -> None:
        _check_count("window", self.window)

    def _agreed(self, tally: Tally) -> str | None:
        for end in range(self.window, len(tally.answers) + 1, self.window):
            if _unanimous(tally.answers[end - self.window : end]):
                return tally.answers[end - 1]
        return None

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        if self._agreed(tallies[0]) is not None:
            return Decision("a unanimous window", stop="settled")
        wanted = self.window - len(tallies[0].answers) % self.window
        return top_up(0, wanted, tallies, "filling a window")

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        verdict, agreed = vote(tallies), self._agreed(tallies[0])
        if agreed is None or agreed == verdict.answer:
            return verdict
        return Verdict(agreed, verdict.votes, min(verdict.confidence, 1 - verdict.confidence))


@dataclass(frozen=True, slots=True)
class ModelSwitch(PlainVote):
    """A batch from each arm in turn, until one is unanimous (arXiv 2504.00762).

    If none is, an arm's votes weigh less the more they scatter.
    """

    batch: int = 5

    def __post_init__(self) -> None:
        _check_count("batch", self.batch)

    def _agreed(self, tally: Tally) -> bool:
        return len(tally.answers) >= self.batch and _unanimous(tally.answers)

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        for arm, tally in enumerate(tallies):
            if self._agreed(tally):
                return Decision("a unanimous batch", stop="settled")
            if len(tally.answers) < self.batch:
                return top_up(arm, self.batch - len(tally.answers), tallies, "filling a batch")
        return Decision("no arm was unanimous", stop="hard")

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        scores: dict[str, float] = {}
        for tally in tallies:
            if self._agreed(tally):
                return vote(tallies, tally.counts)
            shares = [count / len(tally.answers) for count in Counter(tally.answers).values()]
            scatter = -sum(p * log(p, len(shares)) for p in shares) if len(shares) > 1 else 0.0
            weight = 1 - scatter * (1 - 1 / self.batch)
            for answer, count in tally.counts.items():
                scores[answer] = scores.get(answer, 0.0) + weight * count
        return vote(tallies, scores)
