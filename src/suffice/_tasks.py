"""Running and ending tasks so that none outlives its scope."""

import asyncio
from collections.abc import Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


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
