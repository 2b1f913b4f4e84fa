"""A connection pool for each event loop that uses a backend."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Pool = TypeVar("Pool")


class PerLoop(Generic[Pool]):
    """Makes a loop's pool for its first user, and closes it after its last.

    A loop touches only its own entries, so threads need no lock.
    """

    def __init__(
        self, make: Callable[[], Pool], close: Callable[[Pool], Awaitable[object]]
    ) -> None:
        self._make = make
        self._close = close
        self._pools: dict[asyncio.AbstractEventLoop, Pool] = {}
        self._users: Counter[asyncio.AbstractEventLoop] = Counter()

    def acquire(self) -> Pool:
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            self._pools[loop] = self._make()
        self._users[loop] += 1
        return self._pools[loop]

    async def release(self) -> None:
        loop = asyncio.get_running_loop()
        if self._users[loop] > 1:
            self._users[loop] -= 1
        elif self._users.pop(loop, 0):
            await self._close(self._pools.pop(loop))
