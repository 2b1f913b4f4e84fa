"""The same POST, many times, on aiohttp's connection pool and response parser.

`ClientSession.post` rebuilds the URL and headers for each request, which is over half of a call's
CPU. This builds them once. It uses aiohttp below its documented surface, so the dependency is held
to one major version, and the backend contract's tests cover it.
"""

import asyncio
from collections.abc import Mapping

from aiohttp import ClientRequest, ClientSession, StreamReader
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage
from yarl import URL


class RepeatedPost:
    def __init__(self, url: URL, headers: Mapping[str, str], proxy: URL | None) -> None:
        """The caller has checked that no header holds a line break."""
        self._url, self._headers, self._proxy = url, headers, proxy
        self._request: ClientRequest | None = None
        self._head = b""

    async def connect(self, session: ClientSession) -> Connection:
        """Release it when done. It is closed unless its response was read to the end."""
        if self._request is None:
            loop = asyncio.get_running_loop()
            self._request = ClientRequest(
                "POST", self._url, headers=self._headers, proxy=self._proxy, loop=loop
            )
        assert session.connector
        return await session.connector.connect(self._request, [], session.timeout)

    async def send(
        self, connection: Connection, body: bytes
    ) -> tuple[RawResponseMessage, StreamReader]:
        protocol, transport = connection.protocol, connection.transport
        if protocol is None or transport is None:
            raise ConnectionResetError("The server closed the connection.")
        self._head = self._head or self._render_head()
        protocol.set_response_params(read_until_eof=True)
        transport.write(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
        try:
            message, content = await protocol.read()
            while 100 <= message.code < 200:
                message, content = await protocol.read()
        except BaseException:
            connection.close()  # Else the next call on it would get this one's response.
            raise
        if transport.get_write_buffer_size():
            protocol.force_close()  # The server answered before it had read the request.
        return message, content

    def _render_head(self) -> bytes:
        """After connecting, by when aiohttp has added any header that a proxy needs."""
        assert self._request
        url = self._request.url
        target = url if self._proxy and not self._request.is_ssl() else url.raw_path_qs
        lines = [f"{name}: {value}" for name, value in self._request.headers.items()]
        lines = [line for line in lines if not line.startswith("Content-Length:")]
        return "\r\n".join([f"POST {target} HTTP/1.1", *lines, "Content-Length: "]).encode()
