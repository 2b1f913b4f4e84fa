"""The proxy's connections, and all that can go wrong on one before it yields a request.

aiohttp parses the HTTP. Left alone, it would keep any number of connections that never finish a
request, and would quote a malformed one, key and all, in its log and in its reply. So each
connection passes through a protocol of ours, and aiohttp is given a logger that quotes nothing.
"""

import asyncio
import logging
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from traceback import format_tb
from typing import Any

import orjson
from aiohttp import StreamReader
from aiohttp.http import HttpProcessingError
from aiohttp.web import RequestPayloadError

from suffice._output import log
from suffice.protocols.caller import CallerCodec
from suffice.server.errors import malformed

MOST_HEAD_BYTES = 32_768
"""A request's first line and headers."""
SPARE_CONNECTIONS = 4096
"""Beyond one for each place in the queue."""
PARSE_ERRORS = HttpProcessingError, RequestPayloadError
_TWO_HEADERS = re.compile(rb'\r\n[^\s:"]+:[^\r]*\r\n[^\s:"]+:')
"""No JSON body has these, chunked or not."""

current: ContextVar["Connection"] = ContextVar("connection")
"""aiohttp's tasks for a connection inherit this."""


class Connections:
    """A protocol factory. When there are too many, the one that has waited longest is closed."""

    def __init__(self, http: Callable[[], asyncio.Protocol], queue: int) -> None:
        self._http = http
        self._most = min(queue + SPARE_CONNECTIONS, _sockets_allowed())
        self._waiting: dict[Connection, None] = {}
        """Those that wait on their callers for a whole request, oldest first."""
        self._kept: set[Connection] = set()

    def __call__(self) -> "Connection":
        return Connection(self._http(), self)

    def wait(self, connection: "Connection") -> None:
        self.forget(connection)
        self._waiting[connection] = None
        if len(self._waiting) + len(self._kept) > self._most:
            oldest = next(iter(self._waiting))
            self.forget(oldest)
            oldest.abort()

    def keep(self, connection: "Connection") -> None:
        self.forget(connection)
        self._kept.add(connection)

    def forget(self, connection: "Connection") -> None:
        self._waiting.pop(connection, None)
        self._kept.discard(connection)


class Connection(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, http: asyncio.Protocol, connections: Connections) -> None:
        self._http, self._connections = http, connections
        self._head = bytearray()
        self._body: StreamReader | None = None
        self._handling = False

    def begin_request(self, body: StreamReader) -> None:
        """Called from the request's task, once its headers are in."""
        self._head.clear()
        self._body, self._handling = body, True
        self._wait()
        task = asyncio.current_task()
        assert task
        task.add_done_callback(self._end_request)

    def keep(self) -> None:
        """The request is whole, so the connection stays open until it has been answered."""
        if not self._transport.is_closing():
            self._connections.keep(self)

    def refuse(self, fault: str) -> None:
        """Answer bytes that aren't HTTP with a 400, and hang up."""
        if self._transport.is_closing():
            return
        log(logging.INFO, "malformed_request", fault=fault)
        body = orjson.dumps(CallerCodec.error(malformed().problem))
        self._transport.write(
            b"HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\n"
            b"Connection: close\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        current.set(self)
        self._http.connection_made(transport)
        self._wait()

    def data_received(self, data: bytes) -> None:
        if self._overfills_head(data):
            self.refuse("HeadTooLong")
            return
        try:
            self._http.data_received(data)
        except Exception as error:  # asyncio would log its words.
            self.refuse(type(error).__name__)

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.forget(self)
        self._http.connection_lost(exc)

    def _overfills_head(self, data: bytes) -> bool:
        """aiohttp limits only each header, which lets a connection hold a megabyte of them."""
        if self._handling or (self._body and not self._body.is_eof()):
            return False
        self._head += data[: MOST_HEAD_BYTES - len(self._head)]
        if len(self._head) < MOST_HEAD_BYTES or b"\r\n\r\n" in self._head.lstrip():
            return False
        # These bytes could be a body whose headers came along with the request before.
        return bool(_TWO_HEADERS.search(self._head))

    def _end_request(self, _: object) -> None:
        self._handling = False
        self._wait()

    def _wait(self) -> None:
        if not self._transport.is_closing():
            self._connections.wait(self)


class DiscreetLogger(logging.LoggerAdapter[logging.Logger]):
    """For aiohttp. It reports an error's type and place, never its words."""

    def __init__(self) -> None:
        super().__init__(logging.getLogger("suffice"))

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        error = kwargs.get("exc_info")
        if isinstance(error, PARSE_ERRORS):
            # This is aiohttp's only notice of a parse error before it sends a reply that quotes it.
            current.get().refuse(type(error).__name__)
        elif isinstance(error, BaseException):
            at = format_tb(error.__traceback__)
            log(level, "request failed", error=type(error).__name__, at=at)


def _sockets_allowed() -> int:
    """Most of the limit on open files. The rest is for upstream calls and the host program."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if files == resource.RLIM_INFINITY else files * 3 // 4
