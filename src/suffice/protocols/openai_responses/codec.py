"""A request as OpenAI's Responses API wants it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from suffice._messages import Reply, Request
from suffice.errors import BackendError
from suffice.protocols.base import Codec, translating
from suffice.protocols.counting import Counter
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.failures import Failure
from suffice.protocols.headers import read_limits
from suffice.protocols.neutral import settings
from suffice.protocols.openai_responses.items import write_items
from suffice.protocols.openai_responses.params import PROTOCOL, write_params
from suffice.protocols.openai_responses.reply import Events, read_reply
from suffice.protocols.prompt_cache import CacheFields


class ResponsesCodec(Codec):
    path = "/responses"

    def __init__(self, endpoint: Endpoint, *, official: bool, stream: bool) -> None:
        self.endpoint, self._official, self._stream = endpoint, official, stream
        self._cache = CacheFields(official=official)

    def counter(self) -> Codec:
        return Counter(self, "/input_tokens", "input", "reasoning", "text")

    def encode(self, request: Request) -> Mapping[str, Any]:
        with translating("The Responses API"):
            neutral = {**settings(request.params, PROTOCOL), "messages": request.messages}
            if request.caching:
                neutral |= self._cache.fields(request.caching, neutral)
            items = list(write_items(neutral.pop("messages")))
            body = {**write_params(neutral), "model": self.endpoint.model, "input": items}
        if request.max_tokens is not None:
            body["max_output_tokens"] = request.max_tokens
        if self._stream or request.on_text:
            body["stream"] = True
        return body

    def collector(self, request: Request) -> Events:
        return Events(request.on_text)

    def decode(self, document: Any, request: Request, headers: Mapping[str, str]) -> Reply:
        limits = read_limits(headers, per_minute=self._official)
        return read_reply(document, request.max_tokens, limits)

    def error(self, failure: Failure, request: Request, sent: Mapping[str, Any]) -> BackendError:
        if self._cache.learn(failure, request):
            return self.mended(failure)
        return failure.error(self.endpoint, replace(request, n=1))
