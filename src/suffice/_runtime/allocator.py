"""Sharing a batch's total among its questions.

Handing a total out first come, first served would starve the last questions. Equal shares would
waste it on easy ones. So the allocator does both in turn:

- An equal share is set aside for each question until it has had its first sample.
- While there is plenty beyond those shares, every request for samples is granted at once.
- When the rest runs short, requests queue by how much accuracy the controller expects from them,
  and the best are granted first. Only a part of what is left is in flight at a time, so that the
  replies can still steer the remainder.

Limits in tokens, dollars and seconds are turned into samples at the batch's mean rate so far. That
is only a plan. The hard limit is kept by the ledger, in which each sample is then reserved.

The allocator also counts the samples in flight, so that the batch opens just enough questions to
keep its backends full.
"""

import asyncio
import heapq
import math
from itertools import count

from suffice._budget import Budget
from suffice._runtime.ledger import Ledger
from suffice.result import Usage

_PLENTY = 16
"""With this many samples in hand for each open question, nobody needs to queue."""
_CAUTION = 4
"""Only one such part of what is left is in flight."""


class Share:
    """One open question's handle on the allocator, which keeps all the state."""

    def __init__(self, allocator: "Allocator") -> None:
        self._allocator = allocator
        self.total, self.capacity = allocator.total, allocator.capacity
        self.deadline, self.samples_each = allocator.deadline, allocator.samples_each

    async def request(self, wanted: int, worth: float) -> int:
        """How many of the wanted samples may start. With none in flight, 0 ends the question."""
        return await self._allocator.request(self, wanted, worth)

    def hold_only(self, in_flight: int, *, finished: bool = False) -> None:
        """Hand back samples that have finished, or that were granted and never started."""
        self._allocator.hold_only(self, in_flight, finished=finished)


class Allocator:
    """`questions` counts the batch, and `owed` those with nothing stored. `spent` is past runs'."""

    def __init__(
        self, total: Budget | None, capacity: int, questions: int, owed: int, spent: Usage
    ) -> None:
        self._now = asyncio.get_running_loop().time
        self.total = Ledger(total, questions=questions)
        self.deadline = self._now() + ((total and total.seconds) or math.inf)
        self.capacity = capacity
        """Samples in flight that keep the backends full."""
        samples = total and total.samples
        self.samples_each = max(samples // max(questions, 1), 1) if samples else math.inf
        self.changed = asyncio.Event()
        self._held: dict[Share, int] = {}
        """Every open question, with its samples in flight."""
        self._unheard: set[Share] = set()
        """Open questions that haven't yet asked for anything."""
        self._owed_first: set[Share] = set()
        self._waiting: dict[Share, tuple[int, asyncio.Future[int]]] = {}
        self._queue: list[tuple[float, int, Share, asyncio.Future[int]]] = []
        self._order = count()
        self._in_flight = self._finished = 0
        self._owed = owed
        self._is_short = False
        """The best request can't be paid for."""
        whole = self._left()
        self.total.take_samples(spent.samples)
        self.total.spend(spent.tokens, spent.usd or 0)
        self._at_start = self._left()
        self._equal_share = {
            limit: max(0, min(whole[limit] / max(questions, 1), left / max(owed, 1)))
            for limit, left in self._at_start.items()
        }

    @property
    def has_capacity(self) -> bool:
        return self._in_flight + len(self._unheard) < self.capacity

    @property
    def open_questions(self) -> int:
        return len(self._held)

    @property
    def all_are_waiting(self) -> bool:
        return len(self._waiting) == len(self._held)

    def is_starved(self, share: Share) -> bool:
        return self._is_short and share in self._waiting

    def join(self, *, owed: bool) -> Share:
        share = Share(self)
        self._held[share] = 0
        self._unheard.add(share)
        if owed:
            self._owed_first.add(share)
        return share

    def leave(self, share: Share) -> None:
        self._unheard.discard(share)
        self.refuse(share)
        self.hold_only(share, 0, finished=True)
        del self._held[share]

    async def request(self, share: Share, wanted: int, worth: float) -> int:
        self._unheard.discard(share)
        self.changed.set()
        if self._spare_for(share) >= max(wanted, _PLENTY * len(self._held)):
            return self._grant(share, wanted)
        if self._held[share]:
            return 0  # It will know more when it asks again.
        granted: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting[share] = wanted, granted
        priority = -math.inf if share in self._owed_first else -worth
        heapq.heappush(self._queue, (priority, next(self._order), share, granted))
        return await granted

    def refuse(self, share: Share) -> None:
        self._grant(share, 0)

    def hold_only(self, share: Share, in_flight: int, *, finished: bool) -> None:
        returned, self._held[share] = self._held[share] - in_flight, in_flight
        self._in_flight -= returned
        if finished:
            self._finished += returned
        else:
            self.total.take_samples(-returned)
        self.changed.set()

    def grant_best(self) -> None:
        """Serve the queue, while there is money and capacity."""
        self._is_short = False
        while self._queue and self._in_flight < self.capacity:
            _, _, share, granted = self._queue[0]
            if not granted.done():
                spare, is_owed = self._spare_for(share), share in self._owed_first
                if spare < 1 and not (is_owed and self.total.samples >= 1):
                    self._is_short = True
                    return
                if not is_owed and self._in_flight * _CAUTION > max(self._affordable(0), 0):
                    return
                fair = spare / (2 * len(self._held))
                self._grant(share, max(1, int(min(self._waiting[share][0], fair))))
            heapq.heappop(self._queue)

    def _grant(self, share: Share, samples: int) -> int:
        self._in_flight += samples
        self._held[share] += samples
        self.total.take_samples(samples)
        if share in self._owed_first:
            self._owed_first.remove(share)
            self._owed -= 1
        if (waiting := self._waiting.pop(share, None)) and not waiting[1].done():
            waiting[1].set_result(samples)
        return samples

    def _spare_for(self, share: Share) -> float:
        return self._affordable(self._owed - (share in self._owed_first))

    def _affordable(self, set_aside: int) -> float:
        """About how many more samples fit, beyond those in flight and `set_aside` shares."""
        most = math.inf
        for limit, left in self._left().items():
            spare = left - set_aside * self._equal_share[limit]
            if limit == "samples":
                most = min(most, spare)
            elif not self._finished:
                most = min(most, 0 if self._in_flight or spare <= 0 else 1)
            elif (used := self._at_start[limit] - left) > 0:
                most = min(most, spare * self._finished / used - self._in_flight)
        return most

    def _left(self) -> dict[str, float]:
        total = self.total
        left = {"samples": total.samples, "tokens": total.tokens, "usd": total.usd}
        left["seconds"] = self.deadline - self._now()
        return {limit: amount for limit, amount in left.items() if amount < math.inf}
