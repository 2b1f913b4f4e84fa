"""Neutral messages as the Responses API's items, and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from suffice._messages import Message, ToolCall, parts_of
from suffice.protocols.base import Document, string
from suffice.protocols.caller import Unsupported
from suffice.protocols.carrying import fields_in, is_token
from suffice.protocols.neutral import (
    REASONING,
    AssistantTurn,
    content_of,
    image_url,
    in_order,
    picked,
)
from suffice.protocols.prompt_cache import BREAKPOINT

CALLS = "function_call", "custom_tool_call"
_RESULTS = "function_call_output", "custom_tool_call_output"
_REASONING_FIELDS = "type", "id", "summary", "content", "encrypted_content"


def write_items(messages: Iterable[Message]) -> Iterator[Document]:
    custom_calls = set()
    for message in messages:
        if message["role"] == "assistant":
            for item in write_assistant(message):
                if item["type"] == "custom_tool_call":
                    custom_calls.add(item["call_id"])
                yield item
            continue
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = list(map(_write_part, content))
        if message["role"] == "tool":
            answered = message["tool_call_id"]
            yield {
                "type": _RESULTS[answered in custom_calls],
                "call_id": answered,
                "output": content,
            }
        else:
            yield {"type": "message", "role": message["role"], "content": content}


def write_assistant(message: Message) -> list[Document]:
    """Only reasoning has an id. Any other item's would be looked up in OpenAI's store."""
    said = []
    if text := "".join(part.get("text", "") for part in parts_of(message)):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        said = [{"type": "message", "role": "assistant", "content": content}]
        said[0] |= picked(message, "phase")
    reasoning = [item for item in message.get(REASONING) or () if item["type"] == "reasoning"]
    calls = map(ToolCall.from_message, message.get("tool_calls") or ())
    return in_order(message, reasoning, said, list(map(_write_call, calls)))


def _write_call(call: ToolCall) -> Document:
    given = "input" if call.custom else "arguments"
    return {
        "type": CALLS[call.custom],
        "call_id": call.id,
        "name": call.name,
        given: call.arguments,
    }


def _write_part(part: Mapping[str, Any]) -> Document:
    mark = picked(part, BREAKPOINT)
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text, **mark}
        case {"type": "image_url", "image_url": image}:
            detail = "auto" if isinstance(image, str) else image.get("detail") or "auto"
            return {"type": "input_image", "image_url": image_url(part), "detail": detail, **mark}
        case {"type": "file", "file": file}:
            return {"type": "input_file", **file, **mark}
    raise ValueError(f"only text, images and files are supported, not {part['type']}")


def read_items(items: Sequence[Mapping[str, Any]]) -> Iterator[Document]:
    for is_assistants, run in groupby(items, _is_assistants):
        if is_assistants:
            yield read_assistant(run)
        else:
            yield from map(_read_item, run)


def _is_assistants(item: Mapping[str, Any]) -> bool:
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", *CALLS)


def read_assistant(items: Iterable[Mapping[str, Any]]) -> Document:
    turn = AssistantTurn(REASONING)
    for item in items:
        kind = item.get("type")
        if is_token(token := item.get("encrypted_content")):
            turn.fields |= fields_in(string(token))
        elif kind == "reasoning":
            if token or item.get("content"):  # Without either, it only refers to a stored item.
                turn.add_reasoning({"summary": [], **picked(item, *_REASONING_FIELDS)})
        elif kind in CALLS:
            custom = kind == "custom_tool_call"
            names = "call_id", "name", "input" if custom else "arguments"
            call_id, name, arguments = (string(item[name]) for name in names)
            turn.calls.append(ToolCall(call_id, name, arguments, custom).to_message())
        else:
            turn.parts += [part for part in map(_read_part, parts_of(item)) if part.get("text")]
            turn.fields |= picked(item, "phase")
    return turn.message()


def _read_item(item: Mapping[str, Any]) -> Document:
    if item.get("type") in _RESULTS:
        answered = string(item["call_id"])
        return {"role": "tool", "tool_call_id": answered, "content": _read_content(item["output"])}
    if (role := item.get("role")) in ("user", "system", "developer"):
        # Few servers but OpenAI's know a developer's role, and there the two are one.
        return {
            "role": "user" if role == "user" else "system",
            "content": _read_content(item["content"]),
        }
    raise Unsupported(
        "input",
        f"This server can't take an item of type {item.get('type') or 'item_reference'!r:.80}. It "
        "stores nothing and runs no tools, so send messages, reasoning, calls and results in full.",
    )


def _read_content(content: str | Sequence[Mapping[str, Any]]) -> str | Sequence[Document]:
    return content if isinstance(content, str) else content_of(list(map(_read_part, content)))


def _read_part(part: Mapping[str, Any]) -> Document:
    mark = picked(part, BREAKPOINT)
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": text} | {"refusal": text}:
            return {"type": "text", "text": string(text), **mark}
        case {"type": "input_image", "image_url": str(url)}:
            return {
                "type": "image_url",
                "image_url": {"url": url, **picked(part, "detail")},
                **mark,
            }
        case {"type": "input_file", "file_data": str()}:
            return {"type": "file", "file": picked(part, "file_data", "filename"), **mark}
    raise Unsupported(
        "input",
        f"This server can't take this {part['type']!r:.80} part. It takes text, images by "
        "image_url and files by file_data. It keeps no files.",
    )
