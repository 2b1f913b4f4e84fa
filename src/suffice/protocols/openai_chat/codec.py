"""A chat completion request as a server wants it, and the server's quirks as they are learnt."""

from collections.abc import Mapping
from typing import Any

from yarl import URL

from suffice._messages import NATIVE, Reply, Request
from suffice.errors import BackendError
from suffice.protocols.base import Codec
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.failures import Failure
from suffice.protocols.headers import read_limits
from suffice.protocols.openai_chat.quirks import NO_QUIRKS, OPENAI_QUIRKS, Quirks
from suffice.protocols.openai_chat.reply import read_reply
from suffice.protocols.openai_chat.stream import Chunks
from suffice.protocols.openai_responses.choosing import ChatLimits
from suffice.protocols.openai_responses.codec import ResponsesCodec
from suffice.protocols.prompt_cache import CacheFields

_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")


def is_openai(url: URL) -> bool:
    return url.scheme == "https" and f".{url.host}".endswith(".api.openai.com")


def is_azure(url: URL) -> bool:
    return (url.host or "").endswith(_AZURE_HOSTS)


class ChatCodec(Codec):
    path = "/chat/completions"

    def __init__(
        self, endpoint: Endpoint, *, official: bool, stream: bool, quirks: Quirks = NO_QUIRKS
    ) -> None:
        """`official` is true for OpenAI's own service, there or at Azure."""
        self.endpoint = endpoint
        self.official = official
        self._stream = stream
        self._quirks = OPENAI_QUIRKS if official else quirks
        # Ollama drops the newer name silently, and OpenAI's reasoning models refuse the older.
        names = ("max_tokens", "max_completion_tokens")
        self._first_cap_name, self._second_cap_name = reversed(names) if official else names
        self._cap_name = self._first_cap_name
        self._asks_usage = True
        self._cache = CacheFields(official=official)
        self._limits = ChatLimits(endpoint.model, official=official)
        self.responses = ResponsesCodec(endpoint, official=official, stream=stream)

    def serving(self, request: Request) -> Codec:
        return self.responses if self._limits.exclude(request) else self

    def counter(self) -> Codec | None:
        return self.responses.counter() if self.official else None

    def encode(self, request: Request) -> Mapping[str, Any]:
        body: dict[str, Any] = {"model": self.endpoint.model, "messages": request.messages}
        if params := request.params:
            body |= {name: v for name, v in params.items() if v is not None and name != NATIVE}
        if request.max_tokens is not None:
            body[self._cap_name] = request.max_tokens
        if request.n > 1:
            body["n"] = request.n
        if request.caching:
            body |= self._cache.fields(request.caching, body)
        if self._stream or request.on_text:
            body["stream"] = True
            if self._asks_usage:
                body["stream_options"] = {"include_usage": True}
        return body if self._quirks is NO_QUIRKS else self._quirks.fitted(body)

    def collector(self, request: Request) -> Chunks:
        return Chunks(request.n, request.on_text)

    def decode(self, document: object, request: Request, headers: Mapping[str, str]) -> Reply:
        return read_reply(document, request.n, read_limits(headers, per_minute=self.official))

    def error(self, failure: Failure, request: Request, sent: Mapping[str, Any]) -> BackendError:
        """Classify a failure. If it was over a field of our own, mend that from now on."""
        # A server that didn't ask for the newer name might ignore it, and write without a cap.
        knows_other = self.official or failure.names(self._second_cap_name)
        if self._first_cap_name in sent and failure.refuses(self._first_cap_name) and knows_other:
            self._cap_name = self._second_cap_name
        elif "stream_options" in sent and failure.refuses("stream_options"):
            self._asks_usage = False
        elif "stream" not in sent and failure.wants_stream:
            self._stream = True
        elif not (self._cache.learn(failure, request) or self._limits.learn(failure, request)):
            return failure.error(self.endpoint, request)
        return self.mended(failure)
