"""What a controller sees and what it says. Nothing here knows of clocks, tasks or I/O."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

from suffice.control.billing import Margins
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
    margins: Margins = Margins()  # noqa: RUF009
    """What further samples and rounds cost, where the prompt needn't be paid for each time."""
    votes: list[Vote] = field(default_factory=list)
    """Finished samples in the order counted."""
    answers: list[str | None] = field(default_factory=list)
    """Their answers alone. None is a sample without a vote."""
    counts: dict[str, int] = field(default_factory=dict)
    unread: int = 0
    """Samples that may have held an answer that nobody saw: cut off, unreadable or out of time."""
    void: int = 0
    """Samples without a vote that are no evidence either way, such as those that failed."""
    free_text: int = 0
    """Replies that were prose or code, of a kind that no other sample would repeat."""
    records: Sequence[str | None] = ()
    """If it is of one field, the whole record behind each of `answers`."""
    has_slips: bool = False
    """It is one field of a record in whose other fields the samples also differ here and there."""
    places: list[int] = field(default_factory=list)
    """Where each finished sample came in the order of starting."""
    places_in_flight: list[int] = field(default_factory=list)

    def add(
        self, vote: Vote, place: int = -1, *, void: bool = False, free_text: bool = False
    ) -> None:
        self.votes.append(vote)
        self.answers.append(answer := vote.answer)
        self.places.append(place)
        self.free_text += free_text
        if answer is not None:
            self.counts[answer] = self.counts.get(answer, 0) + 1
        elif void:
            self.void += 1
        else:
            self.unread += 1

    def with_answers(self, answers: Sequence[str | None]) -> "Tally":
        """A copy in which the same samples gave these answers."""
        votes = [vote._replace(answer=a) for vote, a in zip(self.votes, answers, strict=True)]
        counts = dict(Counter(answer for answer in answers if answer is not None))
        void = self.void + answers.count(None) - self.answers.count(None)
        return replace(self, votes=votes, answers=list(answers), counts=counts, void=void)

    def plus(self, other: "Tally") -> "Tally":
        """A copy that holds another arm's samples too."""
        return replace(
            self,
            pending=self.pending + other.pending,
            late=self.late + other.late,
            votes=self.votes + other.votes,
            answers=self.answers + other.answers,
            counts=Counter(self.counts) + Counter(other.counts),
            unread=self.unread + other.unread,
            void=self.void + other.void,
            free_text=self.free_text + other.free_text,
            records=[*self.records, *other.records],
            places=self.places + other.places,
            places_in_flight=self.places_in_flight + other.places_in_flight,
        )

    def renamed(self, names: Mapping[str, str]) -> "Tally":
        """A copy with each answer under a new name. One that has none becomes void."""
        return self.with_answers([a and names.get(a) for a in self.answers])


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
        """A sample is late after this many times its arm's slowest call on the same question."""

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        """Called at the start, after every sample, and when a sample turns late."""

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        """The best answer so far. It may be asked for at any time."""
