"""A response's JSON, or the events of its stream, as a Reply."""

from collections.abc import Callable
from typing import Any

from suffice._messages import Choice, Limits, Reply, parts_of
from suffice.protocols.base import (
    Document,
    Garbled,
    Reported,
    check_depth,
    check_document,
    read_event,
    read_tier,
    reading,
    string,
)
from suffice.protocols.openai_responses.items import CALLS, read_assistant
from suffice.protocols.openai_usage import RESPONSES_USAGE

_LAST_EVENTS = "response.completed", "response.incomplete", "response.failed"


def read_reply(body: Any, cap: int | None, limits: Limits | None) -> Reply:
    check_document(body)
    check_depth(body)
    with reading():
        choice = _read_choice(body)
    tokens = RESPONSES_USAGE.read(body.get("usage"))
    if tokens and tokens.completion == 0 and (choice.text or choice.tool_calls):
        tokens = None
    # llama.cpp, known by a response without `incomplete_details`, calls any reply completed.
    if tokens and cap and tokens.completion >= cap and "incomplete_details" not in body:
        choice = Choice(choice.text, "length", reasoning=choice.reasoning)
    return Reply([choice], tokens, limits=limits, tier=read_tier(body.get("service_tier")))


def _read_choice(body: Document) -> Choice:
    if (status := body["status"]) not in ("completed", "incomplete"):
        raise Garbled("the response didn't finish")
    items = [item for item in body["output"] if item["type"] in ("message", "reasoning", *CALLS)]
    if any(item.get("phase") == "final_answer" for item in items):
        items = [item for item in items if item.get("phase") != "commentary"]
    choice = Choice.from_message(read_assistant(items))
    reasoning = "".join(
        part["text"]
        for item in items
        if item["type"] == "reasoning"
        for part in item.get("content") or item.get("summary") or ()
    )
    refuses = any(part["type"] == "refusal" for item in items for part in parts_of(item))
    if refuses or (body.get("incomplete_details") or {}).get("reason") == "content_filter":
        return Choice(choice.text, "refused")
    if status == "incomplete":
        return Choice(choice.text, "length", reasoning=reasoning)
    return choice._replace(reasoning=reasoning)


class Events:
    """The last event holds the whole response, so the others matter only to a listener."""

    def __init__(self, on_text: Callable[[Choice], None] | None) -> None:
        self.size = 0
        self._on_text = on_text
        self._reasoning: list[Document] = []
        self._is_commentary = False
        self._response: object = None

    def add(self, data: bytes) -> bool:
        event = read_event(data)
        with reading():
            kind = event["type"]
            if kind == "error":
                raise Reported(event)
            if kind in _LAST_EVENTS:
                self._response = event["response"]
                return False
            self.size += len(event.get("delta") or "")
            if self._on_text:
                self._pass_on(event, self._on_text, len(data))
        return True

    def document(self) -> object:
        if self._response is None:
            raise Garbled("the stream ended without its response")
        return self._response

    def _pass_on(self, event: Document, on_text: Callable[[Choice], None], size: int) -> None:
        match event:
            case {"type": "response.output_item.added", "item": item}:
                # Whether commentary is a part of the reply is known only at the end.
                self._is_commentary = item.get("phase") == "commentary"
            case {"type": "response.output_item.done", "item": {"type": "reasoning"} as item}:
                self._reasoning.append(item)
                self.size += size
            case {"type": "response.output_text.delta", "delta": text} if text:
                if not self._is_commentary:
                    earlier, self._reasoning = read_assistant(self._reasoning), []
                    on_text(Choice.from_message(earlier)._replace(text=string(text)))
