"""A client from OpenAI's or Anthropic's SDK as the transport. The two are built alike."""

from collections.abc import Mapping
from contextlib import aclosing
from typing import Any, ClassVar

import httpx2
import orjson
from yarl import URL

from suffice._messages import Reply
from suffice.backends.base import Traits
from suffice.backends.exchange import CodecBackend, Exchange, linger
from suffice.errors import BackendError, BadKey, InputError
from suffice.protocols.base import Codec
from suffice.protocols.endpoint import Endpoint, checked_token

# By name, since a client may be built on httpx or on httpx2.
_NEVER_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol"}


def client_endpoint(
    model: str, base_url: object, query: Mapping[str, object], key: str | None
) -> tuple[URL, Endpoint]:
    # The query is here only so that its secrets are kept out of messages.
    url = URL(str(base_url)).extend_query({field: str(value) for field, value in query.items()})
    key = checked_token(key, "The client's api_key")
    return url, Endpoint(model, url, key, "Check the client's credentials.")


class SDKBackend(CodecBackend):
    """The client keeps its credentials, headers and timeouts, and is its owner's to close."""

    sdk: ClassVar[Any]
    """The SDK's module, for its errors."""
    options: ClassVar[Mapping[str, object]] = {"max_retries": 0, "follow_redirects": False}

    def __init__(self, client: Any, codec: Codec, traits: Traits) -> None:
        super().__init__(codec, traits)
        self._client = client

    async def _send(self, exchange: Exchange) -> Reply:
        if self._client.is_closed():
            raise InputError("The client is closed. Keep it open while its model is in use.")
        endpoint = self._codec.endpoint
        error: BackendError | None = None
        try:
            response = await self._client.post(
                exchange.path,
                body=orjson.loads(exchange.content),  # A cloud's client reads the model from it.
                cast_to=httpx2.Response,
                options=dict(self.options),
                stream=True,
            )
        except self.sdk.APIStatusError as refusal:
            exchange.begin(refusal.status_code, refusal.response.headers)
            exchange.feed(refusal.response.content)
        except self.sdk.APIConnectionError as failure:
            cause = failure.__cause__ or failure
            never_sent = type(cause).__name__ in _NEVER_SENT
            error = (endpoint.unreachable if never_sent else endpoint.dropped)(cause)
        except Exception as failure:  # Each source of credentials raises its own.
            error = BadKey(f"The client can't sign its request: {endpoint.quote(failure)}")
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
            return self._codec.endpoint.dropped(cause)
        return None
