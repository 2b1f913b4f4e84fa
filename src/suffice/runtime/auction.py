"""A batch's total budget, sold a sample at a time to the question that gains most from it."""

import asyncio
import heapq
import math
from itertools import count

from suffice.budget import Budget
from suffice.result import Usage
from suffice.runtime.ledger import Ledger

_PLENTY = 16
"""With this many samples in hand for each open question, nobody needs to queue."""
_CAUTION = 4
"""Only one such part of what is left is in flight, so that late news can still steer the rest."""


class Auction:
    """An equal share is set aside for each question until it has had its first sample.

    `questions` counts the batch, and `fresh` those with nothing stored. `spent` is earlier runs'.
    """

    def __init__(
        self, total: Budget | None, capacity: int, questions: int, fresh: int, spent: Usage
    ) -> None:
        self._now = asyncio.get_running_loop().time
        self.total = Ledger(total)
        self.deadline = self._now() + ((total and total.seconds) or math.inf)
        self.capacity = capacity
        """Samples in flight that keep the backend full."""
        self.changed = asyncio.Event()
        self.busy = self.open = self.arriving = self.waiting = self.finished = 0
        self.unserved = fresh
        self.starved = False
        """The best bid can't be paid for."""
        whole = self._left()
        self.total.samples -= spent.samples
        self.total.spend(spent.tokens, spent.usd or 0)
        self._at_start = self._left()
        self._share = {
            limit: max(0, min(whole[limit] / max(questions, 1), left / max(fresh, 1)))
            for limit, left in self._at_start.items()
        }
        self._bids: list[tuple[float, int, Seat, asyncio.Future[int]]] = []
        self._order = count()

    @property
    def has_capacity(self) -> bool:
        return self.busy + self.arriving < self.capacity

    def sell(self) -> None:
        """Grant the best bids, while there is money and capacity for them."""
        self.starved = False
        while self._bids and self.busy < self.capacity:
            _, _, seat, answer = self._bids[0]
            if not answer.done():
                spare = self.affordable(self.unserved - seat.fresh)
                if spare < 1 and not (seat.fresh and self.total.samples >= 1):
                    self.starved = True
                    return
                if not seat.fresh and self.busy and self.busy * _CAUTION > self.affordable(0):
                    return
                seat.grant(max(1, int(min(seat.wanted, spare / (2 * self.open)))))
            heapq.heappop(self._bids)

    def affordable(self, set_aside: int) -> float:
        """About how many more samples fit, beyond those in flight and `set_aside` shares."""
        most = math.inf
        for limit, left in self._left().items():
            spare = left - set_aside * self._share[limit]
            if limit == "samples":
                most = min(most, spare)
            elif not self.finished:
                most = min(most, 0 if self.busy or spare <= 0 else 1)
            elif (used := self._at_start[limit] - left) > 0:
                most = min(most, spare * self.finished / used - self.busy)
        return most

    def has_plenty(self, seat: "Seat") -> bool:
        needed = max(seat.wanted, _PLENTY * self.open)
        return self.affordable(self.unserved - seat.fresh) >= needed

    def enter(self, worth: float, seat: "Seat", answer: "asyncio.Future[int]") -> None:
        heapq.heappush(self._bids, (-worth, next(self._order), seat, answer))

    def _left(self) -> dict[str, float]:
        total = self.total
        left = {"samples": total.samples, "tokens": total.tokens, "usd": total.usd}
        left["seconds"] = self.deadline - self._now()
        return {limit: amount for limit, amount in left.items() if amount < math.inf}


class Seat:
    """One open question's dealings with the auction."""

    def __init__(self, auction: Auction, *, fresh: bool) -> None:
        self._auction = auction
        self.total, self.capacity, self.deadline = auction.total, auction.capacity, auction.deadline
        self.fresh = fresh
        self.wanted = self._held = 0
        self._arriving = True
        self._answer: asyncio.Future[int] | None = None
        auction.open += 1
        auction.arriving += 1

    async def bid(self, wanted: int, worth: float) -> int:
        """How many of the wanted samples may start. With none in flight, 0 ends the question."""
        auction = self._auction
        self.wanted = wanted
        self._arrive()
        if auction.has_plenty(self):
            return self.grant(wanted)
        if self._held:
            return 0  # Its next bid will be better informed.
        answer: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._answer = answer
        auction.waiting += 1
        auction.enter(math.inf if self.fresh else worth, self, answer)
        return await answer

    def grant(self, samples: int) -> int:
        auction = self._auction
        auction.busy += samples
        self._held += samples
        self.total.samples -= samples
        if self.fresh:
            self.fresh = False
            auction.unserved -= 1
        if answer := self._answer:
            self._answer = None
            auction.waiting -= 1
            if not answer.done():
                answer.set_result(samples)
        return samples

    def hold_only(self, in_flight: int, *, finished: bool = False) -> None:
        """Hand back samples that have finished, or that were granted and never started."""
        auction, returned = self._auction, self._held - in_flight
        self._held = in_flight
        auction.busy -= returned
        if finished:
            auction.finished += returned
        else:
            self.total.samples += returned
        auction.changed.set()

    @property
    def is_waiting(self) -> bool:
        return self._answer is not None

    def leave(self) -> None:
        self._arrive()
        self.grant(0)
        self.hold_only(0, finished=True)
        self._auction.open -= 1

    def _arrive(self) -> None:
        self._auction.arriving -= self._arriving
        self._arriving = False
        self._auction.changed.set()
