"""OpenAI and servers compatible with it: which address, key and headers to use."""

import os

from yarl import URL

from suffice._messages import Reply, Request
from suffice.backends.base import Traits
from suffice.backends.http import HTTPBackend
from suffice.errors import BadKey, InputError
from suffice.protocols.endpoint import Endpoint, checked_token, checked_url
from suffice.protocols.openai_chat.codec import ChatCodec, is_azure, is_openai

_OPENAI_URL = "https://api.openai.com/v1"
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAIBackend(HTTPBackend):
    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        stream: bool = False,
    ) -> None:
        url = _default_url() if base_url is None else _root(base_url, "base_url")
        key, headers = checked_token(api_key, "api_key"), {}
        advice = "Check api_key, and that it may use this model."
        if _environment_is_for(url):
            for header, variable in _ACCOUNT_HEADERS.items():
                if value := checked_token(os.environ.get(variable), variable):
                    headers[header] = value
            if api_key is None:
                key = checked_token(os.environ.get("OPENAI_API_KEY"), "OPENAI_API_KEY")
                advice = "Set OPENAI_API_KEY, or pass api_key, to a key that may use this model."
        elif key is None:
            advice = "Pass api_key: OPENAI_API_KEY is sent only to OpenAI and OPENAI_BASE_URL."
        if key:
            headers["Authorization"] = f"Bearer {key}"

        official = is_openai(url) or is_azure(url)
        codec = ChatCodec(Endpoint(name, url, key, advice), official=official, stream=stream)
        super().__init__(codec, url, headers, chat_traits(codec))
        self._lacks_key = official and not key

    async def complete(self, request: Request) -> Reply:
        if self._lacks_key:
            endpoint = self._codec.endpoint
            raise BadKey(f"There is no key for {endpoint.url}. {endpoint.key_advice}")
        return await super().complete(request)


def chat_traits(codec: ChatCodec) -> Traits:
    endpoint = codec.endpoint
    return Traits(
        endpoint.model, endpoint.account, "openai", endpoint.url, counts_cap=codec.official
    )


def _root(text: str, source: str) -> URL:
    url = checked_url(text, source)
    return url.with_path(url.path.removesuffix(ChatCodec.path), keep_query=True)


def _default_url() -> URL:
    return _root(os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL, "OPENAI_BASE_URL")


def _environment_is_for(url: URL) -> bool:
    try:
        return is_openai(url) or url == _default_url()
    except InputError:  # A bad OPENAI_BASE_URL is no concern of a model that has its own URL.
        return False
