"""The terminal: notes, costs, progress and Ctrl-C."""

import asyncio
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from suffice._output import printable
from suffice._solver import Solver
from suffice.result import Usage

T = TypeVar("T")


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def dollars(usd: float | None) -> str:
    if usd is None:
        return "price unknown"
    return f"${usd:,.2f}" if usd >= 1 or usd == 0 else f"${usd:.6f}".rstrip("0").ljust(5, "0")


def cost(usage: Usage) -> str:
    bound = "about " if usage.estimated else ""
    return f"{usage.samples:,} samples, {bound}{usage.tokens:,} tokens, {dollars(usage.usd)}"


@contextmanager
def interruptible() -> Iterator[None]:
    """asyncio holds a Ctrl-C back until the next await, and these blocks have none."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


async def with_sample_progress(work: Awaitable[T], solver: Solver, planned: int) -> T:
    return await with_progress(work, solver, "samples", planned, lambda: solver.usage.samples)


async def with_progress(
    work: Awaitable[T], solver: Solver, unit: str, total: int, done: Callable[[], int]
) -> T:
    """Await `work`, showing progress, spend and time left if standard error is a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TextColumn(f"{unit} · {{task.description}} ·"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        speed_estimate_period=300,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=total)

    timer: asyncio.Handle

    def refresh() -> None:
        nonlocal timer
        bar.update(task, completed=done(), description=cost(solver.usage), refresh=True)
        timer = loop.call_later(0.25, refresh)

    loop = asyncio.get_running_loop()
    with bar:
        timer = loop.call_soon(refresh)
        try:
            return await work
        finally:
            timer.cancel()
