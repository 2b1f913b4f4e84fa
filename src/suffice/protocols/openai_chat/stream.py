"""A stream's chunks, folded into the document that an unstreamed call would have given."""

from collections import defaultdict
from collections.abc import Callable
from io import StringIO
from typing import Any

import orjson

from suffice._messages import Choice, ToolCall
from suffice.protocols.base import ENTRY_BYTES, Garbled, check_depth, read_event
from suffice.protocols.openai_chat.reply import read_reasoning, read_text

_USUAL_FIELDS = frozenset({"role", "content"})
_DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}
"""OpenRouter's kinds of reasoning detail that come in pieces, and the field that is cut up."""


class Chunks:
    def __init__(self, n: int, on_text: Callable[[Choice], None] | None = None) -> None:
        self.size = 0
        self._n = n
        self._choices: defaultdict[int, _Choice] = defaultdict(lambda: _Choice(on_text))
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
        event = read_event(data)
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
    def __init__(self, on_text: Callable[[Choice], None] | None) -> None:
        self.finish: object = None
        self._on_text = on_text
        self._error: object = None
        self._content = StringIO()
        self._extras: _Extras | None = None

    def add(self, raw: dict[str, Any]) -> int:
        """Add a delta, and return the size of what was kept."""
        self._error = raw.get("error") or self._error
        self.finish = "error" if self._error else raw.get("finish_reason") or self.finish
        delta = _object(raw.get("delta"))
        size = self._content.write(text := read_text(delta.get("content")))
        if text and self._on_text:
            self._on_text(Choice(text))
        if _USUAL_FIELDS.issuperset(delta):
            return size
        self._extras = self._extras or _Extras()
        return size + self._extras.add(delta)

    def document(self) -> dict[str, Any]:
        message = self._extras.document() if self._extras else {}
        message["content"] = self._content.getvalue()
        return {"message": message, "finish_reason": self.finish, "error": self._error}


class _Extras:
    """All of a message but its text."""

    def __init__(self) -> None:
        self._refusal = StringIO()
        self._reasoning = StringIO()
        self._reasoning_name = "reasoning"
        self._details: list[tuple[dict[str, Any], StringIO]] = []
        self._extra_content: object = None
        self._calls: list[_Call] = []
        self._call_at: dict[int | None, _Call] = {}

    def add(self, delta: dict[str, Any]) -> int:
        size = self._reasoning.write(read_reasoning(delta))
        if delta.get("reasoning_content") is not None:
            self._reasoning_name = "reasoning_content"
        if refusal := delta.get("refusal"):
            size += self._refusal.write(read_text(refusal))
        if calls := delta.get("tool_calls"):
            size += sum(map(self._add_call, _objects(calls)))
        if details := delta.get("reasoning_details"):
            size += sum(map(self._add_detail, _objects(details)))
        self._extra_content = delta.get("extra_content") or self._extra_content
        return size

    def _add_call(self, delta: dict[str, Any]) -> int:
        """Servers number calls in many ways, so a call begins with a new id or name."""
        check_depth(delta)
        piece, index = ToolCall.from_message(delta), delta.get("index")
        index = index if type(index) is int else None
        call, size = self._call_at.get(index), 0
        if call is None and self._calls and not piece.name:
            call = self._calls[-1]
        if call is None or call.is_ended_by(piece):
            call, size = _Call(), ENTRY_BYTES
            self._calls.append(call)
        self._call_at[index] = call
        return size + call.add(piece)

    def _add_detail(self, delta: dict[str, Any]) -> int:
        check_depth(delta)
        name = _DETAIL_TEXTS.get(str(delta.get("type")))
        last = self._details[-1][0] if self._details else {}
        goes_on = name and all(last.get(key) == delta.get(key) for key in ("type", "index"))
        if goes_on and not last.get("signature"):
            last.update({key: value for key, value in delta.items() if value})
        else:
            self._details.append((delta, StringIO()))
            goes_on = False
        size = self._details[-1][1].write(read_text(delta.get(name))) if name else 0
        # A signature comes once for each detail, but its other fields come with every piece.
        is_new = not goes_on or delta.get("signature")
        return ENTRY_BYTES + len(orjson.dumps(delta)) if is_new else size

    def document(self) -> dict[str, Any]:
        for detail, text in self._details:
            if text.tell():
                detail[_DETAIL_TEXTS[detail["type"]]] = text.getvalue()
        return {
            "refusal": self._refusal.getvalue(),
            self._reasoning_name: self._reasoning.getvalue(),
            "reasoning_details": [detail for detail, _ in self._details],
            "extra_content": self._extra_content,
            "tool_calls": [call.document() for call in self._calls],
        }


class _Call:
    def __init__(self) -> None:
        self._id = self._name = ""
        self._custom = False
        self._arguments = StringIO()
        self._opaque: dict[str, Any] = {}

    def is_ended_by(self, piece: ToolCall) -> bool:
        # Some servers give every piece a fresh id, and some repeat the name with each.
        has_other_id = piece.id and self._id and piece.id != self._id
        return bool(piece.name and self._name and (has_other_id or piece.name != self._name))

    def add(self, piece: ToolCall) -> int:
        self._id, self._name = self._id or piece.id, self._name or piece.name
        self._custom |= piece.custom
        size = self._arguments.write(piece.arguments)
        if opaque := {name: value for name, value in (piece.opaque or {}).items() if value}:
            self._opaque |= opaque
            size += len(orjson.dumps(opaque))
        return size + len(piece.id) + len(piece.name)

    def document(self) -> dict[str, Any]:
        arguments = self._arguments.getvalue()
        return ToolCall(self._id, self._name, arguments, self._custom, self._opaque).to_message()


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
