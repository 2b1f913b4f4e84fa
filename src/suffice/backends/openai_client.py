"""A user's own `openai.AsyncOpenAI` or `AsyncAzureOpenAI` as the transport."""

from typing import Any, ClassVar

from suffice.backends.openai import openai_protocol
from suffice.errors import InputError, needs_extra
from suffice.protocols.openai_chat.codec import ChatCodec, is_azure, is_openai

with needs_extra("openai"):
    import openai
    from openai.lib.azure import API_KEY_SENTINEL

    from suffice.backends.sdk import SDKBackend, client_endpoint


class OpenAIClientBackend(SDKBackend):
    sdk: ClassVar[Any] = openai
    # As the SDK's own chat call: never the admin key.
    options: ClassVar = {**SDKBackend.options, "security": {"bearer_auth": True}}
    only_responses = False

    def __init__(self, name: str, client: openai.AsyncOpenAI, *, stream: bool = False) -> None:
        if not isinstance(client, openai.AsyncOpenAI):
            raise InputError(
                "client must be an openai.AsyncOpenAI or openai.AsyncAzureOpenAI, "
                f"not {type(client).__name__}."
            )
        # Azure's client holds a placeholder when it signs with tokens.
        key = None if client.api_key == API_KEY_SENTINEL else client.api_key
        url, endpoint = client_endpoint(name, client.base_url, client.default_query, key)
        official = is_openai(url) or is_azure(url) or isinstance(client, openai.AsyncAzureOpenAI)
        chat = ChatCodec(endpoint, official=official, stream=stream)
        super().__init__(client, *openai_protocol(chat, only_responses=self.only_responses))


class ResponsesClientBackend(OpenAIClientBackend):
    only_responses = True
