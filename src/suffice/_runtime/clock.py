"""A question's time and its deadline."""

import asyncio
import math
from types import TracebackType


class _TimeIsUp(Exception):
    pass


class Clock:
    """Inside `async with`, the deadline cancels the block, and is swallowed.

    In a batch the clock is paused between rounds, so that other questions don't use up this one's
    time. `last_moment` is the batch's own deadline, which no pause moves.
    """

    def __init__(self, started: float, seconds: float | None, last_moment: float) -> None:
        self._now = asyncio.get_running_loop().time
        self._started, self._last_moment = started, last_moment
        self.seconds = seconds or math.inf
        self._paused_at: float | None = None
        self._timeout: asyncio.Timeout | None = None

    @property
    def elapsed(self) -> float:
        return (self._now() if self._paused_at is None else self._paused_at) - self._started

    @property
    def is_up(self) -> bool:
        return self._now() >= self._deadline

    def check(self) -> None:
        """End the block now if its time is up, so that nothing more is started."""
        if self.is_up:
            raise _TimeIsUp

    def pause(self) -> None:
        if self._paused_at is None:
            self._paused_at = self._now()
            self._reschedule()

    def resume(self) -> None:
        if self._paused_at is not None:
            self._started += self._now() - self._paused_at
            self._paused_at = None
            self._reschedule()

    async def __aenter__(self) -> None:
        if min(self.seconds, self._last_moment) < math.inf:
            self._timeout = await asyncio.timeout(None).__aenter__()
            self._reschedule()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        at: TracebackType | None,
    ) -> bool:
        timeout, self._timeout = self._timeout, None
        try:
            if timeout:
                await timeout.__aexit__(kind, error, at)
        except TimeoutError:
            return True
        return kind is _TimeIsUp

    @property
    def _deadline(self) -> float:
        own = self._started + self.seconds if self._paused_at is None else math.inf
        return min(own, self._last_moment)

    def _reschedule(self) -> None:
        if self._timeout and not self._timeout.expired():
            deadline = self._deadline
            self._timeout.reschedule(deadline if deadline < math.inf else None)
