"""Counting that every controller shares."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from suffice.control.doubts import unread_beside
from suffice.control.state import Decision, Tally, Verdict
from suffice.control.stopping import against, confidence

Count = TypeVar("Count", int, float)

PATIENCE = 10.0
"""Long enough that only a hung call is late."""


class Wanted(NamedTuple):
    """What is still worth sampling, beyond the samples in flight."""

    launch: Sequence[int] = ()
    worth: float = 0.0
    reason: str = ""
    enough: bool = False
    """The votes already counted would end the question."""


def pooled(tallies: Sequence[Tally]) -> Mapping[str, int]:
    if len(tallies) == 1:
        return tallies[0].counts
    votes: dict[str, int] = {}
    for tally in tallies:
        for answer, count in tally.counts.items():
            votes[answer] = votes.get(answer, 0) + count
    return votes


def top_two(counts: Mapping[str, Count]) -> tuple[Count, Count]:
    first: Count = 0
    second: Count = 0
    for count in counts.values():
        if count > first:
            first, second = count, first
        elif count > second:
            second = count
    return first, second


def is_silent(tally: Tally) -> bool:
    """Whether to give an arm up, after 8 to 24 samples in a row without a vote.

    The run grows with the budget, since a question's rare votes are often right.
    """
    answers = tally.answers
    if not answers or answers[-1] is not None:
        return False
    run = min(max(3 * (len(answers) + tally.pending + tally.room) // 4, 8), 24)
    return answers[-run:].count(None) == run


def best_answer(scores: Mapping[str, float], tallies: Sequence[Tally]) -> str:
    """The top score. A tie goes to the shorter replies, which are right more often."""
    top = max(scores.values())
    tied = [answer for answer, score in scores.items() if score >= top - 1e-9]
    if len(tied) == 1:
        return tied[0]
    votes = [vote for tally in tallies for vote in tally.votes]
    return min(tied, key=lambda a: _mean([v.completion_tokens for v in votes if v.answer == a]))


def _mean(values: Sequence[int]) -> float:
    return sum(values) / len(values)


def vote(tallies: Sequence[Tally], scores: Mapping[str, float] | None = None) -> Verdict:
    """The verdict of a plain vote, or of one whose weighted counts are `scores`."""
    votes = dict(pooled(tallies))
    if not votes:
        return Verdict(None, votes, 0.0)
    counts = scores or votes
    answer = best_answer(counts, tallies)
    sure = against(confidence(counts.values()), votes[answer], unread_beside(answer, tallies))
    return Verdict(answer, votes, sure)


def on_arm(arm: int, samples: int, tallies: Sequence[Tally]) -> list[int]:
    launch = [0] * len(tallies)
    launch[arm] = samples
    return launch


def top_up(arm: int, wanted: int, tallies: Sequence[Tally], reason: str) -> Decision:
    """Keep `wanted` samples in flight on one arm, as far as the budget goes."""
    tally = tallies[arm]
    more = min(wanted - tally.pending + tally.late, tally.room)
    if more > 0:
        worth = 1 / (1 + sum(len(t.answers) + t.pending for t in tallies))
        return Decision(reason, on_arm(arm, more, tallies), worth=worth)
    first, second = top_two(tally.counts)
    if tally.pending > tally.late or (tally.late and second + tally.late >= first):
        return Decision("waiting for samples in flight")
    return Decision("the budget is spent", stop="budget")
