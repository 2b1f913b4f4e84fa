"""A question as the user gave it, checked and split into what strategies need."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from suffice._messages import Message, parts_of
from suffice.answers import KINDS, Kind, KindName
from suffice.errors import InputError

MAX_QUESTION_BYTES = 8_000_000
_CACHE_MARKS = "cache_control", "prompt_cache_breakpoint"

Prompt = str | Sequence[Message]
"""A user's message, or a whole list of messages."""


class Item(NamedTuple):
    """One entry of a batch. Only a store sees `id` and `gold`."""

    question: Prompt
    id: Any = None
    gold: str | None = None
    kind: KindName | None = None
    error: str | None = None
    other_golds: Sequence[str] | None = None

    @classmethod
    def of(cls, given: Any) -> "Item":
        """From a question, a data set's row, or a dict with a row's names."""
        if hasattr(given, "question"):
            return cls(*(getattr(given, name, None) for name in cls._fields))  # type: ignore[arg-type]
        if isinstance(given, Mapping) and "question" in given:
            gold, kind = given.get("gold"), given.get("kind")
            is_missing = gold is None or str(gold).strip() in ("", "nan")
            # As in a file, a "kind" that names no kind of answer is the user's own column.
            kind = kind if kind in KINDS else None
            return cls(given["question"], given.get("id"), None if is_missing else str(gold), kind)
        return cls(given)

    def kind_under(self, asked: Kind) -> Kind:
        """A data set's word on the kind counts only if the user gave none."""
        return self.kind if self.kind and asked == "auto" else asked


class Question(NamedTuple):
    text: str
    """The last thing that the user said."""
    messages: Sequence[Message]
    context: Sequence[Message]
    """What comes before a strategy's own messages in every call."""
    attachments: Sequence[Mapping[str, Any]]
    """The parts of the last message that aren't text."""
    size: int
    """Bytes of JSON."""
    markers: Mapping[str, Any]
    """What the user attached to the last text, such as `cache_control`."""
    given: Prompt

    @classmethod
    def parse(cls, given: Prompt, system: str | None = None) -> "Question":
        messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        if not isinstance(messages, list | tuple) or not all(map(_is_message, messages)):
            raise InputError("A question is a string, or a list of messages with role and content.")
        if system:
            messages = [{"role": "system", "content": system}, *messages]
        try:
            size = len(orjson.dumps(messages))
        except TypeError as error:
            raise InputError(f"The question can't be sent as JSON: {error}.") from error
        if size > MAX_QUESTION_BYTES:
            raise InputError(f"The question is {size:,} bytes; {MAX_QUESTION_BYTES:,} is the most.")

        if isinstance(given, str) and given.strip():
            return cls(given, messages, messages[:-1], (), size, {}, given)
        asked = next((m for m in reversed(messages) if m["role"] == "user"), {})
        parts = parts_of(asked)
        text = "\n".join(str(part.get("text", "")) for part in parts if _is_text(part))
        attachments = [part for part in parts if not _is_text(part)]
        if not text.strip() and not attachments:
            raise InputError("The question is empty.")
        if asked is messages[-1]:
            marked = [asked, *filter(_is_text, parts)]
            markers = {name: each[name] for each in marked for name in _CACHE_MARKS if name in each}
            return cls(text, messages, messages[:-1], attachments, size, markers, given)
        return cls(text, messages, messages, (), size, {}, given)

    def framing(self, prompt: Prompt) -> list[Message]:
        """A strategy's prompt, after the question's context, with its attachments and marks."""
        own: list[Message] = (
            [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
        )
        if self.attachments or self.markers:
            first = next(i for i, message in enumerate(own) if message["role"] == "user")
            parts = [*self.attachments, *parts_of(own[first])]
            own[first] = {**own[first], "content": [*parts[:-1], {**parts[-1], **self.markers}]}
        return [*self.context, *own]


def attachments_in(messages: Sequence[Message]) -> list[Mapping[str, Any]]:
    """The parts that aren't text."""
    listed = (parts for message in messages if isinstance(parts := message.get("content"), list))
    return [part for parts in listed for part in parts if not _is_text(part)]


def _is_message(message: object) -> bool:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        return False
    content = message.get("content")
    if isinstance(content, list):
        return all(isinstance(part, dict) for part in content)
    return content is None or isinstance(content, str)


def _is_text(part: Mapping[str, Any]) -> bool:
    return part.get("type") == "text"
