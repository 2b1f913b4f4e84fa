"""Running and ending tasks so that none outlives its scope."""

import asyncio
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Collection, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

from suffice.errors import InputError

T = TypeVar("T")
Connect = Callable[[AsyncExitStack], Awaitable[None]]


async def cancel_and_wait(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Return once every task has ended. A cancellation meanwhile is raised after that."""
    interrupted = None
    while unfinished := [task for task in tasks if task.cancel()]:
        try:
            await asyncio.wait(unfinished)
        except asyncio.CancelledError as cancellation:
            interrupted = cancellation
    for task in tasks:
        if not task.cancelled():
            task.exception()  # Whatever ended the scope is the error to report.
    if interrupted:
        raise interrupted


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Wait for `work`, and cancel it on Ctrl-C.

    It runs on a thread of its own, since a notebook's thread already has an event loop.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1, "suffice") as thread:
        try:
            return thread.submit(run).result()
        finally:
            with suppress(RuntimeError):  # The loop has closed, as it does on success.
                loop.call_soon_threadsafe(task.cancel)


class SharedLoop:
    """An event loop for blocking callers on any thread, which keeps what `connect` opens.

    It starts on first use, and again in a forked process, which inherits no threads. It ends on
    `close`, when it is collected, or with the program.
    """

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._threads: dict[int, _LoopThread] = {}
        """By process. A parent's is kept, since collecting it would close the parent's sockets."""
        weakref.finalize(self, _stop_own, self._threads)

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Wait for `work`, and cancel it on Ctrl-C."""
        pid = os.getpid()
        thread = self._threads.get(pid) or self._threads.setdefault(pid, _LoopThread(self._connect))
        return thread.run(work)

    def close(self) -> None:
        _stop_own(self._threads)


def _stop_own(threads: dict[int, "_LoopThread"]) -> None:
    if thread := threads.pop(os.getpid(), None):
        thread.stop()


class _LoopThread:
    def __init__(self, connect: Connect) -> None:
        self._connect: Connect | None = connect
        self._thread = threading.Thread(target=self._serve, name="suffice", daemon=True)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting, self._connecting = threading.Lock(), asyncio.Lock()
        self._connections, self._stopped = AsyncExitStack(), asyncio.Event()
        self._tasks: set[asyncio.Task[Any]] = set()

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        if threading.current_thread() is self._thread:
            raise InputError("solve_sync would wait for itself here. Use `await solver.solve`.")
        with self._starting:
            if not (loop := self._loop):
                self._loop = loop = asyncio.new_event_loop()
                self._thread.start()
        future: Future[T] = asyncio.run_coroutine_threadsafe(self._connected(work), loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def stop(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._stopped.set)
            if threading.current_thread() is not self._thread:
                self._thread.join()

    async def _connected(self, work: Callable[[], Awaitable[T]]) -> T:
        task = asyncio.current_task()
        assert task
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        async with self._connecting:
            if self._connect:
                await self._connect(self._connections)
                self._connect = None
        return await work()

    def _serve(self) -> None:
        loop = self._loop
        assert loop
        try:
            loop.run_until_complete(self._until_stopped())
        finally:
            loop.close()

    async def _until_stopped(self) -> None:
        async with self._connections:
            await self._stopped.wait()
            await cancel_and_wait(set(self._tasks))
