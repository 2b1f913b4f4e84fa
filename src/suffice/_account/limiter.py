"""Requests a minute, tokens a minute and concurrency, served first come, first served.

A call asks for a `Permit` and says how many tokens it expects to take. It gets one at once if
nobody is waiting and all three limits have room. Otherwise it joins one queue. When the call ends,
`release` frees its slot and corrects its tokens to the real count. It stays in the `Window` of the
last minute's calls until it ages out.

A large call at the front may have to wait most of a minute for its tokens. Much smaller ones pass
it meanwhile, but only as many as will fit in the window beside it, so they can't keep it out.

Nothing polls. The queue is served again on every release, and only its first waiter sets a timer,
for the moment at which the window or a pause will next let it through. That timer is on the
waiter's own event loop, and a lock guards the rest, because callers may be on several threads.

A 429 shows that the server's real limit is lower than ours. Everyone then pauses for as long as the
server asks, and concurrency is halved and regrows with each reply. If 429s keep coming, `Pace`
learns the rate that the server admits, and spaces calls evenly just under it.
"""

import asyncio
import math
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from suffice._account.pace import Pace
from suffice._account.window import Window
from suffice._messages import Limits

REGROWTH = 0.25
"""Concurrency regained with each reply after a 429, until a learnt pace takes over."""
_LOOK_AHEAD = 64


@dataclass(slots=True)
class Permit:
    at: float
    tokens: int
    number: int


class _Waiter:
    __slots__ = ("due", "loop", "outcome", "passed_by", "tokens", "woken")

    def __init__(self, loop: asyncio.AbstractEventLoop, tokens: int) -> None:
        self.loop, self.tokens = loop, tokens
        self.woken: asyncio.Future[None] = loop.create_future()
        self.due = math.inf
        """When it should look again, if nothing wakes it sooner."""
        self.outcome: Permit | Exception | None = None
        self.passed_by = 0
        """Tokens of the smaller calls that went ahead of it."""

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
    def __init__(self, rpm: int | None, tpm: int | None, concurrency: int) -> None:
        self.stated = Limits(rpm, tpm)
        self.concurrency = concurrency
        self.in_flight = 0
        self._window = Window()
        self._waiters: OrderedDict[_Waiter, None] = OrderedDict()
        self._lock = threading.Lock()
        self.forget()

    def forget(self) -> None:
        """Drop what headers and 429s have taught. The last minute's calls still count."""
        with self._lock:
            self.rpm: float = self.stated.rpm or math.inf
            self.tpm: float = self.stated.tpm or math.inf
            self.width: float = self.concurrency
            """The concurrency allowed now."""
            self._paused_until = self._narrowed_at = -math.inf
            self._pace = Pace()

    async def acquire(self, tokens: int, *, retry: bool = False) -> Permit:
        """A retry has queued once already, so it goes to the front."""
        loop = asyncio.get_running_loop()
        with self._lock:
            now = loop.time()
            if not self._waiters and self._delay(tokens, now) <= 0:
                return self._grant(tokens, now)
            waiter = _Waiter(loop, tokens)
            self._waiters[waiter] = None
            self._waiters.move_to_end(waiter, last=not retry)
            self._serve()
        try:
            while waiter.outcome is None:
                due = waiter.due
                timer = loop.call_at(due, waiter.wake_here) if due < math.inf else None
                try:
                    await waiter.woken
                finally:
                    if timer:
                        timer.cancel()
                if waiter.outcome is None:
                    with self._lock:
                        waiter.due = math.inf
                        self._serve()
                        waiter.woken = loop.create_future()
        except asyncio.CancelledError:
            with self._lock:
                self._waiters.pop(waiter, None)
                if isinstance(waiter.outcome, Permit):
                    self.in_flight -= 1
                    self._window.settle(waiter.outcome.number, 0)
                self._serve()
            raise
        if isinstance(waiter.outcome, Exception):
            raise waiter.outcome
        return waiter.outcome

    def postpone(self, permit: Permit) -> None:
        """The call was held up after its grant, so its minute starts now."""
        with self._lock:
            permit.at = asyncio.get_running_loop().time()
            permit.number = self._window.postpone(permit.number, permit.at, permit.tokens)

    def release(self, permit: Permit, tokens: int, *, replied: bool) -> None:
        """Free the slot, and count the call at the tokens that it really took."""
        with self._lock:
            self.in_flight -= 1
            self._window.settle(permit.number, tokens)
            if replied and self.width < self.concurrency:
                step = REGROWTH if self._pace.rate == math.inf else 1
                self.width = min(self.concurrency, self.width + step)
            if self._waiters:
                self._serve()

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

    def restate(self, rpm: int | None, tpm: int | None, concurrency: int) -> None:
        """Take new stated limits. The garbage collector may call this, so it takes no lock."""
        if rpm != self.stated.rpm:
            self.rpm = rpm or math.inf
        if tpm != self.stated.tpm:
            self.tpm = tpm or math.inf
        is_narrowed = self.width < self.concurrency
        self.width = min(self.width, concurrency) if is_narrowed else concurrency
        self.stated, self.concurrency = Limits(rpm, tpm), concurrency

    def turn_away(self, error: Callable[[], Exception]) -> None:
        """Fail everyone who is waiting."""
        with self._lock:
            for waiter in self._waiters:
                waiter.outcome = error()
                waiter.wake()
            self._waiters.clear()

    def _delay(self, tokens: int, now: float) -> float:
        if self.in_flight + 1 > self.width:
            return math.inf
        window = self._window
        window.expire(now)
        ready = max(self._paused_until, self._pace.next_at)
        if (len(window) >= self.rpm or window.tokens + tokens > self.tpm) and window:
            ready = max(ready, window.next_expiry)
        return ready - now

    def _grant(self, tokens: int, now: float) -> Permit:
        permit = Permit(now, tokens, self._window.add(now, tokens))
        if self._narrowed_at > -math.inf:  # There is no pace to keep before the first 429.
            self._keep_pace(now)
        self.in_flight += 1
        return permit

    def _keep_pace(self, now: float) -> None:
        if self._pace.is_outdated(now, queued=bool(self._waiters)):
            self._pace = Pace()
            if self._waiters:  # Let the queue in gradually, not as a burst.
                self.width = min(self.width, self.in_flight + 2)
        self._pace.sent(now)

    def _serve(self) -> None:
        """Give permits to the waiters at the front, and tell the next when to look again."""
        while self._waiters:
            waiter, now = next(iter(self._waiters)), asyncio.get_running_loop().time()
            if (delay := self._delay(waiter.tokens, now)) > 0:
                if now + delay < waiter.due - 1e-9:
                    waiter.due = now + delay
                    waiter.wake()
                self._let_small_calls_pass(waiter, now)
                return
            self._admit(waiter, now)

    def _let_small_calls_pass(self, first: _Waiter, now: float) -> None:
        if self.tpm == math.inf or self._delay(0, now) > 0:
            return
        for waiter in list(islice(self._waiters, 1, _LOOK_AHEAD)):
            room = self.tpm - first.tokens - first.passed_by
            if (
                waiter.tokens <= min(room, first.tokens / 4)
                and self._delay(waiter.tokens, now) <= 0
            ):
                first.passed_by += waiter.tokens
                self._admit(waiter, now)

    def _admit(self, waiter: _Waiter, now: float) -> None:
        waiter.outcome = self._grant(waiter.tokens, now)
        del self._waiters[waiter]
        waiter.wake()
