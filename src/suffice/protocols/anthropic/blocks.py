"""Neutral messages as Anthropic's turns of content blocks, and back."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson

from suffice._messages import Message, ToolCall, parts_of
from suffice.protocols.base import Document, string
from suffice.protocols.caller import Unsupported
from suffice.protocols.carrying import fields_in, is_token
from suffice.protocols.neutral import (
    MARK,
    THINKING,
    AssistantTurn,
    content_of,
    image_url,
    in_order,
    inline_image,
    picked,
)

SYSTEM_ROLES = "system", "developer"
THOUGHTS = "thinking", "redacted_thinking"


def write_conversation(messages: Sequence[Message]) -> Document:
    """`system` and `messages`."""
    system: list[Document] = []
    turns: list[Document] = []
    for message in messages:
        blocks, role = write_blocks(message), message["role"]
        speaker = "user" if role == "tool" else role
        if role in SYSTEM_ROLES:
            system += blocks
        elif turns and turns[-1]["role"] == speaker:  # Parallel calls' results must be one turn.
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": speaker, "content": blocks})
    return {"system": system, "messages": turns} if system else {"messages": turns}


def write_blocks(message: Message) -> list[Document]:
    # Anthropic refuses a text block that is blank.
    parts = [p for p in parts_of(message) if p["type"] != "text" or p["text"].strip()]
    blocks = list(map(_write_part, parts))
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
        blocks = [result | ({"content": blocks} if blocks else {}) | picked(message, "is_error")]
    calls = list(map(_write_call, message.get("tool_calls") or ()))
    if said := calls or blocks:
        said[-1] |= picked(message, MARK)
    thoughts = [block for block in message.get(THINKING) or () if block["type"] in THOUGHTS]
    return in_order(message, thoughts, blocks, calls)


def _write_part(part: Mapping[str, Any]) -> Document:
    if part["type"] == "text":
        return picked(part, "type", "text", MARK)
    if part["type"] != "image_url":
        return dict(part)  # It may be one of Anthropic's own, such as a document.
    source = {"type": "url", "url": image_url(part)}
    if inline := inline_image(source["url"]):
        source = {"type": "base64", "media_type": inline[0], "data": inline[1]}
    return {"type": "image", "source": source, **picked(part, MARK)}


def _write_call(entry: Mapping[str, Any]) -> Document:
    call = ToolCall.from_message(entry)
    try:
        given = orjson.loads(call.arguments or "{}")
    except orjson.JSONDecodeError:
        given = None
    # An input must be an object, and an empty one would pass for a valid call.
    given = given if isinstance(given, dict) else {"INVALID_JSON": call.arguments}
    block = {"type": "tool_use", "id": call.id, "name": call.name, "input": given}
    return block | picked(entry, MARK)


def read_conversation(body: Mapping[str, Any]) -> Iterator[Document]:
    if system := body.get("system"):
        yield {"role": "system", "content": _read_content(system)}
    for turn in body["messages"]:
        role, blocks = turn["role"], parts_of(turn)
        if role == "assistant":
            yield read_assistant(blocks)
            continue
        if role not in ("user", "system"):
            raise ValueError("a turn's role is user, assistant or system")
        for block in blocks:
            if block["type"] == "tool_result":
                result = {"role": "tool", "tool_call_id": string(block["tool_use_id"])}
                failed = {"is_error": True} if block.get("is_error") else {}
                content = _read_content(block.get("content") or "")
                yield {**result, "content": content, **failed, **picked(block, MARK)}
        if rest := [block for block in blocks if block["type"] != "tool_result"]:
            yield {"role": role, "content": _read_content(rest)}


def read_assistant(blocks: Sequence[Mapping[str, Any]]) -> Document:
    turn = AssistantTurn(THINKING)
    for block in blocks:
        if is_token(block.get("data")):
            turn.fields |= fields_in(block["data"])
        elif block["type"] == "thinking":
            string(block["thinking"])
            turn.add_reasoning(picked(block, "type", "thinking", "signature"))
        elif block["type"] == "redacted_thinking":
            turn.add_reasoning(picked(block, "type", "data"))
        elif block["type"] == "tool_use":
            arguments = orjson.dumps(block["input"]).decode()
            call = ToolCall(string(block["id"]), string(block["name"]), arguments)
            turn.calls.append(call.to_message() | picked(block, MARK))
        elif (part := _read_part(block)).get("text") != "":
            turn.parts.append(part)
    return turn.message()


def _read_content(content: str | Sequence[Mapping[str, Any]]) -> str | Sequence[Document]:
    return content if isinstance(content, str) else content_of(list(map(_read_part, content)))


def _read_part(block: Mapping[str, Any]) -> Document:
    match block:
        case {"type": "text"}:
            return {"type": "text", "text": string(block["text"]), **picked(block, MARK)}
        case {"type": "image", "source": {"type": "base64", "media_type": media, "data": data}}:
            url = f"data:{string(media)};base64,{string(data)}"
        case {"type": "image", "source": {"type": "url", "url": link}}:
            url = string(link)
        case _:
            raise Unsupported(
                "messages",
                f"This server can't take this {block['type']!r:.80} block. It takes text, "
                "thinking, tool use and results, and images as base64 or a URL. It keeps no files.",
            )
    return {"type": "image_url", "image_url": {"url": url}, **picked(block, MARK)}
