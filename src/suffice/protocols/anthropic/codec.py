"""A request as Anthropic's Messages API wants it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from suffice._messages import Reply, Request
from suffice.errors import BackendError, CapNotAllowed, CapTooLarge
from suffice.protocols.anthropic.blocks import write_conversation
from suffice.protocols.anthropic.marks import marked
from suffice.protocols.anthropic.params import write_params
from suffice.protocols.anthropic.reply import Events, read_reply
from suffice.protocols.base import Codec, Document, translating
from suffice.protocols.counting import Counter
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.failures import Failure

_USUAL_CAP = 32_000
"""The protocol requires a cap. Every current model takes this one, and it uses no quota."""
_LARGEST_UNSTREAMED = 21_333
"""A longer reply may take over ten minutes, and Anthropic then wants a stream."""
_LEAST_THINKING = 1024
_ASK_FOR_JSON = {"type": "text", "text": "Reply with one JSON object, and nothing else."}


class MessagesCodec(Codec):
    path = "/v1/messages"

    def __init__(self, endpoint: Endpoint, *, stream: bool, may_stream: bool = True) -> None:
        self.endpoint, self._stream, self._may_stream = endpoint, stream, may_stream

    def counter(self) -> Codec:
        return Counter(self, "/count_tokens", "system", "messages", "thinking", "output_config")

    def encode(self, request: Request) -> Mapping[str, Any]:
        with translating("Anthropic"):
            body, messages = write_params(request.params), request.messages
            if request.caching:
                messages = marked(messages, request.caching, body)
            body |= {"model": self.endpoint.model, **write_conversation(messages)}
            form = request.params.get("response_format") or {"type": "text"}
            if form["type"] != "text" and "format" not in body.get("output_config", ()):
                # Anthropic has JSON by a schema only.
                body["system"] = [*body.get("system", ()), _ASK_FOR_JSON]
            _set_cap(body, request.max_tokens)
        is_long = body["max_tokens"] > _LARGEST_UNSTREAMED
        if self._may_stream and (self._stream or request.on_text or is_long):
            body["stream"] = True
        return body

    def collector(self, request: Request) -> Events:
        return Events(request.on_text)

    def decode(self, document: Any, request: Request, headers: Mapping[str, str]) -> Reply:
        return read_reply(document, headers)

    def error(self, failure: Failure, request: Request, sent: Mapping[str, Any]) -> BackendError:
        cap = sent["max_tokens"]
        error = failure.error(self.endpoint, replace(request, max_tokens=cap, n=1))
        if not isinstance(error, CapTooLarge):
            return error
        # The runtime would mend that by sending no cap, which this protocol doesn't allow.
        lower = CapNotAllowed(str(error), error.limit if 0 < (error.limit or 0) < cap else cap // 2)
        lower.complaint = error.complaint
        return lower


def _set_cap(body: Document, cap: int | None) -> None:
    """A thinking budget must be below the cap, and the cap is what keeps a bill in bounds."""
    thinking = body.get("thinking", {}).get("budget_tokens", 0)
    body["max_tokens"] = cap = cap or _USUAL_CAP + thinking
    if thinking >= cap > _LEAST_THINKING:
        body["thinking"] = {**body["thinking"], "budget_tokens": max(cap // 2, _LEAST_THINKING)}
    elif thinking >= cap:
        del body["thinking"]
