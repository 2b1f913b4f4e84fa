"""The route that counts a prompt's tokens, which takes a part of a request's own body."""

from collections.abc import Mapping
from typing import Any

from suffice._messages import Reply, Request, Tokens
from suffice.protocols.base import Codec, Collector, Garbled, check_document, read_count
from suffice.protocols.neutral import picked


class Counter(Codec):
    """Its replies have tokens and no choices."""

    def __init__(self, codec: Codec, path: str, *fields: str) -> None:
        self.endpoint, self.path = codec.endpoint, codec.path + path
        self._codec, self._fields = codec, fields

    def encode(self, request: Request) -> Mapping[str, Any]:
        return picked(self._codec.encode(request), "model", "tools", "tool_choice", *self._fields)

    def collector(self, request: Request) -> Collector:
        return self._codec.collector(request)

    def decode(self, document: Any, request: Request, headers: Mapping[str, str]) -> Reply:
        check_document(document)
        if (count := read_count(document, "input_tokens")) is None:
            raise Garbled("it has no count")
        return Reply([], Tokens(count, 0))
