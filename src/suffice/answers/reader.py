"""What the runtime needs to know about one question's answers.

`extract` finds what a reply states, and `key` says what it means. The two are separate steps, so
that nothing is dropped from an answer in order to compare it.
"""

from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from suffice.answers.grouping import ByKey, Grouping, same_key
from suffice.answers.records import Record
from suffice.errors import InputError

FIXED_FORM = 'End with "Answer:" and only {}, or "unknown" if it can\'t be known.'


class MustBeAwaited(InputError):
    """`Reader.extract` can't give this answer, and `Reader.extract_async` can."""


@dataclass(frozen=True, slots=True)
class Reader:
    instruction: str
    """A sentence for the prompt that asks for the answer's format. It may be empty."""
    extract: Callable[[str], str | None]
    """From a reply to its vote as stated, with any unit, or None for no vote."""
    key: Callable[[str], Hashable]
    """From an answer to a `Measured`, or a tree of tuples and sets over text and `Expression`s."""
    value: Callable[[str], str] = str
    """From a vote, or the name of its group, to the answer that the caller gets."""
    states_answer: Callable[[str], bool] = lambda reply: True
    """False if a reply neither marks an answer nor is one, so that any vote in it is a guess."""
    is_free_text: Callable[[str], bool] = lambda answer: False
    """Whether an answer is so long or wordy that independent samples would hardly repeat it."""
    heading: Callable[[str], str] | None = None
    """The part of an answer to vote on before the rest, if it has one."""
    group: Callable[[Callable[[str], Hashable], Callable[[str], str]], Grouping] = ByKey
    """Makes a grouping from `key` and `value`."""
    extract_async: Callable[[str], Awaitable[str | None]] | None = None
    """What a vote uses in place of `extract`, if reading a reply may take time."""
    typed: Callable[[str, str], object] = lambda answer, reply: answer
    """From the caller's answer, and a reply that gives it, to `Result.value`."""
    schema: Mapping[str, Any] | None = None
    """The answer's JSON schema, for a provider to enforce."""
    record: Record | None = None
    """How to vote on the answer in parts, if it has them."""

    def grouping(self) -> Grouping:
        """An empty one, for a new question."""
        return self.group(self.key, self.value)

    def same(self, a: str, b: str) -> bool:
        """Whether two answers, with no others, are one vote. It blocks for any algebra."""
        return same_key(self.key(a), self.key(b))
