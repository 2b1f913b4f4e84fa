"""Getting a provider's opaque data to a caller and back, with no state on the server.

A caller's protocol has no place for another's reasoning, and frameworks drop fields that they
don't know. But every client returns a tool call's id as it came. So the data is appended to the
id: each call's own to that call's, and the message's to the first. A message with no call has it
as a token, which the caller's protocol puts where it keeps encrypted reasoning.
"""

import base64
from collections.abc import Collection, Mapping
from typing import Any

import orjson

from suffice._messages import Choice
from suffice.protocols.base import Document
from suffice.protocols.neutral import omitting

_SEPARATOR = "__suffice__"
"""With URL-safe base64 after it, an id keeps to the characters that every protocol allows."""


def packed(choice: Choice, native: Collection[str] = ()) -> tuple[Choice, str | None]:
    """The choice with its calls' ids extended, or else a token. `native` fields are left out."""
    foreign = omitting(choice.opaque or {}, native)
    if not choice.tool_calls:
        return choice, _token(foreign, {}) or None
    calls = [
        call._replace(id=call.id + _token({} if place else foreign, call.opaque or {}))
        for place, call in enumerate(choice.tool_calls)
    ]
    return choice._replace(tool_calls=calls), None


def is_token(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_SEPARATOR)


def fields_in(token: str) -> Document:
    """The message's fields."""
    return _split(token)[1]


def unpacked(message: Any) -> Any:
    """A neutral message with its ids as the provider gave them, and their data back in place."""
    match message:
        case {"tool_call_id": str(answered)} if _SEPARATOR in answered:
            return {**message, "tool_call_id": answered.partition(_SEPARATOR)[0]}
        case {"tool_calls": list(given)}:
            calls, fields = [], Document()
            for call in given:
                if isinstance(call, dict) and isinstance(call.get("id"), str):
                    name, of_message, of_call = _split(call["id"])
                    call = {**call, **of_call, "id": name}
                    fields |= of_message
                calls.append(call)
            return {**message, **fields, "tool_calls": calls}
    return message


def _token(of_message: Mapping[str, Any], of_call: Mapping[str, Any]) -> str:
    if not (of_message or any(of_call.values())):
        return ""
    data = orjson.dumps([of_message, of_call], default=dict)
    return _SEPARATOR + base64.urlsafe_b64encode(data).decode().rstrip("=")


def _split(text: str) -> tuple[str, Document, Document]:
    name, _, data = text.partition(_SEPARATOR)
    try:
        match data and orjson.loads(base64.urlsafe_b64decode(data + "==")):
            case [dict(of_message), dict(of_call)]:
                return name, of_message, of_call
    except ValueError:
        pass  # A client has shortened it. The provider will say if it can't do without.
    return name, {}, {}
