"""Access to the proxy: the key, the limits on requests under way, and draining at shutdown."""

import asyncio
import hmac
import ipaddress
import re
from hashlib import sha256
from typing import Any

from aiohttp import web

from suffice._tasks import cancel_and_wait
from suffice.errors import InputError
from suffice.server.bodies import Bodies
from suffice.server.errors import RETRY_SOON, ApiError, queue_full


class Gate:
    def __init__(self, host: str, api_key: str | None, queue: int) -> None:
        if api_key and not re.fullmatch(r"[!-~]+", api_key):
            raise InputError("The server's API key must be ASCII without spaces or line breaks.")
        if not api_key and not _is_loopback(host):
            raise InputError(
                f"Anyone who can reach {host!r} could spend your money. Set SUFFICE_API_KEY "
                "(api_key= in code) to a key for callers to send, or listen on 127.0.0.1."
            )
        self._key = _digest(api_key) if api_key else None
        self._queue = queue
        self._bodies = Bodies()
        self._under_way: set[asyncio.Task[Any]] = set()
        self._places: dict[asyncio.Task[Any], int] = {}
        """The size of each whole request. An upload has no place yet, so it can't hog one."""
        self._draining = False

    @property
    def in_flight(self) -> int:
        return len(self._under_way)

    def check_caller(self, request: web.Request) -> None:
        if self._key:
            scheme, _, key = request.headers.get("Authorization", "").partition(" ")
            keys = key if scheme.lower() == "bearer" else "", request.headers.get("x-api-key", "")
            if not any(hmac.compare_digest(_digest(each), self._key) for each in keys):
                message = "Send this server's API key as a bearer token, or as x-api-key."
                challenge = {"WWW-Authenticate": "Bearer"}
                raise ApiError(401, "invalid_api_key", message, headers=challenge)
        elif not _is_loopback(re.sub(r":\d+$", "", request.host).strip("[]")):
            # A web page can point its own domain at 127.0.0.1.
            message = "Without SUFFICE_API_KEY, this server answers only as localhost or 127.0.0.1."
            raise ApiError(403, "host_not_allowed", message)

    def check_open(self) -> None:
        if self._draining:
            raise ApiError(503, "shutting_down", "The server is shutting down.", headers=RETRY_SOON)

    async def admit(self, request: web.Request) -> bytes:
        """The body. The request keeps its place until its reply has been written."""
        self.check_open()
        # A web page can post any other type to another site without asking it first.
        if request.content_type != "application/json" or "Content-Encoding" in request.headers:
            message = "Send uncompressed JSON, with Content-Type: application/json."
            raise ApiError(415, "unsupported_media_type", message)
        if self._is_full():
            raise queue_full()
        task = asyncio.current_task()
        assert task
        self._under_way.add(task)
        task.add_done_callback(self._leave)
        body = await self._bodies.read(request)
        if self._is_full():
            self._bodies.release(len(body))
            raise queue_full()
        self._places[task] = len(body)
        return body

    async def drain(self, seconds: float) -> None:
        """Admit no more, and give those under way this long before they are cancelled."""
        self._draining = True
        try:
            if self._under_way:
                await asyncio.wait(list(self._under_way), timeout=seconds)
        finally:
            await cancel_and_wait(list(self._under_way))

    def _is_full(self) -> bool:
        return len(self._places) >= self._queue

    def _leave(self, task: asyncio.Task[Any]) -> None:
        self._under_way.remove(task)
        self._bodies.release(self._places.pop(task, 0))


def _digest(key: str) -> bytes:
    """Of one length, so that comparing doesn't give away the key's."""
    return sha256(key.encode(errors="replace")).digest()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
