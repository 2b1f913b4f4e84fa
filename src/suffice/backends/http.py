"""Any OpenAI-compatible server, and OpenAI itself, over aiohttp."""

import os
from collections.abc import Mapping

from yarl import URL

from suffice.backends import Reply, Request
from suffice.backends.chat.exchange import linger
from suffice.backends.chat.protocol import ChatProtocol, is_azure, is_openai
from suffice.backends.endpoint import Endpoint, checked_token, checked_url
from suffice.backends.post import RepeatedPost
from suffice.backends.sessions import NETWORK_ERRORS, Sessions
from suffice.errors import BadKey, InputError

_OPENAI_URL = "https://api.openai.com/v1"
_PATH = "/chat/completions"
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class HTTPBackend:
    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        stream: bool = False,
    ) -> None:
        url = _default_url() if base_url is None else _root(base_url, "base_url")
        key = checked_token(api_key, "api_key")
        headers = {"Content-Type": "application/json"}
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

        self._endpoint = Endpoint(name, url, key, advice)
        self.base_url = self._endpoint.url
        self.account = self._endpoint.account
        self.counts_cap = is_openai(url) or is_azure(url)
        self._lacks_key = self.counts_cap and not key
        self._protocol = ChatProtocol(self._endpoint, official=self.counts_cap, stream=stream)
        self._sessions = Sessions(self._endpoint)
        target = url.with_path(url.path.rstrip("/") + _PATH, keep_query=True)
        self._post = RepeatedPost(target, headers, self._sessions.proxy)

    def __repr__(self) -> str:
        return f"HTTPBackend({self._endpoint.model!r}, base_url={self.base_url!r})"

    async def open(self) -> None:
        self._sessions.acquire()

    async def close(self) -> None:
        await self._sessions.release()

    async def complete(self, request: Request) -> Reply:
        if self._lacks_key:
            raise BadKey(f"There is no key for {self.base_url}. {self._endpoint.key_advice}")
        exchange = self._protocol.start(request)
        session = self._sessions.acquire()
        connection = error = None
        try:
            connection = await self._post.connect(session)
            response, body = await self._post.send(connection, exchange.content)
            exchange.begin(response.code, response.headers)
            while not body.at_eof() and exchange.feed(await body.readany()):
                pass
            if not body.is_eof():
                await linger(body.readany())
            if _hangs_up(response.headers):
                connection.close()
        except NETWORK_ERRORS as cause:
            error = self._sessions.error(cause)
        finally:
            if connection:
                connection.release()
            await self._sessions.release()
        return exchange.reply(error)


def _hangs_up(headers: Mapping[str, str]) -> bool:
    """llama-server offers keep-alive and then closes after a stream, under the next request."""
    return headers.get("Server") == "llama.cpp" and "event-stream" in headers.get(
        "Content-Type", ""
    )


def _root(text: str, source: str) -> URL:
    url = checked_url(text, source)
    return url.with_path(url.path.removesuffix(_PATH), keep_query=True)


def _default_url() -> URL:
    return _root(os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL, "OPENAI_BASE_URL")


def _environment_is_for(url: URL) -> bool:
    try:
        return is_openai(url) or url == _default_url()
    except InputError:  # A bad OPENAI_BASE_URL is no concern of a model that has its own URL.
        return False
