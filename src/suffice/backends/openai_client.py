"""A user's own `openai.AsyncOpenAI` or `AsyncAzureOpenAI` as the transport."""

from contextlib import aclosing
from typing import Any

import orjson
from yarl import URL

from suffice._messages import Reply, Request
from suffice.backends.base import BaseBackend
from suffice.backends.exchange import Exchange, linger
from suffice.backends.openai import chat_traits
from suffice.errors import BackendError, BadKey, InputError, needs_extra
from suffice.protocols.endpoint import Endpoint, checked_token
from suffice.protocols.openai_chat.codec import ChatCodec, is_azure, is_openai

with needs_extra("openai"):
    import httpx2
    import openai
    from openai.lib.azure import API_KEY_SENTINEL

# By name, since a client may be built on httpx or on httpx2.
_NEVER_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol"}
_OPTIONS: openai.RequestOptions = {
    "max_retries": 0,
    "follow_redirects": False,
    "security": {"bearer_auth": True},  # As the SDK's own chat call: never the admin key.
}


class OpenAIClientBackend(BaseBackend):
    """The client keeps its credentials, headers and timeouts, and is its owner's to close."""

    def __init__(self, name: str, client: openai.AsyncOpenAI, *, stream: bool = False) -> None:
        if not isinstance(client, openai.AsyncOpenAI):
            raise InputError(
                "client must be an openai.AsyncOpenAI or openai.AsyncAzureOpenAI, "
                f"not {type(client).__name__}."
            )
        # The query is here only so that its secrets are kept out of messages.
        query = {field: str(value) for field, value in client.default_query.items()}
        url = URL(str(client.base_url)).extend_query(query)
        # Azure's client holds a placeholder when it signs with tokens.
        given = None if client.api_key == API_KEY_SENTINEL else client.api_key
        key = checked_token(given, "The client's api_key")
        self._client = client
        self._endpoint = Endpoint(name, url, key, "Check the client's credentials.")
        official = is_openai(url) or is_azure(url) or isinstance(client, openai.AsyncAzureOpenAI)
        self._codec = ChatCodec(self._endpoint, official=official, stream=stream)
        self.traits = chat_traits(self._codec)

    def __repr__(self) -> str:
        return f"OpenAIClientBackend({self._endpoint.model!r}, base_url={self.traits.url!r})"

    async def complete(self, request: Request) -> Reply:
        if self._client.is_closed():
            raise InputError("The OpenAI client is closed. Keep it open while its model is in use.")
        exchange = Exchange(self._codec, request)
        error: BackendError | None = None
        try:
            response = await self._client.post(
                self._codec.path,
                body=orjson.loads(exchange.content),  # Azure's client reads the model from it.
                cast_to=httpx2.Response,
                options=_OPTIONS,
                stream=True,
            )
        except openai.APIStatusError as refusal:
            exchange.begin(refusal.status_code, refusal.response.headers)
            exchange.feed(refusal.response.content)
        except openai.APIConnectionError as failure:
            cause = failure.__cause__ or failure
            never_sent = type(cause).__name__ in _NEVER_SENT
            error = (self._endpoint.unreachable if never_sent else self._endpoint.dropped)(cause)
        except openai.OpenAIError as failure:
            error = BadKey(f"The client can't sign its request: {self._endpoint.quote(failure)}")
        else:
            error = await self._read(response, exchange)
        return exchange.reply(error)

    async def _read(self, response: httpx2.Response, exchange: Exchange) -> BackendError | None:
        exchange.begin(response.status_code, response.headers)
        chunks: Any = response.aiter_bytes()
        try:
            async with aclosing(response), aclosing(chunks):
                async for chunk in chunks:
                    if not exchange.feed(chunk):
                        await linger(anext(chunks, None))
                        break
        except Exception as cause:  # httpx, httpx2, anyio and ssl each raise their own.
            return self._endpoint.dropped(cause)
        return None
