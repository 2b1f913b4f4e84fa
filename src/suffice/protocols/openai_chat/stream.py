"""A stream's chunks, folded into the document that an unstreamed call would have given."""

from collections import defaultdict
from io import StringIO
from typing import Any

import orjson

from suffice.protocols.base import Garbled
from suffice.protocols.openai_chat.reply import check_document, read_reasoning, read_text

_TOOL_CALL_BYTES = 1000
"""What an empty tool call counts towards the limit, for the memory that it takes."""


class Chunks:
    def __init__(self, n: int) -> None:
        self.size = 0
        self._n = n
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)
        self._totals: dict[str, Any] = {}

    def document(self) -> dict[str, Any]:
        # Ollama ends a failed stream quietly, and transformers serve sends no [DONE]. So only
        # the finish reason shows that a reply is whole.
        if not self._choices or not all(choice.finish for choice in self._choices.values()):
            raise Garbled("the stream ended without a finish reason")
        choices = [self._choices[index].document() for index in sorted(self._choices)]
        return {**self._totals, "choices": choices}

    def add(self, data: bytes) -> bool:
        if data == b"[DONE]":
            return False
        try:
            event = orjson.loads(data)
        except orjson.JSONDecodeError:
            raise Garbled("an event is not JSON") from None
        check_document(event)
        # A running count that more text follows is too low to keep.
        if self._add_choices(event.get("choices") or []):
            self._totals.pop("usage", None)
        for name in ("usage", "timings", "service_tier"):
            if event.get(name):
                self._totals[name] = event[name]
        return True

    def _add_choices(self, choices: object) -> bool:
        """Say whether they held any text."""
        before = self.size
        for raw in _objects(choices):
            index = raw.get("index") or 0
            if type(index) is not int or not 0 <= index < self._n:
                raise Garbled("it has a choice that was not asked for")
            self.size += self._choices[index].add(raw)
        return self.size > before


class _Choice:
    def __init__(self) -> None:
        self.finish: object = None
        self._error: object = None
        self._content = StringIO()
        self._refusal = StringIO()
        self._reasoning = StringIO()
        self._calls: dict[int, tuple[dict[str, Any], StringIO]] = {}

    def add(self, raw: dict[str, Any]) -> int:
        """Add a delta, and return the size of what was kept."""
        self._error = raw.get("error") or self._error
        self.finish = "error" if self._error else raw.get("finish_reason") or self.finish
        delta = _object(raw.get("delta"))
        size = self._content.write(read_text(delta.get("content")))
        size += self._reasoning.write(read_reasoning(delta))
        if refusal := delta.get("refusal"):
            size += self._refusal.write(read_text(refusal))
        if calls := delta.get("tool_calls"):
            size += sum(map(self._add_call, _objects(calls)))
        return size

    def _add_call(self, delta: dict[str, Any]) -> int:
        index = delta.get("index")
        if type(index) is not int:  # Without an index, an id starts a new call.
            index = len(self._calls) if delta.get("id") else max(len(self._calls) - 1, 0)
        size = 0
        if index not in self._calls:
            self._calls[index] = {"id": "", "name": ""}, StringIO()
            size = _TOOL_CALL_BYTES
        head, arguments = self._calls[index]
        function = _object(delta.get("function"))
        for name, value in (("id", delta.get("id")), ("name", function.get("name"))):
            if not head[name]:
                head[name] = read_text(value)
                size += len(head[name])
        return size + arguments.write(read_text(function.get("arguments")))

    def document(self) -> dict[str, Any]:
        calls = [
            {
                "id": head["id"],
                "type": "function",
                "function": {"name": head["name"], "arguments": arguments.getvalue()},
            }
            for head, arguments in self._calls.values()
        ]
        message = {
            "content": self._content.getvalue(),
            "refusal": self._refusal.getvalue(),
            "reasoning": self._reasoning.getvalue(),
            "tool_calls": calls,
        }
        return {"message": message, "finish_reason": self.finish, "error": self._error}


def _object(value: object) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Garbled("an event has the wrong shape")
    return value


def _objects(value: object) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        raise Garbled("an event has the wrong shape")
    return [_object(item) for item in value]
