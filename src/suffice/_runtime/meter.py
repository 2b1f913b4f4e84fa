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
from suffice._runtime import caps, costs
from suffice._runtime.allocator import Share
from suffice._runtime.call import MeteredCall, SampleBooks
from suffice._runtime.context import CallContext
from suffice._runtime.ledger import Ledger, Reservation
from suffice._runtime.prompts import PromptSizes
from suffice._runtime.resume import Recall, SampleLog
from suffice._runtime.setup import Setup
from suffice._tasks import cancel_and_wait
from suffice._tokens import TokenRange
from suffice.control.billing import Margins
from suffice.control.poll import Offer
from suffice.errors import BackendError, InputError
from suffice.result import Call, Sample, Usage
from suffice.strategies import NoReply, Shape
from suffice.strategies.arm import Arm

_AMPLE = 200
"""Under a limit that holds this many prompts at a token a byte, a tighter bound gains nothing."""


def is_tight(models: Sequence[Model], budget: Budget, total: Ledger | None, size: int) -> bool:
    """Whether any limit makes it worth bounding a prompt of `size` bytes with care."""
    tokens = min(budget.tokens or math.inf, total.tokens if total else math.inf)
    usd = min(budget.usd or math.inf, total.usd if total else math.inf)
    for model in models:
        if not model.account.replies.counts_tokens:
            return True  # The bound is what gets booked.
        if model.shared or _AMPLE * size > min(tokens, model.account.limiter.tpm):
            return True
        if usd < math.inf and _AMPLE * costs.worst_calls(model, size).usd > usd:
            return True
    return False


class SampleMeter:
    """One sample's calls, from this run and earlier ones. They take turns if `one_at_a_time`.

    `judges_turn` is shared by the question's samples, for judges' calls that must take turns.
    """

    def __init__(
        self,
        context: CallContext,
        reservation: Reservation | None,
        recall: Recall | None,
        *,
        one_at_a_time: bool = False,
        judges_turn: asyncio.Lock | None = None,
    ) -> None:
        self._context, self._recall, self._judges_turn = context, recall, judges_turn
        self._turn = asyncio.Lock() if one_at_a_time else None
        self._made: list[Call] = []
        self._books = SampleBooks(reservation, recall.log if recall else None, self._made.append)
        self._is_judging = False
        self._active: dict[MeteredCall, asyncio.Task[Any] | None] = {}
        self.last_failure: BackendError | None = None

    @property
    def calls(self) -> Sequence[Call]:
        return (*self._recall.calls, *self._made) if self._recall else tuple(self._made)

    @property
    def log(self) -> SampleLog | None:
        return self._books.log

    @property
    def sent_at(self) -> float:
        """When the oldest of its calls in flight left. Time in a queue doesn't count."""
        return min([call.timed_from for call in self._active], default=math.inf)

    async def call(
        self, model: Model, messages: Sequence[Message], params: Mapping[str, Any]
    ) -> Choice:
        key = b""
        if self._recall:
            key, stored = self._recall.find(model, messages, judging=self._is_judging)
            if stored:
                return stored
        context = self._context.apart(messages) if self._is_judging else self._context
        call = MeteredCall(context, self._books, model, messages, params, key)
        self._active[call] = asyncio.current_task()
        try:
            if self._turn is None:
                return await call.choice()
            async with self._turn:
                return await call.choice()
        finally:
            del self._active[call]
            self.last_failure = call.last_failure or self.last_failure

    async def call_judge(self, judge: Model, messages: Sequence[Message]) -> Choice:
        """Once the strategy is over. The judge's own cap takes the place of the sample's."""
        self._is_judging = True
        self._books.on_call = lambda call: self._made.append(call._replace(judging=True))
        reservation, verdict = self._books.reservation, costs.worst_calls(judge, 0)
        if reservation and judge.max_tokens and self._judges_turn:
            reservation.cap = judge.max_tokens
            if reservation.largest_cap(verdict) < caps.possible_reply(judge, judge.max_tokens):
                # As with samples, a server that ignores caps then passes a limit by one call only.
                async with self._judges_turn:
                    if reservation.largest_cap(verdict) < costs.likely_reply(judge):
                        raise NoReply("budget", "The budget can't cover a verdict.")
                    return await self.call(judge, messages, judge.params)
        return await self.call(judge, messages, judge.params)

    async def cancel_calls(self) -> None:
        if self._active:
            await cancel_and_wait(set(filter(None, self._active.values())))

    def close(self) -> None:
        if self._books.reservation:
            self._books.reservation.close()


class _ArmCosts:
    """What one arm's samples cost on this question."""

    def __init__(
        self, arm: Arm, sizes: PromptSizes, instruction: str, judges: Sequence[Model]
    ) -> None:
        self.arm, self._sizes, self._instruction, self._judges = arm, sizes, instruction, judges
        self._judged_tokens = self._judged_usd = 0.0
        self._tokens = self._usd = 0.0
        self._samples = self._replies = self._reply_tokens = 0
        self._worst: list[costs.WorstCase] = []
        self.was_cut_short = False
        """A cap of our own cut the last reply off, so the length that it needs is unknown."""

    def worst_cases(self) -> list[costs.WorstCase]:
        """For the whole sample, and then for as little of it as still gives a vote."""
        if not self._worst:
            whole = self.arm.shape
            shapes = [whole, Shape(whole.essential)] if whole.essential else [whole]
            self._worst = [costs.worst_sample(self.arm, shape, self._prompt) for shape in shapes]
            if self._judges:
                judging = [costs.worst_judging(j, self._prompt(j).most) for j in self._judges]
                self._worst = [sum(judging, self._worst[0]), self._worst[-1]]
        return self._worst

    @property
    def mean(self) -> tuple[float, float] | None:
        """Tokens and dollars a sample, once one has replied."""
        samples = self._samples
        return (self._tokens / samples or 1, self._usd / samples) if samples else None

    @property
    def mean_reply(self) -> float | None:
        return self._reply_tokens / self._replies if self._replies else None

    def with_judging(self, margins: Margins, *, in_usd: bool) -> Margins:
        """Each sample is judged by a call of its own, however cheaply its prompt is shared."""
        spent = (self._judged_usd, self._usd) if in_usd else (self._judged_tokens, self._tokens)
        if not spent[0]:
            return margins
        judged = spent[0] / spent[1]
        sample, round_ = margins.sample * (1 - judged) + judged, margins.round * (1 - judged)
        return Margins(max(round(sample, 2), 0.01), round(round_, 2))

    def guess(self, like: Model) -> tuple[float, float]:
        return costs.likely_sample(self.arm, self._prompt(self.arm.model).likely, like)

    def _prompt(self, model: Model) -> TokenRange:
        return self._sizes.of_question(model, self._instruction)

    def add(self, sample: Sample) -> None:
        before = self._replies
        for call in sample.calls:
            if call.replied:
                self._tokens += call.tokens.prompt + call.tokens.completion
                self._usd += call.usd or 0
                if call.judging:
                    self._judged_tokens += call.tokens.prompt + call.tokens.completion
                    self._judged_usd += call.usd or 0
                else:
                    self._reply_tokens += call.tokens.completion
                    self._replies += 1
        self._samples += self._replies > before
        if self._replies > before:
            self.was_cut_short = sample.outcome == "budget"
        self._worst = []  # The reply may have shown the prompt's size, or a dearer tier.


class Meter:
    """`instructions` has each arm's wording. `share` is the question's part in a batch."""

    def __init__(
        self,
        setup: Setup,
        instructions: Sequence[str],
        budget: Budget,
        context: CallContext,
        share: Share | None,
        judges: Sequence[Model],
    ) -> None:
        self._setup, self._context, self._share = setup, context, share
        self._judges_turn = asyncio.Lock() if judges else None
        self._arms = [
            _ArmCosts(arm, context.sizes, text, judges)
            for arm, text in zip(setup.arms, instructions, strict=True)
        ]
        self._own = Ledger(budget, samples=UNSTATED_SAMPLES)
        self._total = share.total if share and share.total.limits_cost else None
        self._paying = [each for each in (self._own, self._total) if each and each.limits_cost]
        for model in setup.models:
            has_limit = self._paying or (model.shared and model.shared.usd)
            if has_limit and not context.sizes.is_bounded(model):
                raise InputError(
                    "The tokens in a sound, video or file can't be known before it is sent, so a "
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

    def offer(self, arm: int, pending: int, prepaid: int) -> Offer:
        """`prepaid` samples are stored ones, which the budget has already counted."""
        own, room, spent = self._own, self._own.samples + prepaid, self._arms[arm]
        # A longer strategy's calls differ from each other, so its samples share less.
        is_plain = spent.arm.shape.calls == 1
        margins = self._context.sharing.margins(spent.arm.model) if is_plain else Margins()
        if self._judges_turn:
            margins = spent.with_judging(margins, in_usd=bool(self._setup.prices))
        if mean := spent.mean:
            tokens, usd = mean
            fits = min(own.tokens / tokens, own.usd / usd if usd else math.inf)
            # Without counts the mean is of past caps, and the next cap may be far lower.
            if spent.arm.model.account.replies.counts_tokens:
                room = min(room, max(0, fits - pending))
        else:
            tokens, usd = spent.guess(self._arms[0].arm.model) if self._unit else (1, 1)
        cost = (usd if self._unit == "usd" else tokens) or 1e-12
        return Offer(0 if arm in self._unaffordable else int(room), cost, margins)

    async def open(
        self, arm: int, round_size: int, recall: Recall | None, *, prepaid: bool
    ) -> SampleMeter | None:
        """Reserve one of a round's samples, or give None if that can't be done now."""
        reservation, is_exposed = None, False
        if self._paying:
            if not (reserved := await self._reserve(self._arms[arm], round_size)):
                if not self._in_flight:
                    self._unaffordable.add(arm)
                return None
            reservation, is_exposed = reserved
        self._own.take_samples(not prepaid)
        self._in_flight += 1
        return SampleMeter(
            self._context,
            reservation,
            recall,
            one_at_a_time=is_exposed,
            judges_turn=self._judges_turn,
        )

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

    async def _reserve(self, spent: _ArmCosts, round_size: int) -> tuple[Reservation, bool] | None:
        arm, total = spent.arm, self._total
        while True:
            cases = spent.worst_cases()
            share = self._share_cap(cases[0], round_size)
            wanted = caps.sample_cap(
                arm,
                share,
                spent.mean_reply,
                rationed=self._rationed_cap(cases[0]),
                alone=round_size == 1 and not total,
                under_total=bool(total),
                was_cut_short=spent.was_cut_short,
            )
            # If a whole sample would leave its replies too little room, its essential calls get it.
            worst = cases[0]
            if len(cases) > 1:
                room = min(worst.largest_cap(left.tokens, left.usd) for left in self._paying)
                if room < max(wanted.least, min(wanted.wanted, caps.ample_cap(arm.model))):
                    worst = cases[1]
            is_whole = worst is cases[0]
            if funds := caps.funding(arm, worst, wanted, self._paying, total, is_whole=is_whole):
                return Reservation(self._paying, funds.cap, *worst.at(funds.held)), funds.is_exposed
            fits_alone = self._own.largest_cap(worst) >= wanted.least
            if self._in_flight or not (total and total.reservations and fits_alone):
                return None
            await total.next_release()  # Only other questions' reservations are in the way.

    def _rationed_cap(self, worst: costs.WorstCase) -> float:
        """A question's last sample isn't rationed, since none could follow if it were cut off."""
        if not (total := self._total) or self._own.samples <= 1:
            return math.inf
        samples = total.questions * self._own.samples
        return worst.largest_cap(total.tokens / samples, total.usd / samples)

    def _share_cap(self, worst: costs.WorstCase, round_size: int) -> float:
        """More parts than samples, so that retries and later samples find something left."""
        batch = 8 * self._share.capacity if self._share else 0
        parts = [(left, 2 * round_size if left is self._own else batch) for left in self._paying]
        return min(worst.largest_cap(left.tokens / n, left.usd / n) for left, n in parts)
