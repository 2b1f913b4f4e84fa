"""Ctrl-C, SIGTERM and SIGHUP."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FrameType

_STOPPING = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Interrupted(Exception):
    def __init__(self, number: int) -> None:
        self.number = number


def interruptible() -> AbstractContextManager[None]:
    """asyncio holds a Ctrl-C back until the next await, and these blocks have none."""
    return _handling([signal.SIGINT], signal.default_int_handler)


@contextmanager
def cancelled_by_signals() -> Iterator[None]:
    """A signal cancels the block at its next await, and so never in the middle of a write."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    received: list[int] = []

    def cancel(number: int, _: FrameType | None) -> None:
        received.append(number)
        loop.call_soon_threadsafe(task.cancel)

    try:
        with _handling(_STOPPING, cancel):
            yield
    except asyncio.CancelledError:
        if received:
            raise Interrupted(received[0]) from None
        raise


@contextmanager
def _handling(
    numbers: Iterable[int], handler: Callable[[int, FrameType | None], object]
) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                    restore.callback(signal.signal, number, signal.signal(number, handler))
        yield
