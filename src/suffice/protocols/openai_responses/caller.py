"""OpenAI's Responses as the proxy serves them: one response, or the events of a stream."""

import time
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from suffice._messages import Choice, parts_of
from suffice.protocols.base import Document, string
from suffice.protocols.caller import Answer, CallerCodec, Problem, named_event, new_id
from suffice.protocols.carrying import packed
from suffice.protocols.neutral import PLACES, REASONING, present
from suffice.protocols.openai_responses.items import read_items, write_assistant
from suffice.protocols.openai_responses.params import PROTOCOL, read_native, read_params
from suffice.protocols.openai_usage import RESPONSES_USAGE

_ECHOED: Document = {
    **dict.fromkeys(("model", "instructions", "max_output_tokens", "temperature", "top_p")),
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": {"effort": None, "summary": None},
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "truncation": "disabled",
}
"""The request's fields that a response repeats, with their defaults."""
_ID_PREFIXES = {
    "message": "msg_",
    "reasoning": "rs_",
    "function_call": "fc_",
    "custom_tool_call": "ctc_",
}
_WRITTEN = {
    "output_text": ("output_text", "text"),
    "refusal": ("refusal", "refusal"),
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
}
"""For each part or item that is sent as deltas, its events' name and the field that they fill."""


class ResponsesCaller(CallerCodec):
    path = "/v1/responses"
    count_path = "/v1/responses/input_tokens"

    def __init__(self, body: Document) -> None:
        super().__init__(body)
        self._id, self._message_id = new_id("resp_"), new_id("msg_")
        self._created = int(time.time())
        self._numbers = count()
        self._items_sent: list[Document] = []

    def request(self) -> Document:
        params, given = read_params(self._body), self._body["input"]
        messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        if instructions := self._body.get("instructions"):
            messages = [{"role": "system", "content": string(instructions)}, *messages]
        return {**params, "messages": list(read_items(messages))}

    def native(self) -> Mapping[str, Document]:
        fields = read_native(self._body)
        return {PROTOCOL: fields} if fields else {}

    def count(self, tokens: int) -> Document:
        return {"object": "response.input_tokens", "input_tokens": tokens}

    def document(self, answer: Answer) -> Document:
        return self._finished(answer, self._items(answer.choice))

    def _piece(self, piece: Choice) -> bytes:
        events, empty = b"", _text_part("")
        if not self._text_sent:
            events = self._begin() + self._whole((piece.opaque or {}).get(REASONING, ()))
            events += self._add(self._message(empty, "in_progress"))
        return events + self._delta(self._message(empty, "in_progress"), _text_part(piece.text))

    def _end(self, answer: Answer) -> bytes:
        items = self._items(answer.choice)
        if self._text_sent:
            said = next((item for item in items if item["type"] == "message"), {})
            text = self._message(_text_part(self._text_sent), _status(answer.choice))
            # OpenAI encrypts an item anew for its last event, so they are compared by id.
            sent = {self._message_id, *(item.get("id") for item in self._items_sent)}
            events = self._done(said | text)
            events += self._whole(item for item in items if item["id"] not in sent)
        else:
            events = self._begin() + self._whole(items)
        response = self._finished(answer, self._items_sent)
        return events + self._event(f"response.{response['status']}", response=response)

    def failure(self, problem: Problem) -> bytes:
        # The SDKs raise for an event that holds `error`, and other clients read the flat fields.
        flat = {"code": problem.code, "message": problem.message, "param": problem.param}
        return self._event("error", **flat, **self.error(problem))

    def _response(self, status: str) -> Document:
        echoed = {name: self._body.get(name) for name in _ECHOED}
        head = {"id": self._id, "object": "response", "created_at": self._created, "status": status}
        unended: Document = {"output": [], "error": None, "incomplete_details": None, "usage": None}
        return {**head, **_ECHOED, **present(echoed), "store": False, **unended}

    def _finished(self, answer: Answer, items: list[Document]) -> Document:
        response = self._response(status := _status(answer.choice))
        if status == "incomplete":
            reason = "max_output_tokens" if answer.choice.finish == "length" else "content_filter"
            response["incomplete_details"] = {"reason": reason}
        return {
            **response,
            "output": items,
            "usage": RESPONSES_USAGE.write(answer.tokens),
            **answer.extra,
        }

    def _items(self, choice: Choice) -> list[Document]:
        if choice.finish == "refused":
            refusal = {"type": "refusal", "refusal": choice.text}
            return [self._message(refusal, "completed")] if choice.text else []
        native = (REASONING, PLACES) if REASONING in (choice.opaque or ()) else ()
        choice, token = packed(choice, (*native, "phase"))
        items = write_assistant(choice.to_message())
        if token:
            items.append({"type": "reasoning", "summary": [], "encrypted_content": token})
        return [self._named(item, _status(choice)) for item in items]

    def _named(self, item: Document, status: str) -> Document:
        kind = item["type"]
        name = self._message_id if kind == "message" else new_id(_ID_PREFIXES[kind])
        return {"id": name, **item, **({} if kind == "reasoning" else {"status": status})}

    def _message(self, part: Document, status: str) -> Document:
        return self._named({"type": "message", "role": "assistant", "content": [part]}, status)

    def _begin(self) -> bytes:
        kinds, response = ("created", "in_progress"), self._response("in_progress")
        return b"".join(self._event(f"response.{kind}", response=response) for kind in kinds)

    def _whole(self, items: Iterable[Document]) -> bytes:
        return b"".join(
            self._add(item) + self._delta(item, _writing(item)) + self._done(item) for item in items
        )

    def _add(self, item: Document) -> bytes:
        """Clients build an item from its deltas, so each starts empty."""
        index, writing = len(self._items_sent), _writing(item)
        if writing["type"] not in _WRITTEN:
            return self._event("response.output_item.added", output_index=index, item=item)
        empty = {**writing, _WRITTEN[writing["type"]][1]: ""}
        begun = {**(empty if writing is item else {**item, "content": []}), "status": "in_progress"}
        events = self._event("response.output_item.added", output_index=index, item=begun)
        if writing is not item:
            events += self._within(item, "response.content_part.added", part=empty)
        return events

    def _delta(self, item: Document, writing: Document) -> bytes:
        if writing["type"] not in _WRITTEN:
            return b""
        name, field = _WRITTEN[writing["type"]]
        return self._within(item, f"response.{name}.delta", delta=writing[field])

    def _done(self, item: Document) -> bytes:
        events, index, writing = b"", len(self._items_sent), _writing(item)
        if writing["type"] in _WRITTEN:
            name, field = _WRITTEN[writing["type"]]
            events = self._within(item, f"response.{name}.done", **{field: writing[field]})
        if writing is not item:
            events += self._within(item, "response.content_part.done", part=writing)
        self._items_sent.append(item)
        return events + self._event("response.output_item.done", output_index=index, item=item)

    def _within(self, item: Document, kind: str, **fields: Any) -> bytes:
        if item["type"] == "message":
            fields |= {"content_index": 0} | ({"logprobs": []} if "output_text" in kind else {})
        return self._event(kind, item_id=item["id"], output_index=len(self._items_sent), **fields)

    def _event(self, kind: str, **fields: Any) -> bytes:
        return named_event(kind, sequence_number=next(self._numbers), **fields)


def _writing(item: Document) -> Document:
    """What holds an item's text: a message's one part, or else the item itself."""
    return dict(parts_of(item)[0]) if item["type"] == "message" else item


def _text_part(text: str) -> Document:
    return {"type": "output_text", "text": text, "annotations": []}


def _status(choice: Choice) -> str:
    # A model's refusal ends normally, and a filter leaves no words.
    is_filtered = choice.finish == "refused" and not choice.text
    return "incomplete" if is_filtered or choice.finish == "length" else "completed"
