"""The neutral form of messages and parameters, for codecs that translate to and from it.

It is the form of OpenAI's chat completions, with a few more fields for what other protocols have:

- `cache_control` on a part, a tool call, a tool or a whole message is Anthropic's cache mark.
- `is_error` on a tool's result says that the tool failed.
- `thinking_blocks` and `reasoning_items` on an assistant's message are Anthropic's and OpenAI's
  reasoning, untouched. `reasoning_places` says where each stood, unless all came first.
- `phase` on an assistant's message is OpenAI's label for it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from suffice._messages import NATIVE
from suffice.protocols.base import Document

MARK, THINKING, REASONING = "cache_control", "thinking_blocks", "reasoning_items"
PLACES = "reasoning_places"
ADDED_FIELDS = frozenset({MARK, THINKING, REASONING, PLACES, "is_error", "phase"})
LABELS = frozenset(
    {"user", "safety_identifier", "metadata", "store"}
    | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
)
"""OpenAI's parameters that change no reply, so another provider can go without them."""


def settings(params: Mapping[str, Any], protocol: str = "", *, labels: bool = True) -> Document:
    """The parameters that are set, with those that only this protocol has."""
    left_out = {NATIVE} if labels else {NATIVE, *LABELS}
    given = {**params, **(params.get(NATIVE) or {}).get(protocol, {})}
    return present({name: value for name, value in given.items() if name not in left_out})


def present(fields: Mapping[str, Any]) -> Document:
    return {name: value for name, value in fields.items() if value is not None}


def picked(fields: Mapping[str, Any], *names: str) -> Document:
    return {name: fields[name] for name in names if fields.get(name) is not None}


def omitting(fields: Mapping[str, Any], names: Iterable[str]) -> Document:
    left_out = frozenset(names)
    return {name: value for name, value in fields.items() if name not in left_out}


def content_of(parts: Sequence[Document]) -> str | Sequence[Document]:
    """Plain text where that loses nothing, since every server takes it."""
    if len(parts) == 1 and parts[0].keys() == {"type", "text"}:
        text: str = parts[0]["text"]
        return text
    return parts or ""


def image_url(part: Mapping[str, Any]) -> str:
    image = part["image_url"]
    url: str = image if isinstance(image, str) else image["url"]
    return url


def inline_image(url: str) -> tuple[str, str] | None:
    """A data URL's media type and base64, or None for a link."""
    if url[:5].lower() != "data:":
        return None
    head, _, data = url[5:].partition(",")
    media, *options = head.lower().split(";")
    if not (media.startswith("image/") and "base64" in options):
        raise ValueError("an image's data URL must start like data:image/png;base64,")
    return media, "".join(unquote(data).split())


class AssistantTurn:
    """Gathers an assistant's text, calls and reasoning, given in any order, into one message."""

    def __init__(self, reasoning_field: str) -> None:
        self.parts: list[Document] = []
        self.calls: list[Document] = []
        self.fields: Document = {}
        self._reasoning_field = reasoning_field
        self._places: list[int] = []

    def add_reasoning(self, entry: Document) -> None:
        self.fields.setdefault(self._reasoning_field, []).append(entry)
        self._places.append(bool(self.parts) + len(self.calls))

    def message(self) -> Document:
        message: Document = {"role": "assistant", "content": content_of(self.parts)}
        if self.calls:
            message |= {"content": message["content"] or None, "tool_calls": self.calls}
        return message | self.fields | ({PLACES: self._places} if any(self._places) else {})


def in_order(
    message: Mapping[str, Any],
    reasoning: Sequence[Document],
    text: Sequence[Document],
    calls: Sequence[Document],
) -> list[Document]:
    """The inverse of `AssistantTurn`: a message's entries as the model wrote them."""
    places = message.get(PLACES) or ()
    if len(places) != len(reasoning):
        return [*reasoning, *text, *calls]
    placed = [*zip(places, reasoning, strict=True), *((0, entry) for entry in text)]
    placed += enumerate(calls, bool(text))
    return [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
