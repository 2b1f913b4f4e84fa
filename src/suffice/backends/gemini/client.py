"""google-genai's client, sending over our own sessions.

Left to its own transport, the SDK resends after a dropped connection, follows redirects with the
key, and reads a body of any size.
"""

from collections.abc import AsyncIterator
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import aiohttp
import google.genai
import httpx2
from google.genai import errors, types

from suffice._messages import Reply, Request
from suffice.backends.sessions import NETWORK_ERRORS, Sessions
from suffice.errors import BackendError, InputError
from suffice.protocols.base import MAX_CHOICE_BYTES, Garbled, TooLarge, oversized_reply
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.failures import Failure
from suffice.protocols.gemini.reply import Gathered
from suffice.protocols.gemini.request import build_call

_STREAM_OVERHEAD = 4
"""Gemini's events hold many tokens each."""


@dataclass(slots=True)
class _Call(httpx2.AsyncByteStream):
    """One request's connection, and its response's body."""

    session: aiohttp.ClientSession
    bytes_left: int
    response: aiohttp.ClientResponse | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        assert self.response is not None
        async for chunk in self.response.content.iter_any():
            self.bytes_left -= len(chunk)
            if self.bytes_left < 0:
                raise TooLarge
            yield chunk


_call: ContextVar[_Call] = ContextVar("call")


class _Transport(httpx2.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        call = _call.get()
        headers = {k: v for k, v in request.headers.items() if k != "accept-encoding"}
        call.response = await call.session.post(
            str(request.url), data=request.content, headers=headers, allow_redirects=False
        )
        return httpx2.Response(call.response.status, stream=call)


class Client:
    def __init__(self, endpoint: Endpoint, key: str, sessions: Sessions, stream: bool) -> None:
        self._endpoint = endpoint
        self._sessions = sessions
        self._stream = stream
        root, _, version = endpoint.url.rpartition("/")
        if version not in ("v1", "v1alpha", "v1beta"):
            root, version = endpoint.url, "v1beta"  # The SDK's default, v1, lacks some models.
        options = types.HttpOptions(
            base_url=root,
            api_version=version,
            httpx_async_client=httpx2.AsyncClient(transport=_Transport(), trust_env=False),
        )
        self._sdk = google.genai.Client(vertexai=False, api_key=key, http_options=options)

    async def complete(self, request: Request) -> Reply:
        if request.on_text and self._endpoint.hides_in_replies:
            request = replace(request, on_text=None)
        is_streamed = self._stream or request.on_text
        limit = MAX_CHOICE_BYTES * request.n * (_STREAM_OVERHEAD if is_streamed else 1)
        arguments = build_call(request)
        call = _Call(self._sessions.acquire(), limit)
        token = _call.set(call)
        try:
            gathered = await generate(
                self._sdk, self._endpoint.model, arguments, request, self._stream
            )
            assert call.response is not None
            return self._endpoint.received(gathered.reply(call.response.headers))
        except Exception as cause:  # What the SDK raises on a malformed body is open-ended.
            if isinstance(cause, TooLarge) and call.response and call.response.status == 200:
                return oversized_reply(request)
            error = self._classify(cause, call.response, request)
        finally:
            _call.reset(token)
            if call.response:
                call.response.release()  # Before the body's end, this closes the connection.
            await self._sessions.release()
        raise error  # Outside the handler, since the cause may hold the key.

    def _classify(
        self, cause: Exception, response: aiohttp.ClientResponse | None, request: Request
    ) -> BackendError | InputError:
        reported = isinstance(cause, errors.APIError)
        if response and (reported or response.status >= 300):
            body = cause.details if isinstance(cause, errors.APIError) else "an unreadable error"
            return Failure(response.status, response.headers, body).error(self._endpoint, request)
        if isinstance(cause, NETWORK_ERRORS):
            return self._sessions.error(cause)
        if isinstance(cause, BackendError):
            return cause
        if response is None:
            return InputError(f"Gemini can't take this request: {self._endpoint.quote(cause)}")
        if not isinstance(cause, Garbled):
            cause = Garbled("the body is not a Gemini response")
        return self._endpoint.dropped(cause)


async def generate(
    sdk: google.genai.Client, model: str, arguments: dict[str, Any], request: Request, stream: bool
) -> Gathered:
    gathered = Gathered(request)
    if stream or request.on_text:
        events: Any = await sdk.aio.models.generate_content_stream(model=model, **arguments)
        async with aclosing(events):
            async for event in events:
                gathered.add(event)
    else:
        gathered.add(await sdk.aio.models.generate_content(model=model, **arguments))
    return gathered
