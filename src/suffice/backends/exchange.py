"""One call: the bytes to send, then the response's bytes in, and a reply or an error out."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from dataclasses import replace

import orjson

from suffice._messages import Reply, Request
from suffice.backends.base import BaseBackend, Traits
from suffice.errors import BackendError, InputError
from suffice.protocols.base import (
    MAX_CHOICE_BYTES,
    Codec,
    Garbled,
    Reported,
    TooLarge,
    oversized_reply,
)
from suffice.protocols.failures import Failure
from suffice.protocols.sse import EventReader

_MAX_ERROR_BYTES = 64_000
_LINGER_SECONDS = 0.05


async def linger(read: Awaitable[object]) -> None:
    """Let a response end just after [DONE], so that its connection can be used again."""
    with suppress(Exception):
        async with asyncio.timeout(_LINGER_SECONDS):
            await read


class Exchange:
    """Post `content` to `path`; call `begin`, then `feed` while it returns true, then `reply`."""

    def __init__(self, codec: Codec, request: Request) -> None:
        if request.on_text and codec.endpoint.hides_in_replies:
            request = replace(request, on_text=None)
        self._codec = codec = codec.serving(request)
        self._request, self._sent, self.path = request, codec.encode(request), codec.path
        try:
            self.content = orjson.dumps(self._sent, default=dict, option=orjson.OPT_NON_STR_KEYS)
        except TypeError as error:
            raise InputError(
                f"The messages and parameters must be valid Unicode and plain JSON: {error}."
            ) from None
        self.is_streamed = "stream" in self._sent
        self._status = 200
        self._headers: Mapping[str, str] = {}
        self._body = bytearray()
        self._limit = MAX_CHOICE_BYTES * request.n
        self._stream: EventReader | None = None
        self._fault: Exception | None = None

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        """`headers` must ignore case, or be in lower case."""
        self._status, self._headers = status, headers
        media = headers.get("content-type", "")
        if status >= 300:
            self._limit = _MAX_ERROR_BYTES
        elif "event-stream" in media or (self.is_streamed and "json" not in media):
            self._stream = EventReader(self._codec.collector(self._request), self._limit)

    def feed(self, data: bytes) -> bool:
        """Take more of the body, and say whether to go on reading."""
        if self._stream is not None:
            try:
                return self._stream.feed(data)
            except (Garbled, Reported, TooLarge) as fault:
                self._fault = fault
                return False
        self._body += data
        if len(self._body) > self._limit:
            self._fault = TooLarge()
        return self._fault is None

    def reply(self, broken: BackendError | None = None) -> Reply:
        """`broken` is the transport's failure, if it had one. An error status outranks it."""
        if self._status >= 300:
            return self._reply_despite(self._failure())
        if broken:
            raise broken
        endpoint = self._codec.endpoint
        fault: Failure | BackendError
        try:
            document = self._document()
            return endpoint.received(self._codec.decode(document, self._request, self._headers))
        except TooLarge:
            return oversized_reply(self._request)
        except Reported as reported:
            fault = Failure(self._status, self._headers, reported.body)
        except Garbled as garbled:
            fault = endpoint.dropped(garbled)
        # Outside the handlers, so that no raw body travels with an error as its context.
        if isinstance(fault, Failure):
            return self._reply_despite(fault)
        raise fault

    def _document(self) -> object:
        if self._fault is not None:
            raise self._fault
        if self._stream is not None:
            return self._stream.end()
        try:
            return orjson.loads(self._body)
        except orjson.JSONDecodeError:
            raise Garbled("the body is not JSON") from None

    def _failure(self) -> Failure:
        try:
            body = orjson.loads(self._body)
        except orjson.JSONDecodeError:
            body = self._body.decode(errors="replace")
        return Failure(self._status, self._headers, body)

    def _reply_despite(self, failure: Failure) -> Reply:
        """Raises, unless the failure only tells of one prompt's fate."""
        if reply := failure.reply(self._request):
            return reply
        raise self._codec.error(failure, self._request, self._sent)


class CodecBackend(BaseBackend):
    """A codec over some transport."""

    def __init__(self, codec: Codec, traits: Traits) -> None:
        self._codec, self.traits = codec, traits

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.traits.name!r}, base_url={self.traits.url!r})"

    async def complete(self, request: Request) -> Reply:
        return await self._send(Exchange(self._codec, request))

    async def count_tokens(self, request: Request) -> int | None:
        if (counter := self._codec.counter()) is None:
            return None
        tokens = (await self._send(Exchange(counter, request))).tokens
        return tokens.prompt if tokens else None

    @abstractmethod
    async def _send(self, exchange: Exchange) -> Reply: ...
