"""What a controller sees and what it says. Nothing here knows of clocks, tasks or I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from suffice.result import Vote

Stop = Literal["settled", "hard", "budget"]


@dataclass(slots=True)
class Tally:
    """One arm's samples on one question. A `Poll` keeps it; a controller only reads it."""

    room: int = 0
    """How many more samples the budget can fund beyond `pending`, if all go to this arm."""
    cost: float = 1.0
    """The expected cost of a sample, in a unit that all arms share."""
    pending: int = 0
    """Samples in flight."""
    late: int = 0
    """How many of `pending` are stragglers (see `Controller.patience`)."""
    votes: list[Vote] = field(default_factory=list)
    """Finished samples in the order counted."""
    answers: list[str | None] = field(default_factory=list)
    """Their answers alone. None is a sample without a vote."""
    counts: dict[str, int] = field(default_factory=dict)

    def add(self, vote: Vote) -> None:
        self.votes.append(vote)
        self.answers.append(answer := vote.answer)
        if answer is not None:
            self.counts[answer] = self.counts.get(answer, 0) + 1


class Decision(NamedTuple):
    """What to do next: start samples, wait, or stop."""

    reason: str
    """A few words for the trace."""
    launch: Sequence[int] = ()
    """New samples for each arm, within its room. None at all means: wait for those in flight."""
    stop: Stop | None = None
    """Ends the question, and cancels whatever is in flight."""
    worth: float = 0.0
    """Expected accuracy gained per launched sample. A batch funds the highest first."""


class Verdict(NamedTuple):
    """The best answer so far, and how far it can be trusted."""

    answer: str | None
    votes: Mapping[str, int]
    confidence: float
    p_correct: float | None = None


class Controller(Protocol):
    """A pure rule. One instance serves many questions at once, so it keeps no state of theirs."""

    @property
    def patience(self) -> float | None:
        """A sample is late after this many times the question's slowest finished one."""

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        """Called at the start, after every sample, and when a sample turns late."""

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        """The best answer so far. It may be asked for at any time."""
