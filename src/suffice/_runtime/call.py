"""One call to a model: each attempt reserved, sent, booked, and retried within bounds."""

import asyncio
import logging
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import orjson

from suffice._messages import Choice, Message, Reply, Request
from suffice._model import Model
from suffice._output import log
from suffice._question import is_text
from suffice._runtime import costs
from suffice._runtime.caps import CallCap
from suffice._runtime.choices import ChoiceBatcher, Unserved
from suffice._runtime.clock import Clock
from suffice._runtime.ledger import Reservation
from suffice._runtime.resume import SampleLog
from suffice._runtime.retry import FIRST_BACKOFF, GaveUp, Retries
from suffice._runtime.send import send
from suffice.errors import BackendError, BackendUnavailable, CapTooLarge
from suffice.result import Call
from suffice.strategies import NoReply


@dataclass(slots=True)
class CallContext:
    """What all of one question's calls share."""

    affinity: Hashable
    clock: Clock
    batcher: ChoiceBatcher
    on_send: Callable[[], None]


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
        self._size = len(orjson.dumps(messages))
        self._cap = CallCap(model)
        self._retries: Retries | None = None
        self._took = 0.0
        self.request = Request(messages, None, params, affinity=context.affinity)
        self.prompt_tokens = self.completion_tokens = 0
        self.is_retry = False
        self.sent_at: float | None = None
        """Set while the backend has the request."""
        self.last_failure: BackendError | None = None

    @property
    def backoff(self) -> float:
        return self._retries.backoff if self._retries else FIRST_BACKOFF

    async def choice(self) -> Choice:
        while True:
            try:
                return await self._attempt()
            except Unserved:
                continue
            except CapTooLarge as refusal:
                self._cap.refused(refusal)
            except BackendUnavailable as failure:
                await self._back_off(failure)
            except BackendError as refusal:
                if type(refusal) is BackendError and self._model.account.replies.count:
                    # The model works, so one refused request is no reason to stop.
                    raise GaveUp(refusal) from None
                raise
            self.is_retry = True

    def lower_cap(self, cap: int) -> None:
        if cap < min(self.completion_tokens, self._model.account.replies.ceiling):
            self.request = replace(self.request, max_tokens=cap)
        self.completion_tokens = cap

    async def sending(self) -> None:
        if log := self._books.log:
            await log.sending(self._key, self, self._failed("", "cancelled", self._worst_bill()))
        self.sent_at = self._now()
        self._context.on_send()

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
            reply = await (self._context.batcher.send if model.n > 1 else send)(model, self)
            call = self._replied(reply)
            if self._learn_from(reply, call):
                message = "A reply was cut off at the cap that the budget or tpm allows."
                raise NoReply("budget", message)
            return reply.choices[0]
        except BaseException as error:
            if call is None and self.sent_at is not None:
                call = self._lost(error)
            raise
        finally:
            self.sent_at = None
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
        self.prompt_tokens = costs.prompt_bound(model, self._size)
        cap.choose(self.prompt_tokens, reservation)
        self.completion_tokens = cap.reserved or int(model.account.replies.longest) or 1
        if self.request.max_tokens != cap.sent:
            self.request = replace(self.request, max_tokens=cap.sent)
        if not (reservation and cap.reserved):
            return 0.0, 0.0
        drawn = costs.worst_calls(model, self.prompt_tokens).at(cap.reserved)
        reservation.draw(*drawn)
        return drawn

    def _learn_from(self, reply: Reply, call: Call) -> bool:
        """Tell the account what the reply shows. True if our own cap cut it off."""
        model, account = self._model, self._model.account
        replies = account.replies
        if call.tokens.prompt > self.prompt_tokens and is_text(self.request.messages):
            replies.saw_hidden_prompt(call.tokens.prompt - costs.prompt_bound(model, self._size))
        if not replies.count and account.limiter.tpm < math.inf:
            # Those in the queue got their caps before any reply was seen, so they choose again.
            account.limiter.turn_away(Unserved)
        # A limit that a server named is believed only now that going without a cap has worked.
        replies.saw_ceiling(self._cap.claimed_ceiling)
        too_low = call.finish == "length" and self._cap.was_too_low(call.tokens.completion)
        written, counted = costs.written_tokens(reply), not call.estimated
        replies.saw_reply(written, call.seconds, counted=counted, wanted_more=too_low)
        account.outage.saw_reply()
        return too_low

    def _replied(self, reply: Reply) -> Call:
        choice = reply.choices[0]
        bill = costs.reply_bill(self._model, reply, self.prompt_tokens, self._cap.reserved)
        head = self._model.name, self.request.messages, choice.to_text(), choice.finish
        return Call(*head, *bill, *self._times(), choice=choice)

    def _lost(self, error: BaseException) -> Call:
        if isinstance(error, asyncio.CancelledError):
            return self._failed("", "cancelled", self._worst_bill())
        is_free = isinstance(error, Unserved) or (
            isinstance(error, BackendError) and not error.maybe_billed
        )
        bill = costs.NO_BILL if is_free else self._worst_bill()
        return self._failed(str(error) or type(error).__name__, "error", bill)

    def _failed(self, why: str, how: Literal["error", "cancelled"], bill: costs.Bill) -> Call:
        return Call(self._model.name, self.request.messages, why, how, *bill, *self._times())

    def _worst_bill(self) -> costs.Bill:
        return costs.worst_bill(self._model, self.prompt_tokens, self.completion_tokens)

    def _times(self) -> tuple[float, float]:
        """When the attempt left, on the question's clock, and how long it has taken."""
        seconds = 0.0 if self.sent_at is None else self._now() - self.sent_at
        return self._context.clock.elapsed - seconds, seconds
