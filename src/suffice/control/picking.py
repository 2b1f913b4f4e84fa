"""Rules that pick one sample by a check or a score, however few others agree with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from suffice._budget import check_positive
from suffice.control.counting import PATIENCE, pooled, vote
from suffice.control.state import Decision, Tally, Verdict
from suffice.errors import InputError


def _keep_in_flight(wanted: float, tallies: Sequence[Tally], reason: str) -> Decision:
    """The arms take turns, as far as the budget goes."""
    taken = [len(tally.votes) + tally.pending for tally in tallies]
    flying = sum([tally.pending - tally.late for tally in tallies])
    launch = [0] * len(tallies)
    while flying + sum(launch) < wanted:
        if not (free := [arm for arm, tally in enumerate(tallies) if launch[arm] < tally.room]):
            break
        launch[min(free, key=lambda arm: taken[arm] + launch[arm])] += 1
    if any(launch):
        return Decision(reason, launch, worth=1 / (1 + sum(taken)))
    if any(tally.pending for tally in tallies):
        return Decision("waiting for samples in flight")
    return Decision("the budget is spent", stop="budget")


@dataclass(frozen=True, slots=True)
class FirstToPass:
    """Stops at the first sample that passes the check. `at_once` samples are tried at a time."""

    at_once: int = 1

    def __post_init__(self) -> None:
        check_positive("at_once", self.at_once)

    @property
    def patience(self) -> float:
        return PATIENCE

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        if pooled(tallies):
            return Decision("a sample passed", stop="settled")
        return _keep_in_flight(self.at_once, tallies, "no sample has passed yet")

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        return vote(tallies)


@dataclass(frozen=True, slots=True)
class BestOfN:
    """Takes the answer with the highest score among `n` samples. Votes break a tie.

    Args:
        n: How many samples. None spends the whole budget.
        enough: A score that ends the question at once. Samples then go one at a time.
    """

    n: int | None = None
    enough: float | None = None

    def __post_init__(self) -> None:
        check_positive("n", self.n)
        if not isinstance(self.enough, int | float | None):
            raise InputError(f"enough must be a score, not {self.enough!r}.")

    @property
    def patience(self) -> float:
        return PATIENCE

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        if self.enough is not None and _best(tallies)[0] >= self.enough:
            return Decision("a sample scored enough", stop="settled")
        left = (self.n or inf) - sum([len(tally.votes) for tally in tallies])
        if left <= 0:
            return Decision("all the samples are scored", stop="budget")
        return _keep_in_flight(left if self.enough is None else 1, tallies, "the best of several")

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        if not (counts := pooled(tallies)):
            return vote(tallies)
        best = vote(tallies, {answer: counts[answer] for answer in _best(tallies)[1]})
        # A top score says nothing of how sure it is, so only agreement gives confidence.
        plain = vote(tallies)
        sure = plain.confidence if plain.answer == best.answer else 1 - plain.confidence
        return best._replace(confidence=min(sure, plain.confidence))


def _best(tallies: Sequence[Tally]) -> tuple[float, list[str]]:
    """The top score, and the answers that have it."""
    scored = [
        (-inf if each.score is None else each.score, each.answer)
        for tally in tallies
        for each in tally.votes
        if each.answer is not None
    ]
    top = max((score for score, _ in scored), default=-inf)
    return top, [answer for score, answer in scored if score == top]
