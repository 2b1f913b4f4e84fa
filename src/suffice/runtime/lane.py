"""One arm's share of one question: its tally, what its samples cost, and how many more fit."""

import math
from collections.abc import Sequence
from typing import Literal

from suffice.answers import Reader
from suffice.arm import Arm
from suffice.control import Tally
from suffice.errors import BackendError
from suffice.result import Sample
from suffice.runtime.funding import (
    SMALLEST_CAP,
    fund,
    likely_cost,
    likely_reply,
    sample_demand,
    wanted_cap,
)
from suffice.runtime.journal import SampleLog
from suffice.runtime.ledger import Demand, Ledger, Purse
from suffice.runtime.sample import Sampler

LONG_TEXT = 160
"""Characters beyond the answer itself. Independent samples this long hardly ever match."""
QUICKEST_CALL = 0.5
"""Calls faster than this differ by noise, so lateness is never measured against less."""

CostUnit = Literal["usd", "tokens"] | None
"""None where there is nothing to compare a sample's cost with."""


class Lane:
    def __init__(self, position: int, arm: Arm, reader: Reader, question_size: int) -> None:
        self.position, self.arm, self.reader = position, arm, reader
        self.tally = Tally()
        self.grouping = reader.grouping()
        self.started = 0
        self.broke = False
        """The budget can't fund this arm again."""
        self.failure: BackendError | None = None
        """Why its last sample gave up, if no reply has come since."""
        self.unfinished: list[SampleLog] = []
        """Stored samples that an earlier run left half done."""
        self._running: set[Sampler] = set()
        self._slowest_call = 0.0
        self._size = question_size + len(reader.instruction.encode())
        self._demand: Demand | None = None
        self._cap = self._least = self._tokens = self._usd = 0.0
        self._priced = self._replies = self._reply_tokens = 0
        self._only_text: str | None = None
        self._repeats = 0

    def begin(self, sampler: Sampler) -> None:
        self._running.add(sampler)
        self.tally.pending += 1

    def end(self, sampler: Sampler) -> None:
        self._running.remove(sampler)
        self.tally.pending -= 1

    def mark_late(self, patience: float, now: float) -> float:
        """Count the stragglers, and say when there could next be another.

        Time in the limiter's queue doesn't count: a hedge would wait in the same queue.
        """
        self.tally.late, due = 0, math.inf
        if usual := self._slowest_call or self.arm.model.account.slowest:
            allowed = patience * max(usual, QUICKEST_CALL)
            for sampler in self._running:
                sent = [call.sent_at for call in sampler.active if call.sent_at is not None]
                late_at = min(sent, default=math.inf) + allowed
                if late_at <= now + 1e-6:
                    self.tally.late += 1
                else:
                    due = min(due, late_at)
        return due

    def count(self, sample: Sample) -> None:
        written, replies = 0, self._replies
        for call in sample.calls:
            if call.replied:
                prompt, completion = call.tokens[:2]
                written += completion
                self._tokens += prompt + completion
                self._usd += call.usd or 0
                self._replies += 1
                if call.seconds > self._slowest_call:
                    self._slowest_call = call.seconds
        self.tally.add(sample.answer, written)
        self._reply_tokens += written
        self._priced += self._replies > replies
        if self._repeats >= 0 and sample.text and sample.answer is not None:
            is_long = len(sample.text) - len(sample.answer) >= LONG_TEXT
            same = is_long and self._only_text in (None, sample.text)
            self._only_text, self._repeats = sample.text, self._repeats + 1 if same else -1

    @property
    def is_parroting(self) -> bool:
        """Every vote so far is the same long text, so they are really one vote."""
        return self._repeats >= 2

    def refresh(self, ledger: Ledger, unit: CostUnit) -> None:
        """Bring the tally's room and cost up to date."""
        tally, room = self.tally, ledger.samples + len(self.unfinished)
        if self._priced:
            tokens, usd = self._tokens / self._priced or 1, self._usd / self._priced
            fits = min(ledger.tokens / tokens, ledger.usd / usd if usd else math.inf)
            if fits - tally.pending < room:
                room = max(0, fits - tally.pending)
        else:
            tokens, usd = likely_cost(self.arm, self._size) if unit else (1, 1)
        tally.room = 0 if self.broke or self.failure or self.is_parroting else int(room)
        tally.cost = (usd if unit == "usd" else tokens) or 1e-12

    def size_wave(self, shares: Sequence[tuple[Ledger, float]], *, shared: bool) -> None:
        """Work out what each of the samples that are about to start should reserve."""
        self._demand = self._demand or sample_demand(self.arm, self._size)
        self._cap = wanted_cap(self.arm, self._demand, shares, shared=shared)
        if self._replies:
            least = self._reply_tokens / self._replies
        else:
            # One call is worth a try on any budget of its own, but half a debate buys no vote.
            least = likely_reply(self.arm.model) if shared or self.arm.shape.calls > 1 else 0
        self._least = min(self._cap, max(least, SMALLEST_CAP))

    def fits(self, ledger: Ledger) -> bool:
        assert self._demand
        return ledger.largest_cap(self._demand) >= self._least

    def fund(self, ledgers: Sequence[Ledger], *, shared: bool) -> Purse | None:
        assert self._demand
        return fund(self.arm, self._demand, ledgers, self._cap, self._least, shared=shared)
