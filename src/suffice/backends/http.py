"""Any codec's requests, posted over aiohttp."""

from collections.abc import Mapping

from yarl import URL

from suffice._messages import Reply
from suffice.backends.base import Traits
from suffice.backends.exchange import CodecBackend, Exchange, linger
from suffice.backends.sessions import NETWORK_ERRORS, Sessions
from suffice.errors import BadKey
from suffice.protocols.base import Codec


class HTTPBackend(CodecBackend):
    """`url` is the API's root, with any query that the server needs."""

    def __init__(
        self,
        codec: Codec,
        url: URL,
        headers: Mapping[str, str],
        traits: Traits,
        *,
        lacks_key: bool = False,
    ) -> None:
        super().__init__(codec, traits)
        self._root, self._lacks_key = url, lacks_key
        self._urls: dict[str, URL] = {}
        self._headers = {"Content-Type": "application/json", **headers}
        self._sessions = Sessions(codec.endpoint)
        self._may_be_llama_cpp = url.scheme == "http"
        """A guess, until a response says."""

    async def open(self) -> None:
        self._sessions.acquire()

    async def close(self) -> None:
        await self._sessions.release()

    def _url_of(self, path: str) -> URL:
        if path not in self._urls:
            root = self._root
            self._urls[path] = root.with_path(root.path.rstrip("/") + path, keep_query=True)
        return self._urls[path]

    async def _send(self, exchange: Exchange) -> Reply:
        if self._lacks_key:
            endpoint = self._codec.endpoint
            raise BadKey(f"There is no key for {endpoint.url}. {endpoint.key_advice}")
        url, headers, error = self._url_of(exchange.path), self._headers, None
        if exchange.is_streamed and self._may_be_llama_cpp:
            # It offers keep-alive, and then closes after a stream, under the next request.
            headers = {**headers, "Connection": "close"}
        session = self._sessions.acquire()
        try:
            async with session.post(
                url, data=exchange.content, headers=headers, allow_redirects=False
            ) as response:
                exchange.begin(response.status, response.headers)
                self._may_be_llama_cpp = response.headers.get("Server") == "llama.cpp"
                body = response.content
                while not body.at_eof() and exchange.feed(await body.readany()):
                    pass
                if not body.is_eof():
                    await linger(body.readany())
        except NETWORK_ERRORS as cause:
            error = self._sessions.error(cause)
        finally:
            await self._sessions.release()
        return exchange.reply(error)
