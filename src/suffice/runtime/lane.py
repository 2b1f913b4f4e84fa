"""One arm's share of one question: its tally, what its samples cost, and how many more fit."""

import math
from collections.abc import Sequence

from suffice.answers import Reader
from suffice.control import Tally
from suffice.errors import BackendError
from suffice.model import Arm
from suffice.result import Sample, Usage
from suffice.runtime.funding import fund, likely_cost, likely_reply, sample_demand
from suffice.runtime.journal import SampleLog
from suffice.runtime.ledger import Ledger, Purse
from suffice.runtime.sample import Sampler

LONG_TEXT = 160
"""Characters beyond the answer itself. Independent samples this long hardly ever match."""
_QUICKEST_CALL = 0.5
"""Calls faster than this differ by noise, so lateness is never measured against less."""


class Lane:
    def __init__(self, position: int, arm: Arm, reader: Reader, question_size: int) -> None:
        self.position, self.arm, self.reader = position, arm, reader
        self.tally = Tally()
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
        self._tokens = self._usd = 0.0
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
            allowed = patience * max(usual, _QUICKEST_CALL)
            for sampler in self._running:
                sent = [call.sent_at for call in sampler.active if call.sent_at is not None]
                late_at = min(sent, default=math.inf) + allowed
                if late_at <= now + 1e-6:
                    self.tally.late += 1
                else:
                    due = min(due, late_at)
        return due

    def count(self, sample: Sample, usage: Usage) -> None:
        self.tally.add(sample.answer, usage.completion_tokens)
        replies = [call for call in sample.calls if call.replied]
        self._priced += bool(replies)
        for call in replies:
            self._tokens += call.tokens.prompt + call.tokens.completion
            self._usd += call.usd or 0
            self._replies += 1
            self._reply_tokens += call.tokens.completion
            self._slowest_call = max(self._slowest_call, call.seconds)
        if sample.text and sample.answer is not None and self._repeats >= 0:
            is_long = len(sample.text) - len(sample.answer) >= LONG_TEXT
            same = is_long and self._only_text in (None, sample.text)
            self._only_text, self._repeats = sample.text, self._repeats + 1 if same else -1

    @property
    def is_parroting(self) -> bool:
        """Every vote so far is the same long text, so they are really one vote."""
        return self._repeats >= 2

    def refresh(self, ledger: Ledger, *, in_dollars: bool) -> None:
        """Bring the tally's room and cost up to date."""
        if self._priced:
            tokens, usd = self._tokens / self._priced, self._usd / self._priced
        else:
            tokens, usd = likely_cost(self.arm, self._size)
        room = ledger.samples + len(self.unfinished)
        if ledger.limits_cost and self._priced:
            fits = min(ledger.tokens / max(tokens, 1), ledger.usd / usd if usd else math.inf)
            room = min(room, max(0, fits - self.tally.pending))
        self.tally.room = 0 if self.broke or self.failure or self.is_parroting else int(room)
        self.tally.cost = max(usd if in_dollars else tokens, 1e-12)

    def fund(self, shares: Sequence[tuple[Ledger, float]], *, shared: bool) -> Purse | None:
        if self._replies:
            least = self._reply_tokens / self._replies
        else:
            # One call is worth a try on any budget of its own, but half a debate buys no vote.
            least = likely_reply(self.arm.model) if shared or self.arm.shape.calls > 1 else 0
        return fund(self.arm, sample_demand(self.arm, self._size), shares, least, shared=shared)
