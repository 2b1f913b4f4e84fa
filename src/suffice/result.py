"""The result of a question, what it cost, and the trace of how it was reached."""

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
    """One request to a model. Each retry is a separate call.

    Attributes:
        model: The model's name.
        messages: The messages that were sent.
        text: The reply, or a description of what went wrong.
        finish: How it ended: "stop", "tool_calls", "length", "refused", "error" or "cancelled".
        tokens: The tokens that it was booked at.
        usd: What it cost, or None if the model's price is unknown.
        estimated: True if the backend gave no token count. Under a token or dollar limit, the call
            is then booked at its output cap, and otherwise at a guess.
        started: When it began, in seconds from the start of the question.
        seconds: How long it took.
        stored: True if an earlier run made the call, and this one read it from a store.
        choice: The reply with its tool calls and reasoning, if one came.
        judging: True if it went to a judge or a reward model, about the sample's reply.
    """

    model: str
    messages: Sequence[Message]
    text: str
    finish: Finish | Literal["error", "cancelled"]
    tokens: Tokens
    usd: float | None
    estimated: bool
    started: float = 0.0
    seconds: float = 0.0
    stored: bool = False
    choice: Choice | None = None
    judging: bool = False

    @property
    def replied(self) -> bool:
        """Whether the model sent a reply, even one that was cut off or refused."""
        return self.choice is not None


class Vote(NamedTuple):
    """What one sample adds to the count, and what a store or a recording keeps of it.

    Attributes:
        answer: The sample's answer, or None if it has no vote.
        prompt_tokens: The tokens in its prompts.
        completion_tokens: The tokens in its replies.
        score: A scorer's opinion of the reply, if there is one. Higher is better.
    """

    answer: str | None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    score: float | None = None


class Sample(NamedTuple):
    """One attempt at a question: a run of a strategy, which may make several calls.

    Attributes:
        arm: The name of the arm that it came from.
        outcome: "voted", or the reason why it has no vote, such as "cut_off" or "copy".
        answer: The answer that was read from its reply, if any.
        text: The reply, or a description of what went wrong.
        calls: Every call that it made, including retries and judges' calls.
        score: A scorer's opinion of the reply, if there is one.
    """

    arm: str
    outcome: Literal["voted", "copy", "cancelled"] | NoVote
    answer: str | None
    text: str | None
    calls: Sequence[Call]
    score: float | None = None

    @property
    def vote(self) -> Vote:
        """The sample as a `Vote`, with the tokens of its answered calls but not its judges'."""
        prompt = completion = 0
        for call in self.calls:
            if call.replied and not call.judging:
                prompt += call.tokens.prompt
                completion += call.tokens.completion
        return Vote(self.answer, prompt, completion, self.score)


class Step(NamedTuple):
    """One decision of the controller.

    Attributes:
        at: When it was made, in seconds from the start of the question.
        reason: Why it was made, in words.
        launch: How many samples it started, by the name of the arm.
        stop: The stop reason, if it ended the question.
    """

    at: float
    reason: str
    launch: Mapping[str, int]
    stop: str | None


@dataclass(frozen=True, slots=True)
class Usage:
    """What some samples have spent. Add two with `+`.

    Attributes:
        samples: How many samples were taken.
        calls: How many calls they made, including retries.
        prompt_tokens: The tokens that the models read.
        completion_tokens: The tokens that the models wrote.
        reasoning_tokens: The part of `completion_tokens` that was reasoning.
        cached_tokens: The part of `prompt_tokens` that was read from a cache.
        usd: The cost in dollars, or None if a model's price is unknown.
        seconds: How long the question took.
        estimated: True if some call had no token count, and was booked at its worst case.
    """

    samples: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    usd: float | None = 0.0
    seconds: float = 0.0
    estimated: bool = False

    @property
    def tokens(self) -> int:
        """The prompt and completion tokens together."""
        return self.prompt_tokens + self.completion_tokens

    @classmethod
    def of(cls, samples: Iterable[Sample], seconds: float = 0.0) -> "Usage":
        """Add up the calls of these `samples`, which took `seconds` in all."""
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
        """Return every field, and `tokens`, in a dict that is ready for JSON."""
        return {name: getattr(self, name) for name in (*self.__slots__, "tokens")}


@dataclass(frozen=True, slots=True)
class Result(Generic[T_co]):
    """A question's answer, with the votes behind it and what they cost.

    Attributes:
        answer: The winning answer as text in a standard form, such as "7", or None if there is no
            answer.
        value: The answer as the type that was given as `kind`. Under any other kind it is the same
            as `answer`. It is None if there is no answer, or if the model says that the answer
            can't be known.
        text: A whole reply that gave the answer, or if there is no answer, the first whole reply.
            For a record that no single sample gave, it is that record's JSON.
        votes: How many samples gave each answer, with the largest count first.
        confidence: The chance that an endless vote would give this answer. Samples that were cut
            off, unreadable or unfinished count against it. A model can be confidently wrong. If
            cheaper arms answered, it is the chance that the first arm would have agreed.
        fields: For a record or a set of labels, the confidence in each part that was voted on.
        p_correct: The chance that the answer is right. It is None without a profile that was
            calibrated on questions with known answers.
        stop_reason: Why sampling stopped. "settled" means that more samples aren't worth their
            cost, "hard" that the votes are too scattered, and "budget" or "deadline" that a limit
            was reached. Most of the others name a fault, which `error` explains.
        error: What went wrong and what to change, if a fault stopped the question.
        usage: The samples, calls, tokens, dollars and seconds that it took.
        trace: The controller's decisions (`Step`) and the samples (`Sample`), in order.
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
        """The samples in the trace, without the controller's decisions."""
        return [event for event in self.trace if isinstance(event, Sample)]

    def to_dict(self) -> dict[str, Any]:
        """Return everything but `trace` and `value`, in a dict that is ready for JSON."""
        names = [name for name in self.__slots__ if name not in ("trace", "value")]
        return {name: getattr(self, name) for name in names} | {"usage": self.usage.to_dict()}


class Progress(NamedTuple):
    """The state of a vote that is under way, as a `watch` function gets it.

    Attributes:
        answer: The answer that leads so far, if any.
        votes: How many samples have given each answer.
        confidence: The confidence in the leading answer.
        finished: How many samples have ended.
        in_flight: How many samples are still running.
    """

    answer: str | None
    votes: Mapping[str, int]
    confidence: float
    finished: int
    in_flight: int
