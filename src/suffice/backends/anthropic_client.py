"""A user's own client from Anthropic's SDK as the transport, as for Bedrock or Vertex AI."""

from typing import Any, ClassVar

from suffice._messages import Request
from suffice.backends.anthropic import traits_at
from suffice.errors import InputError, needs_extra
from suffice.protocols.anthropic.codec import MessagesCodec

with needs_extra("anthropic"):
    import anthropic

    from suffice.backends.sdk import SDKBackend, client_endpoint

_CLIENTS = (
    anthropic.AsyncAnthropic,
    anthropic.AsyncAnthropicBedrock,
    anthropic.AsyncAnthropicBedrockMantle,
    anthropic.AsyncAnthropicVertex,
)


class AnthropicClientBackend(SDKBackend):
    sdk: ClassVar[Any] = anthropic

    def __init__(self, name: str, client: object, *, stream: bool = False) -> None:
        if not isinstance(client, _CLIENTS):
            raise InputError(
                "client must be an async client of Anthropic's SDK, such as AsyncAnthropicBedrock, "
                f"not {type(client).__name__}."
            )
        is_vertex = isinstance(client, anthropic.AsyncAnthropicVertex)
        key = client.access_token if is_vertex else client.api_key  # type: ignore[union-attr]
        _, endpoint = client_endpoint(name, client.base_url, client.default_query, key)
        # Bedrock's older API streams in a framing of its own, and counts by another route.
        self._is_limited = isinstance(client, anthropic.AsyncAnthropicBedrock)
        codec = MessagesCodec(endpoint, stream=stream, may_stream=not self._is_limited)
        super().__init__(client, codec, traits_at(endpoint))

    async def count_tokens(self, request: Request) -> int | None:
        return None if self._is_limited else await super().count_tokens(request)
