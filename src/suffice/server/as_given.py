"""What one request's samples vote on: a short answer, JSON or tool calls."""

import json
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from suffice.answers import Kind, Structured, reader_for
from suffice.answers.structured import compact, json_key, read_tool_calls
from suffice.errors import InputError, MissingExtra
from suffice.server.prose import asks_for_prose, holds_prose, means_its_answer
from suffice.server.request import ChatRequest
from suffice.strategies import BaseStrategy, Chat

IN_TEXT = "(text)"
"""The vote of a sample that called no tool and gave no short answer."""
_CALL_OPENINGS = ('{"tool_calls":[', '{"content":')


class AsGiven(BaseStrategy):
    """The strategy that sends the messages as given."""

    name: ClassVar = "as_given"

    def __init__(self, request: ChatRequest, kind: Kind) -> None:
        self._request, self._prompt, self._text_kind = request, request.prompt, kind
        self._spellings: dict[Hashable, str] = {}
        self._json = None if request.schema is None else _json_kind(request.schema, request.fields)
        self.has_short_answer: bool | None = None
        """Whether the first whole reply shows that a vote can help. None until it comes."""

    @property
    def reads(self) -> Kind:
        """The kind to solve with."""
        return self._call_or_text if self._request.offers_tools else self._json or self._text_kind

    async def __call__(self, chat: Chat, question: str) -> str:
        reply = await chat()
        calls = read_tool_calls(reply) if self._request.offers_tools else None
        if calls:
            # The text beside them has no say, and a tag in an argument is no reasoning block.
            reply = f'{{"tool_calls":{calls}}}'.replace("<", r"\u003c")
        if self.has_short_answer is None:
            self.has_short_answer = self._is_short(reply, chat.answer(reply))
        return reply

    def _is_short(self, reply: str, answer: str | None) -> bool:
        if self._json or (self._request.offers_tools and reply.startswith(_CALL_OPENINGS)):
            # Short JSON that doesn't fit is just what another sample may mend.
            return not holds_prose(answer or reply)
        if answer in (None, IN_TEXT) or asks_for_prose(self._prompt):
            return False
        return means_its_answer(self._prompt, reply)

    def _call_or_text(self, reply: str) -> str | None:
        if reply.startswith(_CALL_OPENINGS):
            match _parsed(reply):
                case {"content": _, "tool_calls": _}:
                    return None  # Its arguments are not JSON.
                case {"tool_calls": list(calls)}:
                    return _counted_calls(calls, self._request.fields)
        if self._json:
            return reader_for(self._json).extract(reply)
        reader = reader_for(self._text_kind, self._prompt)
        answer = reader.extract(reply)
        if answer is None or not means_its_answer(self._prompt, reply):
            return IN_TEXT
        return self._spellings.setdefault(reader.key(answer), answer)


def _counted_calls(calls: Sequence[Any], fields: Sequence[str] | None) -> str:
    """A call that has none of the fields counts whole, since it is to another tool."""
    counted = []
    for call in calls:
        match call:
            case {"arguments": dict(arguments)} if fields and arguments.keys() & fields:
                call = {**call, "arguments": {k: v for k, v in arguments.items() if k in fields}}
        counted.append(compact(call))
    return f"[{','.join(sorted(counted))}]"


def _json_kind(schema: Mapping[str, Any], fields: tuple[str, ...] | None) -> Kind:
    # The caller's schema works without this server, so one that can't be checked here mustn't fail.
    with suppress(InputError, MissingExtra):
        reader_for(kind := Structured(schema or {"type": "object"}, fields))
        return kind
    return partial(_unchecked_json, fields=fields)


def _unchecked_json(reply: str, fields: tuple[str, ...] | None) -> str | None:
    return json_key(reply, fields) if isinstance(_parsed(reply), dict | list) else None


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
