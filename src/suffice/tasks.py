"""Ending tasks so that none outlives its scope."""

import asyncio
from collections.abc import Collection
from typing import Any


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
