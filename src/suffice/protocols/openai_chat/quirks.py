"""How a known service differs from the chat protocol that any compatible server is sent."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from suffice._messages import Message, parts_of
from suffice.protocols.base import Document, translating
from suffice.protocols.neutral import ADDED_FIELDS, MARK, content_of, omitting


class Quirks(NamedTuple):
    strict: bool = False
    """It refuses what OpenAI's messages lack: other protocols' fields, and images from tools."""
    unknown: frozenset[str] = frozenset()
    """Parameters that it refuses, and that change no reply."""
    seed: str = "seed"

    def fitted(self, body: Document) -> Document:
        if self.unknown:
            body = omitting(body, self.unknown)
        if self.seed != "seed" and "seed" in body:
            body[self.seed] = body.pop("seed")
        if self.strict and ("tools" in body or not all(map(_is_plain, body["messages"]))):
            with translating("The chat protocol"):
                body["messages"] = list(_images_after_results(map(_plain, body["messages"])))
                if "tools" in body:
                    body["tools"] = _unmarked(body["tools"])
        return body


NO_QUIRKS, OPENAI_QUIRKS = Quirks(), Quirks(strict=True)


def _is_plain(message: Message) -> bool:
    return len(message) == 2 and type(message.get("content")) is str


def _plain(message: Message) -> Message:
    plain = omitting(message, ADDED_FIELDS)
    if isinstance(plain.get("content"), list):
        plain["content"] = content_of(_unmarked(plain["content"]))
    if plain.get("tool_calls"):
        plain["tool_calls"] = _unmarked(plain["tool_calls"])
    return plain


def _unmarked(entries: Sequence[Mapping[str, Any]]) -> list[Document]:
    return [omitting(entry, [MARK]) for entry in entries]


def _images_after_results(messages: Iterator[Message]) -> Iterator[Message]:
    """Only a user's message may hold an image, and none may come between a turn's results."""
    for are_results, run in groupby(messages, lambda message: message["role"] == "tool"):
        images = []
        for message in run:
            parts = parts_of(message) if are_results else ()
            if others := [part for part in parts if part["type"] != "text"]:
                images += others
                texts = [dict(part) for part in parts if part["type"] == "text"]
                message = {**message, "content": content_of(texts)}
            yield message
        if images:
            yield {"role": "user", "content": images}
