"""What a question comes to, and the trace of how."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple

from typing_extensions import TypeVar

from suffice._messages import Choice, Finish, Message, Tokens

T_co = TypeVar("T_co", covariant=True, default=Any)

NoVote = Literal["no_answer", "cut_off", "refused", "rejected", "backend_failed", "budget"]
StopReason = (
    Literal["settled", "hard", "greedy", "deadline", "identical_replies", "cancelled", "error"]
    | NoVote
)


class Call(NamedTuple):
    """One request to a model. A retry is another call."""

    model: str
    messages: Sequence[Message]
    text: str
    """The reply, or what went wrong."""
    finish: Finish | Literal["error", "cancelled"]
    tokens: Tokens
    usd: float | None
    estimated: bool
    """The backend gave no count, so the call is booked at its cap, or failing one, at a guess."""
    started: float = 0.0
    """Seconds from the start of the question."""
    seconds: float = 0.0
    stored: bool = False
    """An earlier run made it."""
    choice: Choice | None = None
    """The reply with its tool calls and reasoning, if one came."""
    judging: bool = False
    """It went to a judge or a reward model, about the sample's reply."""

    @property
    def replied(self) -> bool:
        return self.choice is not None


class Vote(NamedTuple):
    """What one sample adds to a tally, and what a store or a recording keeps of it."""

    answer: str | None
    """None if the sample has no vote."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    score: float | None = None
    """A verifier's opinion of the reply. Higher is better."""


class Sample(NamedTuple):
    """One run of a strategy."""

    arm: str
    outcome: Literal["voted", "copy", "cancelled"] | NoVote
    answer: str | None
    text: str | None
    calls: Sequence[Call]
    score: float | None = None

    @property
    def vote(self) -> Vote:
        """Its tokens are those of the calls that replied, and not its judges'."""
        prompt = completion = 0
        for call in self.calls:
            if call.replied and not call.judging:
                prompt += call.tokens.prompt
                completion += call.tokens.completion
        return Vote(self.answer, prompt, completion, self.score)


class Step(NamedTuple):
    """One decision of the controller."""

    at: float
    reason: str
    launch: Mapping[str, int]
    stop: str | None


@dataclass(frozen=True, slots=True)
class Usage:
    """What some samples have spent. Two can be added."""

    samples: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    """Part of `completion_tokens`."""
    cached_tokens: int = 0
    """Part of `prompt_tokens`."""
    usd: float | None = 0.0
    """None if a model's price is unknown."""
    seconds: float = 0.0
    estimated: bool = False
    """Some call had no token count: see `Call.estimated`."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @classmethod
    def of(cls, samples: Iterable[Sample], seconds: float = 0.0) -> "Usage":
        sent = calls = prompt = completion = reasoning = cached = 0
        usd: float | None = 0.0
        estimated = False
        for sample in samples:
            sent += bool(sample.calls or sample.answer)
            for call in sample.calls:
                calls += 1
                prompt += call.tokens.prompt
                completion += call.tokens.completion
                reasoning += call.tokens.reasoning
                cached += call.tokens.cached
                usd = None if usd is None or call.usd is None else usd + call.usd
                estimated |= call.estimated
        return cls(sent, calls, prompt, completion, reasoning, cached, usd, seconds, estimated)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.samples + other.samples,
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            self.cached_tokens + other.cached_tokens,
            None if self.usd is None or other.usd is None else self.usd + other.usd,
            self.seconds + other.seconds,
            self.estimated or other.estimated,
        )

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self.__slots__, "tokens")}


@dataclass(frozen=True, slots=True)
class Result(Generic[T_co]):
    """A question's answer, with the votes behind it and what they cost.

    Attributes:
        answer: The winning answer as canonical text, such as "7", or None if there is none.
        stop_reason: Why sampling stopped. "settled" means that more samples aren't worth their
            cost, "hard" that the votes are too scattered, and "budget" or "deadline" that a limit
            was reached. The others name a fault, which `error` explains.
        text: A whole reply that gave the answer, or without an answer, the first whole reply.
            For a record that no one sample gave, it is that record's JSON.
        votes: The count for each answer, the largest first.
        confidence: The chance that an endless vote would give this answer, right or wrong. If
            cheaper arms stood in, it is the chance that the first arm would give it.
        p_correct: The chance that the answer is right. It needs a profile fitted to gold.
        usage: The samples, calls, tokens, dollars and seconds that it took.
        error: What went wrong, if that is why the question stopped.
        trace: The controller's decisions and the samples with their calls, in order.
        value: The answer as the type given as `kind`, or under any other kind, `answer` itself.
            None if there is no answer, or if the answer is that it can't be known.
        fields: For a record or a set of labels, the confidence in each part that was voted on.
    """

    answer: str | None
    stop_reason: StopReason
    text: str | None = field(default=None, repr=False)
    votes: Mapping[str, int] = field(default_factory=dict)
    confidence: float = 0.0
    p_correct: float | None = None
    usage: Usage = Usage()
    error: str | None = None
    trace: Sequence[Sample | Step] = field(default=(), repr=False)
    value: T_co | None = field(default=None, repr=False)
    fields: Mapping[str, float] = field(default_factory=dict)

    @property
    def samples(self) -> list[Sample]:
        """The trace without the decisions."""
        return [event for event in self.trace if isinstance(event, Sample)]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the trace and `value`, ready for JSON."""
        names = [name for name in self.__slots__ if name not in ("trace", "value")]
        return {name: getattr(self, name) for name in names} | {"usage": self.usage.to_dict()}


class Progress(NamedTuple):
    """A vote under way."""

    answer: str | None
    votes: Mapping[str, int]
    confidence: float
    finished: int
    in_flight: int
