"""One call to a model: each attempt reserved, sent, booked, and retried within bounds."""

import asyncio
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from suffice._messages import Caching, Choice, Message, Reply, Request
from suffice._model import Model
from suffice._output import log
from suffice._runtime import costs
from suffice._runtime.caps import CallCap
from suffice._runtime.choices import Unserved
from suffice._runtime.context import CallContext
from suffice._runtime.enforcing import without_format
from suffice._runtime.ledger import Reservation
from suffice._runtime.resume import SampleLog
from suffice._runtime.retry import FIRST_BACKOFF, GaveUp, Retries
from suffice._tokens import TokenRange
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    BadKey,
    CapNotAllowed,
    CapTooLarge,
    InputError,
    QuotaExhausted,
    UnknownModel,
)
from suffice.result import Call
from suffice.strategies import NoReply

_UNKNOWN_REPLY = 1024
"""What an uncapped call is taken to write, before the model has replied at all."""
_CAP_TRIAL = "Cut short on purpose, to see whether the server keeps an output cap."


@dataclass(slots=True)
class SampleBooks:
    """Where one sample's calls are paid for and written down."""

    reservation: Reservation | None
    log: SampleLog | None
    on_call: Callable[[Call], None]


class MeteredCall:
    def __init__(
        self,
        context: CallContext,
        books: SampleBooks,
        model: Model,
        messages: Sequence[Message],
        params: Mapping[str, Any],
        key: bytes,
    ) -> None:
        self._context, self._books, self._model, self._key = context, books, model, key
        self._now = asyncio.get_running_loop().time
        self._cap = CallCap(model)
        self._retries: Retries | None = None
        self._took = 0.0
        self.request = Request(messages, None, params, affinity=context.affinity)
        self.prompt, self.completion_tokens = TokenRange(0, 0, 0), 0
        self.is_retry = False
        self.is_cost_limited = bool(books.reservation or (model.shared and model.shared.usd))
        self._sent_at: float | None = None
        """Set while the backend has the request."""
        self.last_failure: BackendError | None = None

    @property
    def backoff(self) -> float:
        return self._retries.backoff if self._retries else FIRST_BACKOFF

    @property
    def is_cap_trial(self) -> bool:
        return self._cap.is_trial

    @property
    def timed_from(self) -> float:
        """When the clock for lateness started. At the flex tier, a long wait is no fault."""
        return math.inf if self._sent_at is None or self._model.tier == "flex" else self._sent_at

    async def choice(self) -> Choice:
        while True:
            try:
                return await self._attempt()
            except Unserved:
                continue
            except BackendUnavailable as failure:
                await self._back_off(failure)
            except BackendError as refusal:
                self._mend(refusal)
            self.is_retry = True

    def lower_cap(self, cap: int) -> None:
        self._cap.lower(cap)
        self._follow_cap()

    def set_caching(self, caching: Caching | None) -> None:
        self.request = replace(self.request, caching=caching)

    def set_params(self, params: Mapping[str, Any]) -> None:
        self.request = replace(self.request, params=params)

    async def sending(self) -> None:
        if log := self._books.log:
            await log.sending(self._key, self, self._cancelled())
        self._sent_at = self._now()
        self._context.sharing.sent(self._model)
        self._context.clock.resume()
        self._context.on_send()

    def _mend(self, refusal: BackendError) -> None:
        """Change the next attempt so that it may be taken, or raise."""
        if self._cap.is_trial and not isinstance(refusal, BadKey | QuotaExhausted | UnknownModel):
            self._cap.end_trial()
        elif isinstance(refusal, CapTooLarge | CapNotAllowed):
            self._cap.refused(refusal)
        elif (params := without_format(self._model, self.request.params, refusal)) is not None:
            self.set_params(params)
        elif type(refusal) is BackendError and self._model.account.replies.count:
            # The model works, so one refused request is no reason to stop.
            raise GaveUp(refusal) from None
        else:
            raise refusal

    async def _back_off(self, failure: BackendUnavailable) -> None:
        self.last_failure = failure
        self._retries = self._retries or Retries(self._model, question=self._context.clock)
        wait = self._retries.wait_after(failure, self._took, self._now())
        log(logging.WARNING, "retry", model=self._model.name, error=type(failure).__name__)
        await asyncio.sleep(wait)

    async def _attempt(self) -> Choice:
        model, books = self._model, self._books
        drawn, call = self._prepare(), None
        try:
            reply = await self._context.send(model, self)
            call = self._replied(reply)
            self._context.sizes.check_whole(model, self.request.messages)
            if self._cap.is_trial and (
                call.finish == "length" or model.traits.low_cap_stops_thinking
            ):
                call = call._replace(text=_CAP_TRIAL, finish="cancelled", choice=None)
                self._cap.end_trial()
                raise Unserved
            if self._cap.cut_short(call.finish, call.tokens.completion):
                message = "A reply was cut off at the cap that the budget allows. Raise the budget."
                raise NoReply("budget", message)
            return reply.choices[0]
        except BaseException as error:
            if call is None and self._sent_at is not None:
                call = self._lost(error)
            raise
        finally:
            self._sent_at = None
            if books.reservation:
                tokens, usd = (sum(call.tokens[:2]), call.usd or 0) if call else (0, 0.0)
                books.reservation.settle(drawn, tokens, usd)
            if call:
                self._took = call.seconds
                books.on_call(call)
                if books.log:
                    books.log.settled(self, call)

    def _prepare(self) -> tuple[float, float]:
        """Size the next attempt, and draw its worst case from the reservation."""
        model, reservation, cap = self._model, self._books.reservation, self._cap
        self.prompt = self._context.sizes.of(model, self.request.messages)
        if (tpm := model.account.limiter.stated.tpm) and self.prompt.likely > tpm:
            raise InputError(
                f"The prompt has about {self.prompt.likely:,} tokens, which tpm={tpm:,} can never "
                "admit. Shorten it or raise tpm."
            )
        drawn = cap.choose(self.prompt.most, reservation)
        self._follow_cap()
        if reservation:
            reservation.draw(*drawn)
        return drawn

    def _follow_cap(self) -> None:
        cap, replies = self._cap, self._model.account.replies
        self.completion_tokens = cap.reserved or int(replies.longest) or _UNKNOWN_REPLY
        if replies.keeps_cap is False:
            self.completion_tokens = max(self.completion_tokens, int(replies.longest))
        if self.request.max_tokens != cap.sent:
            old = self.request
            self.request = Request(old.messages, cap.sent, old.params, affinity=old.affinity)

    def _replied(self, reply: Reply) -> Call:
        choice, bill = reply.choices[0], costs.reply_bill(self._model, self, reply)
        head = self._model.name, self.request.messages, choice.to_text(), choice.finish
        return Call(*head, *bill, *self._times(), choice=choice)

    def _lost(self, error: BaseException) -> Call:
        if isinstance(error, asyncio.CancelledError):
            return self._cancelled()
        is_free = isinstance(error, Unserved) or (
            isinstance(error, BackendError) and not error.maybe_billed
        )
        bill = costs.NO_BILL if is_free else costs.lost_bill(self._model, self)
        return self._failed(str(error) or type(error).__name__, "error", bill)

    def _cancelled(self) -> Call:
        return self._failed("", "cancelled", costs.lost_bill(self._model, self))

    def _failed(self, why: str, how: Literal["error", "cancelled"], bill: costs.Bill) -> Call:
        return Call(self._model.name, self.request.messages, why, how, *bill, *self._times())

    def _times(self) -> tuple[float, float]:
        """When the attempt left, on the question's clock, and how long it has taken."""
        seconds = 0.0 if self._sent_at is None else self._now() - self._sent_at
        return self._context.clock.elapsed - seconds, seconds
