"""An event loop whose clock jumps to the next timer, so that an hour takes no time."""

import asyncio
import functools
import selectors


class Deadlock(Exception):
    """Every task is waiting, and no timer is set."""


class _JumpingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise Deadlock
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """It has no I/O and hears from no thread: use it with in-process backends."""

    def __init__(self):
        self._clock = _JumpingSelector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


def virtual(test):
    """Run an async test on the virtual clock."""

    @functools.wraps(test)
    def wrapper(*args, **kwargs):
        return run(test(*args, **kwargs))

    return wrapper


def now():
    return asyncio.get_running_loop().time()
