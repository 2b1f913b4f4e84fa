"""One question's samples in flight: their tasks, and which have finished or are late."""

import asyncio
import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from suffice._runtime.resume import SampleLog
from suffice._runtime.sample import Sampler
from suffice._runtime.setup import Check
from suffice._tasks import cancel_and_wait
from suffice.control.poll import QUICKEST_CALL, Poll
from suffice.result import Sample


class Started(NamedTuple):
    arm: int
    sampler: Sampler
    log: SampleLog | None
    place: int = -1
    """Its place in the order of starting. A stored sample has none."""


class RunningSamples:
    def __init__(self, poll: Poll) -> None:
        self._poll = poll
        self._patience = poll.controller.patience or math.inf
        self._loop = asyncio.get_running_loop()
        self._tasks: dict[asyncio.Task[Sample], Started] = {}
        """Until they are taken, finished ones included."""
        self._finished: deque[asyncio.Task[Sample]] = deque()
        self._news: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._may_be_late = False

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, arm: int, sampler: Sampler, log: SampleLog | None, check: Check | None) -> None:
        task = self._loop.create_task(self._run(sampler, check))
        self._tasks[task] = Started(arm, sampler, log, self._poll.started(arm))

    async def news(self) -> None:
        """Wait for a sample to finish or to turn late."""
        if not self._finished:
            self._news = self._loop.create_future()
            await self._news

    def take_finished(self) -> Iterator[tuple[Started, Sample]]:
        """An error in a sample is raised here."""
        while self._finished:
            task = self._finished.popleft()
            sample = task.result()
            yield self._take(task), sample
        if self._may_be_late:
            self._mark_late()

    async def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._patience = math.inf
        if self._tasks:
            await cancel_and_wait(self._tasks)

    def take_cancelled(self, *, out_of_time: bool) -> Iterator[tuple[Started, Sample]]:
        """After `cancel`, all the rest. Some may have finished just in time."""
        for task in list(self._tasks):
            started, failed = self._take(task), task.cancelled() or task.exception()
            sampler = started.sampler
            if not failed:
                yield started, task.result()
            elif out_of_time and sampler.unscored:  # A slow scorer mustn't cost the reply.
                yield started, sampler.unscored._replace(calls=sampler.meter.calls)
            else:
                yield started, sampler.without_vote("cancelled")

    def on_send(self) -> None:
        if self._timer is None and self._patience < math.inf:
            # No call can be late sooner than this, and most questions end before it.
            self._timer = self._loop.call_later(self._patience * QUICKEST_CALL, self._mark_late)

    def _take(self, task: asyncio.Task[Sample]) -> Started:
        started = self._tasks.pop(task)
        self._poll.ended(started.arm, started.place)
        return started

    def _mark_late(self) -> None:
        """Count the late samples, and set a timer for when there could next be another."""
        self._may_be_late = True
        if self._timer:
            self._timer.cancel()
        poll, now, due = self._poll, self._loop.time(), math.inf
        for arm, tally in enumerate(poll.tallies):
            before = tally.late
            sent = [each.sampler.meter.sent_at for each in self._tasks.values() if each.arm == arm]
            due = min(due, poll.mark_late(arm, sent, now))
            if tally.late > before:
                self._wake()
        self._timer = self._loop.call_at(due, self._mark_late) if due < math.inf else None

    async def _run(self, sampler: Sampler, check: Check | None) -> Sample:
        task = asyncio.current_task(self._loop)
        assert task
        try:
            return await sampler.run(check)
        finally:  # A done callback would cost another turn of the event loop.
            self._finished.append(task)
            self._wake()

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)
