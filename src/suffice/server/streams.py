"""A streamed reply: any text as it comes, signs of life while a vote runs, and then the rest."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from aiohttp import web

from suffice._messages import Choice
from suffice._tasks import cancel_and_wait
from suffice.protocols.caller import CallerCodec, Problem

T = TypeVar("T")

_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}


class Stream:
    """It begins only when there is something to send. Until then, an error keeps its status."""

    def __init__(self, http: web.Request, codec: CallerCodec) -> None:
        self.response = web.StreamResponse(headers=_HEADERS)
        self._http, self._codec = http, codec
        self._pieces: list[Choice] = []
        self._news = asyncio.Event()

    def on_text(self, piece: Choice) -> None:
        """It never waits, so a slow caller can't hold an upstream call open."""
        self._pieces.append(piece)
        self._news.set()

    async def during(self, work: Coroutine[Any, Any, T], heartbeat: float) -> T:
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._news.set())
        try:
            while self._pieces or not task.done():
                with suppress(TimeoutError):
                    async with asyncio.timeout(heartbeat):
                        await self._news.wait()
                self._news.clear()
                if pieces := self._pieces:
                    self._pieces, text = [], "".join(piece.text for piece in pieces)
                    await self._write(self._codec.piece(pieces[0]._replace(text=text)))
                elif not task.done():
                    await self._write(self._codec.keep_alive)
            return task.result()
        finally:
            await cancel_and_wait([task])

    async def end(self, events: bytes) -> None:
        await self.response.prepare(self._http)
        await self.response.write_eof(events)

    async def fail(self, problem: Problem) -> None:
        with suppress(ConnectionError):
            await self.end(self._codec.failure(problem))

    async def _write(self, events: bytes) -> None:
        await self.response.prepare(self._http)
        await self.response.write(events)
