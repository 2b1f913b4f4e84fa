"""Chat completions as the proxy serves them: one completion, or the chunks of a stream."""

import time

import orjson

from suffice._messages import Choice
from suffice.protocols.base import Document
from suffice.protocols.caller import Answer, CallerCodec, Problem, new_id
from suffice.protocols.carrying import packed
from suffice.protocols.openai_usage import CHAT_USAGE


class ChatCaller(CallerCodec):
    path = "/v1/chat/completions"

    def __init__(self, body: Document) -> None:
        super().__init__(body)
        self._head = {"id": new_id("chatcmpl-"), "created": int(time.time())}
        self._head["model"] = body.get("model")

    def request(self) -> Document:
        return self._body

    def document(self, answer: Answer) -> Document:
        message, finish = _message(answer.choice)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish}
        completion = {"object": "chat.completion", "choices": [choice]}
        return {
            **self._head,
            **completion,
            "usage": CHAT_USAGE.write(answer.tokens),
            **answer.extra,
        }

    def _piece(self, piece: Choice) -> bytes:
        role = {} if self._text_sent else {"role": "assistant"}
        return _data(self._chunk({**role, "content": piece.text}))

    def _end(self, answer: Answer) -> bytes:
        message, finish = _message(answer.choice)
        if calls := message.get("tool_calls"):
            message["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
        if self._text_sent:
            del message["role"], message["content"], message["refusal"]
            finish = "content_filter" if answer.choice.finish == "refused" else finish
        events = [self._chunk(message)] if message else []
        events.append({**self._chunk({}, finish), **answer.extra})
        if self._includes_usage:
            events.append({**events[-1], "choices": [], "usage": CHAT_USAGE.write(answer.tokens)})
        return b"".join(map(_data, events)) + _DONE

    def failure(self, problem: Problem) -> bytes:
        return _data(self.error(problem)) + _DONE

    @property
    def _includes_usage(self) -> bool:
        return bool((self._body.get("stream_options") or {}).get("include_usage"))

    def _chunk(self, delta: Document, finish: str | None = None) -> Document:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        usage = {"usage": None} if self._includes_usage else {}
        return {**self._head, "object": "chat.completion.chunk", **usage, "choices": [choice]}


_DONE = b"data: [DONE]\n\n"


def _data(event: Document) -> bytes:
    return b"data: %b\n\n" % orjson.dumps(event, default=dict)


def _message(choice: Choice) -> tuple[Document, str]:
    if choice.finish == "refused":
        # OpenAI's own way: a model's refusal ends normally, and a filter leaves no words.
        message = {"role": "assistant", "content": None, "refusal": choice.text or None}
        return message, "stop" if choice.text else "content_filter"
    return {**packed(choice)[0].to_message(), "refusal": None}, choice.finish
