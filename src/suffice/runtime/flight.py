"""One question's samples in flight: their tasks, and which have finished or are late."""

import asyncio
import math
from collections import deque
from collections.abc import Sequence

from suffice.result import Sample
from suffice.runtime.lane import QUICKEST_CALL, Lane
from suffice.runtime.sample import Check, Sampler
from suffice.tasks import cancel_and_wait

Task = asyncio.Task[Sample]


class Flight:
    def __init__(self, lanes: Sequence[Lane], patience: float | None) -> None:
        self.running: dict[Task, tuple[Lane, Sampler]] = {}
        """Until they are taken, finished ones included."""
        self.finished: deque[Task] = deque()
        self._lanes, self._patience = lanes, patience or math.inf
        self._loop = asyncio.get_running_loop()
        self._news: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._is_slow = False

    def start(self, lane: Lane, sampler: Sampler, check: Check | None) -> None:
        self.running[self._loop.create_task(self._fly(sampler, check))] = lane, sampler
        lane.begin(sampler)

    def take(self, task: Task) -> tuple[Lane, Sampler]:
        lane, sampler = self.running.pop(task)
        lane.end(sampler)
        return lane, sampler

    async def news(self) -> None:
        """Wait for a sample to finish or to turn late."""
        if not self.finished:
            self._news = self._loop.create_future()
            await self._news

    async def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._patience = math.inf
        if self.running:
            await cancel_and_wait(self.running)

    def on_send(self) -> None:
        if self._timer is None and self._patience < math.inf:
            # No call can be late sooner than this, and most questions end before it.
            self._timer = self._loop.call_later(self._patience * QUICKEST_CALL, self._mark_late)

    def recount_late(self) -> None:
        if self._is_slow:
            self._mark_late()

    def _mark_late(self) -> None:
        """Count the stragglers, and set a timer for when there could next be another."""
        self._is_slow = True
        if self._timer:
            self._timer.cancel()
        before, now = [lane.tally.late for lane in self._lanes], self._loop.time()
        due = min(lane.mark_late(self._patience, now) for lane in self._lanes)
        self._timer = self._loop.call_at(due, self._mark_late) if due < math.inf else None
        if any(lane.tally.late > was for lane, was in zip(self._lanes, before, strict=True)):
            self._wake()

    async def _fly(self, sampler: Sampler, check: Check | None) -> Sample:
        task = asyncio.current_task(self._loop)
        assert task
        try:
            return await sampler.run(check)
        finally:  # A done callback would cost another turn of the event loop.
            self.finished.append(task)
            self._wake()

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)
