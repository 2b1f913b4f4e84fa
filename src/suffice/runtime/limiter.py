"""Requests a minute, tokens a minute and concurrency, served first come, first served."""

import asyncio
import math
import threading
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress

from suffice.backends import Limits
from suffice.runtime.pace import Pace

# A request reaches the server a little after it leaves, so it is remembered a little longer.
WINDOW = 60.5
REGROWTH = 0.25
"""Concurrency regained with each reply after a 429, until a learnt pace takes over."""


class Permit:
    __slots__ = ("at", "in_window", "tokens")

    def __init__(self, at: float, tokens: int) -> None:
        self.at = at
        self.in_window = True
        self.tokens = tokens


class _Waiter:
    __slots__ = ("error", "loop", "woken")

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.woken: asyncio.Future[None] = loop.create_future()
        self.error: Exception | None = None

    def wake(self) -> None:
        if self.loop is asyncio.get_running_loop():
            self.wake_here()
        else:
            with suppress(RuntimeError):  # Its loop has closed.
                self.loop.call_soon_threadsafe(self.wake_here)

    def wake_here(self) -> None:
        if not self.woken.done():
            self.woken.set_result(None)


class Limiter:
    """Only the first waiter holds a timer, and each takes its own permit when its turn comes.

    So a cancelled waiter has nothing to give back, and callers may be on different event loops.
    """

    def __init__(self, rpm: int | None, tpm: int | None, concurrency: int) -> None:
        self.stated = Limits(rpm, tpm)
        self.rpm: float = rpm or math.inf
        self.tpm: float = tpm or math.inf
        self.concurrency = concurrency
        self.width: float = concurrency
        """The concurrency allowed now."""
        self.in_flight = 0
        self._window: deque[Permit] = deque()
        self._window_tokens = 0
        self._paused_until = self._narrowed_at = -math.inf
        self._pace = Pace()
        self._waiters: OrderedDict[_Waiter, None] = OrderedDict()
        self._lock = threading.Lock()

    async def acquire(self, tokens: int, *, retry: bool = False) -> Permit:
        """A retry has queued once already, so it goes to the front."""
        loop = asyncio.get_running_loop()
        with self._lock:
            now = loop.time()
            if not self._waiters and self._delay(tokens, now) <= 0:
                return self._grant(tokens, now)
            waiter = _Waiter(loop)
            self._waiters[waiter] = None
            self._waiters.move_to_end(waiter, last=not retry)
        try:
            while waiter.error is None:
                with self._lock:
                    now = loop.time()
                    first = next(iter(self._waiters)) is waiter
                    delay = self._delay(tokens, now) if first else math.inf
                    if delay <= 0:
                        return self._grant(tokens, now)
                    if waiter.woken.done():
                        waiter.woken = loop.create_future()
                timer = loop.call_later(delay, waiter.wake_here) if delay < math.inf else None
                try:
                    await waiter.woken
                finally:
                    if timer:
                        timer.cancel()
            raise waiter.error
        finally:
            with self._lock:
                del self._waiters[waiter]
                self._wake_first()

    def postpone(self, permit: Permit) -> None:
        """The call was held up after its grant, so its minute starts now."""
        with self._lock:
            permit.at = asyncio.get_running_loop().time()
            if not permit.in_window:
                permit.in_window = True
                self._window.append(permit)
                self._window_tokens += permit.tokens

    def release(self, permit: Permit, tokens: int, *, replied: bool) -> None:
        """Free the slot, and count the call at the tokens that it really took."""
        with self._lock:
            self.in_flight -= 1
            if permit.in_window:
                self._window_tokens += tokens - permit.tokens
                permit.tokens = tokens
            if replied and self.width < self.concurrency:
                step = REGROWTH if self._pace.rate == math.inf else 1
                self.width = min(self.concurrency, self.width + step)
            self._wake_first()

    def slow_down(self, permit: Permit, seconds: float) -> None:
        """Heed a 429: pause everyone, and halve concurrency once for each burst of them."""
        now = asyncio.get_running_loop().time()
        with self._lock:
            self._paused_until = max(self._paused_until, now + seconds)
            self._pace.refused(permit.at, self._paused_until, len(self._window), self.rpm)
            if permit.at > self._narrowed_at:
                self._narrowed_at = now
                self.width = max(1, min(self.width, self.in_flight) // 2)

    def adopt(self, reported: Limits) -> None:
        """Take a server's word for any limit that the user didn't state."""
        self.rpm = self.stated.rpm or reported.rpm or self.rpm
        self.tpm = self.stated.tpm or reported.tpm or self.tpm

    def turn_away(self, error: Callable[[], Exception]) -> None:
        """Fail everyone who is waiting."""
        with self._lock:
            for waiter in self._waiters:
                waiter.error = error()
                waiter.wake()

    def _delay(self, tokens: int, now: float) -> float:
        if self.in_flight + 1 > self.width:
            return math.inf
        window = self._window
        while window and window[0].at + WINDOW <= now:
            expired = window.popleft()
            expired.in_window = False
            self._window_tokens -= expired.tokens
        ready = max(self._paused_until, self._pace.next_at)
        if window and (len(window) >= self.rpm or self._window_tokens + tokens > self.tpm):
            ready = max(ready, window[0].at + WINDOW)
        return ready - now

    def _grant(self, tokens: int, now: float) -> Permit:
        permit = Permit(now, tokens)
        if self._pace.is_outdated(now, queued=bool(self._waiters)):
            self._pace = Pace()
        self._pace.sent(now)
        self._window.append(permit)
        self._window_tokens += tokens
        self.in_flight += 1
        return permit

    def _wake_first(self) -> None:
        if self._waiters and self.in_flight + 1 <= self.width:
            next(iter(self._waiters)).wake()
