"""`solve` for code that isn't async."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from suffice.budget import DEFAULT_SAMPLES, Budget
from suffice.question import Prompt
from suffice.result import Result
from suffice.solver import solve


def solve_sync(question: Prompt, budget: Budget | int = DEFAULT_SAMPLES, **settings: Any) -> Result:
    """Block until `solve` is done. Ctrl-C cancels it.

    It runs on a thread of its own, since a notebook's thread already has an event loop.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(solve(question, budget, **settings))

    def run() -> Result:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(task)

    with ThreadPoolExecutor(1, "suffice") as thread:
        try:
            return thread.submit(run).result()
        finally:
            with suppress(RuntimeError):  # The loop has closed, as it does on success.
                loop.call_soon_threadsafe(task.cancel)
