"""A message's JSON, or the events of its stream, as a Reply."""

from collections.abc import Callable, Mapping
from io import StringIO
from typing import Any

import orjson

from suffice._messages import Choice, Limits, Reply, Tokens
from suffice.protocols.anthropic.blocks import THOUGHTS, read_assistant
from suffice.protocols.base import (
    ENTRY_BYTES,
    Document,
    Garbled,
    check_depth,
    check_document,
    read_count,
    read_event,
    reading,
    string,
)
from suffice.protocols.headers import read_limit
from suffice.protocols.neutral import present

_FINISHED = "end_turn", "stop_sequence", "tool_use"
_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def read_reply(body: Any, headers: Mapping[str, str]) -> Reply:
    check_document(body)
    check_depth(body)
    with reading():
        choice = _read_choice(body)
    usage = body.get("usage")
    tokens = _read_tokens(usage)
    if tokens and tokens.completion == 0 and (choice.text or choice.tool_calls):
        tokens = None
    hour = tokens and read_count(usage.get("cache_creation"), "ephemeral_1h_input_tokens")
    # Output has a limit of its own, which the limiter learns of only by a 429.
    kinds = "requests", "input-tokens"
    limits = Limits(*(read_limit(headers, f"anthropic-ratelimit-{kind}-limit") for kind in kinds))
    hour_write = min(hour or 0, tokens.cache_write if tokens else 0)
    return Reply([choice], tokens, limits=limits if any(limits) else None, hour_write=hour_write)


def _read_choice(body: Document) -> Choice:
    if not (reason := body.get("stop_reason")):
        raise Garbled("it has no stop reason")
    blocks = [b for b in body["content"] if b["type"] in ("text", "tool_use", *THOUGHTS)]
    choice = Choice.from_message(read_assistant(blocks))
    reasoning = "".join(block["thinking"] for block in blocks if block["type"] == "thinking")
    if reason == "refusal":
        return Choice(choice.text, "refused")
    if reason == "schema_enforcement_failed":
        return Choice("")
    if reason not in _FINISHED:
        return Choice(choice.text, "length", reasoning=reasoning)
    if not all(isinstance(b["input"], dict) for b in blocks if b["type"] == "tool_use"):
        return Choice("")
    return choice._replace(reasoning=reasoning)


def _read_tokens(usage: Any) -> Tokens | None:
    fresh, completion = read_count(usage, "input_tokens"), read_count(usage, "output_tokens")
    if fresh is None or completion is None:
        return None
    # Unlike OpenAI's, the input count leaves out what was read from the cache or written to it.
    cached = read_count(usage, "cache_read_input_tokens") or 0
    written = read_count(usage, "cache_creation_input_tokens") or 0
    thinking = read_count(usage.get("output_tokens_details"), "thinking_tokens") or 0
    prompt = fresh + cached + written
    return Tokens(prompt, max(completion, thinking), thinking, cached, written) if prompt else None


class Events:
    def __init__(self, on_text: Callable[[Choice], None] | None) -> None:
        self.size = 0
        self._on_text, self._has_text = on_text, False
        self._blocks: dict[int, _Block] = {}
        self._usage: Document = {}
        self._stop_reason: object = None

    def add(self, data: bytes) -> bool:
        event = read_event(data)
        with reading():
            match event["type"]:
                case "message_start":
                    # Its output count is only a start, too low to keep if no other follows.
                    self._usage = {**(event["message"].get("usage") or {}), "output_tokens": None}
                case "content_block_start":
                    self._blocks[event["index"]] = block = _Block(event["content_block"])
                    self.size += ENTRY_BYTES + len(data)
                    self._pass_on(block.start.get("text"))
                case "content_block_delta" if name := _DELTAS.get(event["delta"]["type"]):
                    self.size += self._blocks[event["index"]].add(name, event["delta"][name])
                    self._pass_on(event["delta"].get("text"))
                case "message_delta":
                    self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                    self._usage |= present(event.get("usage") or {})
        return bool(event["type"] != "message_stop")

    def document(self) -> Document:
        with reading():
            content = [block.document() for block in self._blocks.values()]
        return {"content": content, "stop_reason": self._stop_reason, "usage": self._usage}

    def _pass_on(self, text: object) -> None:
        if text and self._on_text:
            earlier = () if self._has_text else self._blocks.values()
            thoughts = [b.document() for b in earlier if b.start["type"] in THOUGHTS]
            self._has_text = True
            self._on_text(Choice.from_message(read_assistant(thoughts))._replace(text=string(text)))


class _Block:
    def __init__(self, start: Document) -> None:
        self.start = start
        self._pieces: dict[str, StringIO] = {}

    def add(self, name: str, piece: str) -> int:
        if name not in self._pieces:
            self._pieces[name] = StringIO()
        return self._pieces[name].write(piece)

    def document(self) -> Document:
        block = self.start | {
            name: self.start.get(name, "") + text.getvalue() for name, text in self._pieces.items()
        }
        if written := block.pop("partial_json", None):
            try:
                block["input"] = orjson.loads(written)
            except orjson.JSONDecodeError:
                block["input"] = None
        return block
