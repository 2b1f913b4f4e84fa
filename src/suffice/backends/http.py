"""Any codec's requests, posted over aiohttp."""

from collections.abc import Mapping

from yarl import URL

from suffice._messages import Reply, Request
from suffice.backends.base import BaseBackend, Traits
from suffice.backends.exchange import Exchange, linger
from suffice.backends.sessions import NETWORK_ERRORS, Sessions
from suffice.protocols.base import Codec


class HTTPBackend(BaseBackend):
    """`url` is the API's root, with any query that the server needs."""

    def __init__(self, codec: Codec, url: URL, headers: Mapping[str, str], traits: Traits) -> None:
        self.traits = traits
        self._codec = codec
        self._url = url.with_path(url.path.rstrip("/") + codec.path, keep_query=True)
        self._headers = {"Content-Type": "application/json", **headers}
        self._sessions = Sessions(codec.endpoint)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.traits.name!r}, base_url={self.traits.url!r})"

    async def open(self) -> None:
        self._sessions.acquire()

    async def close(self) -> None:
        await self._sessions.release()

    async def complete(self, request: Request) -> Reply:
        exchange, error = Exchange(self._codec, request), None
        session = self._sessions.acquire()
        try:
            async with session.post(
                self._url, data=exchange.content, headers=self._headers, allow_redirects=False
            ) as response:
                exchange.begin(response.status, response.headers)
                if self._codec.stream and response.headers.get("Server") == "llama.cpp":
                    # It offers keep-alive, and then closes after a stream, under the next request.
                    self._headers["Connection"] = "close"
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
