"""OpenAI and servers compatible with it: which protocol and headers to use."""

import os
from dataclasses import replace

from suffice.backends.base import Traits
from suffice.backends.http import HTTPBackend
from suffice.backends.services import Service
from suffice.protocols.endpoint import checked_token
from suffice.protocols.openai_chat.codec import ChatCodec, is_azure, is_openai
from suffice.protocols.openai_responses.codec import ResponsesCodec

OPENAI = Service("https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL")
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAIBackend(HTTPBackend):
    """It speaks Chat Completions, and Responses for what that can't serve."""

    only_responses = False

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        stream: bool = False,
        service: Service = OPENAI,
    ) -> None:
        access = service.access(name, base_url, api_key, ChatCodec.path, ResponsesCodec.path)
        headers = {"Authorization": f"Bearer {access.key}"} if access.key else {}
        if service == OPENAI and access.is_trusted:
            for header, variable in _ACCOUNT_HEADERS.items():
                if value := checked_token(os.environ.get(variable), variable):
                    headers[header] = value
        official = is_openai(access.url) or is_azure(access.url)
        chat = ChatCodec(access.endpoint, official=official, stream=stream, quirks=service.quirks)
        codec, traits = openai_protocol(chat, only_responses=self.only_responses)
        traits = replace(traits, choices=traits.choices and service.choices)
        needs_key = official or (access.is_own and bool(service.key_variable))
        super().__init__(codec, access.url, headers, traits, lacks_key=needs_key and not access.key)


class ResponsesBackend(OpenAIBackend):
    only_responses = True


def openai_protocol(
    chat: ChatCodec, *, only_responses: bool
) -> tuple[ChatCodec | ResponsesCodec, Traits]:
    endpoint = chat.endpoint
    traits = Traits(
        endpoint.model,
        endpoint.account,
        "openai",
        endpoint.url,
        counts_cap=chat.official,
        enforces_schemas=chat.official,
    )
    if only_responses:
        return chat.responses, replace(traits, choices=False, sampling=("temperature",))
    return chat, traits
