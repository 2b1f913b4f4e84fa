"""The one way to spend. Every call that a question makes goes through its `Meter`.

The meter owns the question's ledger. It says how many more samples each arm can afford, reserves
a sample before it starts, and opens a `SampleMeter`, through which each call is budgeted, limited,
retried, stored and traced.
"""

import asyncio
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from suffice._budget import UNSTATED_SAMPLES, Budget
from suffice._messages import Choice, Message
from suffice._model import Model
from suffice._question import Question, is_text
from suffice._runtime import caps, costs
from suffice._runtime.allocator import Share
from suffice._runtime.call import CallContext, MeteredCall, SampleBooks
from suffice._runtime.ledger import Ledger, Reservation
from suffice._runtime.resume import Recall
from suffice._runtime.setup import Setup
from suffice._tasks import cancel_and_wait
from suffice.errors import BackendError, InputError
from suffice.result import Call, Sample, Usage
from suffice.strategies.arm import Arm


class SampleMeter:
    """One sample's calls, from this run and earlier ones."""

    def __init__(
        self, context: CallContext, reservation: Reservation | None, recall: Recall | None
    ) -> None:
        self._context, self._recall = context, recall
        self._made: list[Call] = []
        self._books = SampleBooks(reservation, recall.log if recall else None, self._made.append)
        self._active: dict[MeteredCall, asyncio.Task[Any] | None] = {}
        self.last_failure: BackendError | None = None

    @property
    def calls(self) -> Sequence[Call]:
        return (*self._recall.calls, *self._made) if self._recall else tuple(self._made)

    @property
    def sent_at(self) -> float:
        """When the oldest of its calls in flight left. Time in a queue doesn't count."""
        return min((c.sent_at for c in self._active if c.sent_at is not None), default=math.inf)

    async def call(
        self, model: Model, messages: Sequence[Message], params: Mapping[str, Any]
    ) -> Choice:
        key = b""
        if self._recall:
            key, stored = self._recall.find(model, messages)
            if stored:
                return stored
        call = MeteredCall(self._context, self._books, model, messages, params, key)
        self._active[call] = asyncio.current_task()
        try:
            return await call.choice()
        finally:
            del self._active[call]
            self.last_failure = call.last_failure or self.last_failure

    async def cancel_calls(self) -> None:
        if self._active:
            await cancel_and_wait(set(filter(None, self._active.values())))

    def close(self) -> None:
        if self._books.reservation:
            self._books.reservation.close()


class _ArmCosts:
    """What one arm's samples cost on this question."""

    def __init__(self, arm: Arm, prompt_size: int) -> None:
        self.arm, self._size = arm, prompt_size
        self._worst: costs.WorstCase | None = None
        self._tokens = self._usd = 0.0
        self._samples = self._replies = self._reply_tokens = 0

    @property
    def worst(self) -> costs.WorstCase:
        self._worst = self._worst or costs.worst_sample(self.arm, self._size)
        return self._worst

    @property
    def mean(self) -> tuple[float, float] | None:
        """Tokens and dollars a sample, once one has replied."""
        samples = self._samples
        return (self._tokens / samples or 1, self._usd / samples) if samples else None

    @property
    def mean_reply(self) -> float | None:
        return self._reply_tokens / self._replies if self._replies else None

    def guess(self) -> tuple[float, float]:
        return costs.likely_sample(self.arm, self._size)

    def add(self, sample: Sample) -> None:
        before = self._replies
        for call in sample.calls:
            if call.replied:
                self._tokens += call.tokens.prompt + call.tokens.completion
                self._reply_tokens += call.tokens.completion
                self._usd += call.usd or 0
                self._replies += 1
        self._samples += self._replies > before


class Meter:
    """`sizes` has the bytes of each arm's prompt. `share` is the question's part in a batch."""

    def __init__(
        self,
        setup: Setup,
        question: Question,
        sizes: Sequence[int],
        budget: Budget,
        context: CallContext,
        share: Share | None,
    ) -> None:
        self._setup, self._context, self._share = setup, context, share
        self._arms = [_ArmCosts(arm, size) for arm, size in zip(setup.arms, sizes, strict=True)]
        self._own = Ledger(budget, samples=UNSTATED_SAMPLES)
        self._total = share.total if share and share.total.limits_cost else None
        self._paying = [each for each in (self._own, self._total) if each and each.limits_cost]
        if self._paying and not is_text(question.messages):
            raise InputError(
                "The tokens in an image, sound or file can't be known before it is sent, so a "
                "token or dollar limit couldn't be kept. Budget this question in samples."
            )
        self._unit: Literal["usd", "tokens"] | None = None
        """None where there is nothing to compare a sample's cost with."""
        if self._total or len(setup.arms) > 1:
            self._unit = "usd" if setup.prices else "tokens"
        self._unaffordable: set[int] = set()
        self._in_flight = 0

    @property
    def has_samples(self) -> bool:
        return self._own.samples >= 1

    @property
    def shares_a_cost_limit(self) -> bool:
        return self._total is not None

    def offer(self, arm: int, pending: int, prepaid: int) -> tuple[int, float]:
        """Room for more samples, and the cost of one. `prepaid` ones are already counted."""
        own, room = self._own, self._own.samples + prepaid
        if mean := self._arms[arm].mean:
            tokens, usd = mean
            fits = min(own.tokens / tokens, own.usd / usd if usd else math.inf)
            room = min(room, max(0, fits - pending))
        else:
            tokens, usd = self._arms[arm].guess() if self._unit else (1, 1)
        cost = (usd if self._unit == "usd" else tokens) or 1e-12
        return 0 if arm in self._unaffordable else int(room), cost

    async def open(
        self, arm: int, round_size: int, recall: Recall | None, *, prepaid: bool
    ) -> SampleMeter | None:
        """Reserve one of a round's samples, or give None if that can't be done now."""
        reservation = None
        if self._paying and not (reservation := await self._reserve(arm, round_size)):
            if not self._in_flight:
                self._unaffordable.add(arm)
            return None
        self._own.take_samples(not prepaid)
        self._in_flight += 1
        return SampleMeter(self._context, reservation, recall)

    def close(self, arm: int, meter: SampleMeter, sample: Sample) -> None:
        meter.close()
        self._in_flight -= 1
        self._setup.spent.add(sample)
        if sample.outcome == "budget" and not sample.calls:
            self._unaffordable.add(arm)
        if sample.outcome != "cancelled":
            self._arms[arm].add(sample)

    def open_stored(self, recall: Recall) -> SampleMeter:
        """For reading a stored sample again, which sends nothing."""
        return SampleMeter(self._context, None, recall)

    def book_stored(self, arm: int, sample: Sample) -> None:
        """Count what an earlier run spent on a sample against this question's budget."""
        spent = Usage.of([sample])
        self._own.take_samples(1)
        self._own.spend(spent.tokens, spent.usd or 0)
        if sample.outcome != "cancelled":
            self._arms[arm].add(sample)

    async def _reserve(self, arm: int, round_size: int) -> Reservation | None:
        spent, total = self._arms[arm], self._total
        while True:
            wanted = caps.sample_cap(
                spent.arm,
                self._share_cap(spent, round_size),
                spent.mean_reply,
                under_total=bool(total),
            )
            if cap := caps.affordable_cap(
                spent.arm.model, spent.worst, wanted, self._paying, total
            ):
                return Reservation(self._paying, cap, *spent.worst.at(cap))
            fits_alone = self._own.largest_cap(spent.worst) >= wanted.least
            if self._in_flight or not (total and total.reservations and fits_alone):
                return None
            await total.next_release()  # Only other questions' reservations are in the way.

    def _share_cap(self, spent: _ArmCosts, round_size: int) -> float:
        """More parts than samples, so that retries and later samples find something left."""
        batch = 8 * self._share.capacity if self._share else 0
        parts = [(left, 2 * round_size if left is self._own else batch) for left in self._paying]
        return min(spent.worst.largest_cap(left.tokens / n, left.usd / n) for left, n in parts)
