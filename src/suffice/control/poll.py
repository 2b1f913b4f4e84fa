"""One question's vote, from the first decision to the last.

`Poll` holds the tallies and is their only writer. Its `run` is the one loop that drives a
controller: ask it, start the samples that it wants, wait for news, and ask again. Where samples
come from is a `Source`'s business. In production that is asyncio tasks under a budget, and in a
replay it is a recording, whose source never suspends and so needs no event loop.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from suffice.control.state import Controller, Decision, Stop, Tally, Verdict
from suffice.result import Vote

QUICKEST_CALL = 0.5
"""Calls faster than this differ by noise, so lateness is never measured against less."""


class Source(Protocol):
    def offer(self, arm: int) -> tuple[int, float]:
        """How many more of the arm's samples can be paid for, and what one is likely to cost."""

    async def start(self, decision: Decision, arms: Sequence[int]) -> bool:
        """Start a sample on each of `arms`, as far as possible, and tell the poll of each.

        It sees every decision, the last included. False means that no sample could be had.
        """

    async def collect(self) -> None:
        """Wait until a sample finishes or turns late, and tell the poll."""


class Poll:
    def __init__(self, controller: Controller, arms: int) -> None:
        self.controller = controller
        self.tallies = [Tally() for _ in range(arms)]
        self._patience = controller.patience or math.inf
        self._slowest = [0.0] * arms

    @property
    def in_flight(self) -> int:
        return sum([tally.pending for tally in self.tallies])

    async def run(self, source: Source) -> Stop:
        while True:
            for arm, tally in enumerate(self.tallies):
                tally.room, tally.cost = source.offer(arm)
            decision = self.controller.decide(self.tallies)
            granted = await source.start(decision, self._in_turn(decision))
            if decision.stop:
                return decision.stop
            if self.in_flight:
                await source.collect()
            elif not granted:
                return "budget"

    def verdict(self) -> Verdict:
        return self.controller.verdict(self.tallies)

    def started(self, arm: int) -> None:
        self.tallies[arm].pending += 1

    def ended(self, arm: int) -> None:
        self.tallies[arm].pending -= 1

    def count(self, arm: int, vote: Vote, slowest_call: float) -> None:
        self.tallies[arm].add(vote)
        self._slowest[arm] = max(self._slowest[arm], slowest_call)

    def recount(self, arm: int, votes: Iterable[Vote]) -> None:
        """Replace an arm's votes, because answers have been grouped anew."""
        old = self.tallies[arm]
        new = self.tallies[arm] = Tally(old.room, old.cost, old.pending, old.late)
        for vote in votes:
            new.add(vote)

    def mark_late(
        self, arm: int, sent: Iterable[float], now: float, usual: Mapping[int, float]
    ) -> float:
        """Count the late among calls that left at these times, and say when another will be."""
        late, due = 0, math.inf
        if slowest := self._slowest[arm] or usual.get(arm):
            allowed = self._patience * max(slowest, QUICKEST_CALL)
            for at in sent:
                if at + allowed <= now + 1e-6:
                    late += 1
                else:
                    due = min(due, at + allowed)
        self.tallies[arm].late = late
        return due

    def _in_turn(self, decision: Decision) -> Sequence[int]:
        """An arm for each sample wanted. If only some can start, arms with the fewest go first."""
        if decision.stop or not decision.launch:
            return ()
        turns = [
            (len(tally.votes) + tally.pending + turn, arm)
            for arm, (tally, count) in enumerate(zip(self.tallies, decision.launch, strict=False))
            for turn in range(min(count, tally.room))
        ]
        return [arm for _, arm in sorted(turns)]
