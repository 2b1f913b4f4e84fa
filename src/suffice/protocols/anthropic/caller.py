"""Anthropic's Messages as the proxy serves them: one message, or the events of a stream."""

from collections.abc import Iterable, Mapping

import orjson

from suffice._messages import Choice, Tokens
from suffice.protocols.anthropic.blocks import read_conversation, write_blocks
from suffice.protocols.anthropic.params import NATIVE_FIELDS, PROTOCOL, read_params
from suffice.protocols.base import Document
from suffice.protocols.caller import Answer, CallerCodec, Problem, named_event, new_id
from suffice.protocols.carrying import packed
from suffice.protocols.neutral import PLACES, THINKING, picked

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "refused": "refusal",
}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


class MessagesCaller(CallerCodec):
    path = "/v1/messages"
    count_path = "/v1/messages/count_tokens"
    keep_alive = named_event("ping")

    def __init__(self, body: Document) -> None:
        super().__init__(body)
        self._id = new_id("msg_")
        self._blocks_sent: list[Document] = []

    def request(self) -> Document:
        return {**read_params(self._body), "messages": list(read_conversation(self._body))}

    def native(self) -> Mapping[str, Document]:
        fields = picked(self._body, *NATIVE_FIELDS)
        return {PROTOCOL: fields} if fields else {}

    def document(self, answer: Answer) -> Document:
        content = {"content": _blocks(answer.choice), **_ending(answer.choice)}
        return {**self._message(answer.tokens), **content, **answer.extra}

    def _piece(self, piece: Choice) -> bytes:
        events = b""
        if not self._text_sent:
            events = named_event("message_start", message=self._message(Tokens(0, 0)))
            events += self._whole((piece.opaque or {}).get(THINKING, ()))
            events += self._start({"type": "text", "text": ""})
        return events + self._delta("text_delta", text=piece.text)

    def _end(self, answer: Answer) -> bytes:
        blocks = _blocks(answer.choice)
        if self._text_sent:
            blocks = [b for b in blocks if b["type"] != "text" and b not in self._blocks_sent]
            events = self._stop({"type": "text"})
        else:
            so_far = answer.tokens._replace(completion=0, reasoning=0)
            events = named_event(
                "message_start", message=self._message(so_far) | dict(answer.extra)
            )
        ending = {"delta": _ending(answer.choice), "usage": _usage(answer.tokens), **answer.extra}
        events += self._whole(blocks) + named_event("message_delta", **ending)
        return events + named_event("message_stop")

    def failure(self, problem: Problem) -> bytes:
        return named_event("error", error=self.error(problem)["error"])

    @staticmethod
    def error(problem: Problem) -> Document:
        otherwise = "api_error" if problem.status >= 500 else "invalid_request_error"
        kind = _ERROR_TYPES.get(problem.status, otherwise)
        return {"type": "error", "error": {"type": kind, "message": problem.message}}

    def _message(self, tokens: Tokens) -> Document:
        head = {
            "id": self._id,
            "type": "message",
            "role": "assistant",
            "model": self._body["model"],
        }
        unended: Document = {"content": [], "stop_reason": None, "stop_sequence": None}
        return {**head, **unended, "usage": _usage(tokens)}

    def _whole(self, blocks: Iterable[Document]) -> bytes:
        """Clients build a block from its deltas, so each starts empty."""
        events = []
        for block in blocks:
            if block["type"] == "text":
                events += [self._start({**block, "text": ""})]
                events += [self._delta("text_delta", text=block["text"])]
            elif block["type"] == "thinking":
                events += [self._start({**block, "thinking": "", "signature": ""})]
                events += [self._delta("thinking_delta", thinking=block["thinking"])]
                events += [self._delta("signature_delta", signature=block.get("signature", ""))]
            elif block["type"] == "tool_use":
                written = orjson.dumps(block["input"]).decode()
                events += [self._start({**block, "input": {}})]
                events += [self._delta("input_json_delta", partial_json=written)]
            else:
                events += [self._start(block)]
            events += [self._stop(block)]
        return b"".join(events)

    def _start(self, block: Document) -> bytes:
        return named_event("content_block_start", index=len(self._blocks_sent), content_block=block)

    def _delta(self, kind: str, **fields: str) -> bytes:
        delta = {"type": kind, **fields}
        return named_event("content_block_delta", index=len(self._blocks_sent), delta=delta)

    def _stop(self, block: Document) -> bytes:
        self._blocks_sent.append(block)
        return named_event("content_block_stop", index=len(self._blocks_sent) - 1)


def _blocks(choice: Choice) -> list[Document]:
    native = (THINKING, PLACES) if THINKING in (choice.opaque or ()) else ()
    choice, token = packed(choice, native)
    # The token goes last, so that a program which reads the first block still finds the text.
    carrier = [{"type": "redacted_thinking", "data": token}] if token else []
    return write_blocks(choice.to_message()) + carrier


def _ending(choice: Choice) -> Document:
    return {"stop_reason": _STOP_REASONS[choice.finish], "stop_sequence": None}


def _usage(tokens: Tokens) -> Document:
    return {
        "input_tokens": tokens.prompt - tokens.cached - tokens.cache_write,
        "cache_read_input_tokens": tokens.cached,
        "cache_creation_input_tokens": tokens.cache_write,
        "output_tokens": tokens.completion,
        "output_tokens_details": {"thinking_tokens": tokens.reasoning},
    }
