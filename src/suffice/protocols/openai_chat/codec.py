"""A chat completion request as a server wants it, and the server's quirks as they are learnt."""

from collections.abc import Mapping
from typing import Any

from yarl import URL

from suffice._messages import Caching, Reply, Request, parts_of
from suffice.errors import BackendError, BackendUnavailable
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.failures import Failure
from suffice.protocols.headers import read_limits
from suffice.protocols.openai_chat.reply import read_reply
from suffice.protocols.openai_chat.stream import Chunks

_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_CACHE_FIELDS = "prompt_cache_key", "prompt_cache_options", "prompt_cache_breakpoint"


def is_openai(url: URL) -> bool:
    return url.scheme == "https" and f".{url.host}".endswith(".api.openai.com")


def is_azure(url: URL) -> bool:
    return (url.host or "").endswith(_AZURE_HOSTS)


class ChatCodec:
    path = "/chat/completions"

    def __init__(self, endpoint: Endpoint, *, official: bool, stream: bool) -> None:
        """`official` is true for OpenAI's own service, there or at Azure."""
        self.endpoint = endpoint
        self.official = official
        self.stream = stream
        # Ollama drops the newer name silently, and OpenAI's reasoning models refuse the older.
        names = ("max_tokens", "max_completion_tokens")
        self._first_cap_name, self._second_cap_name = reversed(names) if official else names
        self._cap_name = self._first_cap_name
        self._asks_usage = True
        self._takes_cache_fields = True

    def encode(self, request: Request) -> Mapping[str, Any]:
        body: dict[str, Any] = {"model": self.endpoint.model, "messages": request.messages}
        if request.params:
            body.update(_without_nulls(request.params))
        if request.max_tokens is not None:
            body[self._cap_name] = request.max_tokens
        if request.n > 1:
            body["n"] = request.n
        if request.caching and self._takes_cache_fields:
            # Other servers have no use for a key, and some refuse a field that they don't know.
            caching = request.caching if self.official else request.caching._replace(key=None)
            body |= _cache_fields(caching, body)
        if self.stream:
            body["stream"] = True
            if self._asks_usage:
                body["stream_options"] = {"include_usage": True}
        return body

    def collector(self, request: Request) -> Chunks:
        return Chunks(request.n)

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
        elif (
            request.caching and self._takes_cache_fields and any(map(failure.names, _CACHE_FIELDS))
        ):
            self._takes_cache_fields = False
        elif "stream" not in sent and failure.wants_stream:
            self.stream = True
        else:
            return failure.error(self.endpoint, request)
        return BackendUnavailable(
            f"{self.endpoint.url} refused a field that the next request will mend: "
            f"{self.endpoint.quote(failure.message)}",
            retry_after=0,
        )


def _without_nulls(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}


def _cache_fields(caching: Caching, body: Mapping[str, Any]) -> dict[str, Any]:
    """OpenAI's own. A user who has set any of them keeps control of that one."""
    fields: dict[str, Any] = {}
    if caching.key and "prompt_cache_key" not in body:
        fields["prompt_cache_key"] = caching.key
    messages = list(body["messages"])
    is_marked = any("prompt_cache_breakpoint" in part for m in messages for part in parts_of(m))
    if caching.reread is not None and not (is_marked or "prompt_cache_options" in body):
        # In this mode only what ends at a breakpoint is written, and so surcharged.
        fields["prompt_cache_options"] = {"mode": "explicit"}
        if caching.reread and (parts := parts_of(last := messages[caching.reread - 1])):
            marked = {**parts[-1], "prompt_cache_breakpoint": {"mode": "explicit"}}
            messages[caching.reread - 1] = {**last, "content": [*parts[:-1], marked]}
            fields["messages"] = messages
    return fields
