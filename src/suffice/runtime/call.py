"""A metered call: each attempt reserved, sent, booked, and retried within bounds."""

import asyncio
import logging
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from suffice.backends import Choice, Message, Reply, Request, Tokens
from suffice.errors import BackendError, BackendUnavailable, CapTooLarge, PromptTooLong
from suffice.log import log
from suffice.model import Model
from suffice.question import is_text
from suffice.result import Call
from suffice.runtime import wire
from suffice.runtime.clock import Clock
from suffice.runtime.funding import SMALLEST_CAP, call_demand, output_cap, prompt_bound
from suffice.runtime.journal import SampleLog
from suffice.runtime.ledger import Purse
from suffice.runtime.retry import FIRST_BACKOFF, GaveUp, Retries
from suffice.runtime.waves import Unserved, Waves
from suffice.strategies import NoReply

_NOTHING = Tokens(0, 0)


@dataclass(slots=True)
class Tab:
    """Where one sample's calls are paid for and written down."""

    purse: Purse | None
    log: SampleLog | None
    waves: Waves
    affinity: Hashable
    clock: Clock
    calls: list[Call]
    on_send: Callable[[], None]
    last_failure: BackendError | None = None


class MeteredCall:
    def __init__(
        self,
        tab: Tab,
        model: Model,
        messages: Sequence[Message],
        params: Mapping[str, Any],
        key: bytes,
    ) -> None:
        self._tab, self.model, self._messages, self._params = tab, model, messages, params
        self._key = key
        self._now = asyncio.get_running_loop().time
        self._size = len(orjson.dumps(messages))
        self._refused_cap: int | None = None
        self._claimed_ceiling = math.inf
        self._cap: int | None = None
        self.prompt_tokens = self.completion_tokens = 0
        self._retries: Retries | None = None
        self.squeezed = False
        """The reply was cut off by a cap that came from a budget or a limit, not from the user."""
        self.retry = False
        self.sent_at: float | None = None
        """Set while the backend has the request."""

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
                if self._refused_cap or self._cap is None:
                    too_long = PromptTooLong(str(refusal))
                    too_long.complaint = refusal.complaint
                    raise too_long from None
                # The model's own limit is below the cap, so going without one is within budget.
                self._refused_cap = self._cap
                self._claimed_ceiling = refusal.limit or math.inf
            except BackendUnavailable as failure:
                await self._back_off(failure)
            except BackendError as refusal:
                if type(refusal) is BackendError and self.model.account.replies:
                    # The model works, so one refused request is no reason to stop.
                    raise GaveUp(refusal) from None
                raise
            self.retry = True

    async def _back_off(self, failure: BackendUnavailable) -> None:
        tab = self._tab
        tab.last_failure = failure
        self._retries = self._retries or Retries(self.model, question=tab.clock)
        took = tab.calls[-1].seconds if tab.calls else 0
        wait = self._retries.wait_after(failure, took, self._now())
        log(logging.WARNING, "retry", model=self.model.name, error=type(failure).__name__)
        await asyncio.sleep(wait)

    async def _attempt(self) -> Choice:
        model, tab = self.model, self._tab
        drawn = self._reserve()
        cap = self._cap
        if cap and (cap >= model.account.ceiling or self._refused_cap):
            cap = None
        request = Request(self._messages, cap, self._params, affinity=tab.affinity)
        call = None
        try:
            send = tab.waves.send if model.n > 1 else wire.send
            reply = await send(model, request, self)
            call = self._receipt(reply)
            return reply.choices[0]
        except BaseException as error:
            if self.sent_at is not None:
                call = self._loss(error)
            raise
        finally:
            self.sent_at = None
            if tab.purse:
                tokens = call.tokens if call else _NOTHING
                usd = (call and call.usd) or 0.0
                tab.purse.settle(drawn, tokens.prompt + tokens.completion, usd)
            if call:
                tab.calls.append(call)
                if tab.log:
                    tab.log.settled(self, call)

    def _reserve(self) -> tuple[float, float]:
        model, purse = self.model, self._tab.purse
        self.prompt_tokens = prompt_bound(model, self._size)
        cap = self._refused_cap or output_cap(model, self.prompt_tokens, purse)
        drawn = 0.0, 0.0
        if purse and cap:
            demand = call_demand(model, self.prompt_tokens)
            drawn = demand.at(cap)
            if not purse.covers(*drawn) and (affordable := purse.largest_cap(demand)) < cap:
                if affordable < SMALLEST_CAP:
                    raise NoReply("budget", "The budget can't cover the sample's next call.")
                cap, self._refused_cap = int(affordable), None
                drawn = demand.at(cap)
            purse.draw(*drawn)
        self._cap = cap
        self.completion_tokens = cap or int(model.account.longest) or 1
        return drawn

    async def sending(self) -> None:
        if log := self._tab.log:
            await log.sending(self._key, self, self._worst_case("", "cancelled"))
        self.sent_at = self._now()
        self._tab.on_send()

    def _receipt(self, reply: Reply) -> Call:
        model, account = self.model, self.model.account
        text, finish = reply.choices[0]
        tokens = reply.tokens
        written = tokens.completion if tokens else len(text.encode(errors="replace"))
        if tokens is None:
            # Hidden reasoning may have filled the cap.
            tokens = Tokens(self.prompt_tokens, self._cap or written)
        elif tokens.prompt > self.prompt_tokens and is_text(self._messages):
            excess = tokens.prompt - prompt_bound(model, self._size)
            account.hidden_prompt += max(0, excess)
        usd = None if model.stated_price else reply.usd
        if usd is None and (price := model.price):
            usd = price.of(tokens)
        call = self._entry(text, finish, tokens, usd, estimated=reply.tokens is None)
        cap = self._cap or math.inf
        self.squeezed = (
            finish == "length"
            and 0.9 * cap <= tokens.completion
            and cap < (model.max_tokens or math.inf)
        )
        if not account.replies and account.limiter.tpm < math.inf:
            account.limiter.turn_away(Unserved)  # Their caps were set blind: size them again.
        # A server's limit is believed once going without a cap has worked, until a reply passes it.
        ceiling = min(account.ceiling, self._claimed_ceiling)
        account.ceiling = ceiling if written <= ceiling else math.inf
        account.counts_tokens = reply.tokens is not None
        account.saw_reply(written, call.seconds, squeezed=self.squeezed)
        return call

    def _loss(self, error: BaseException) -> Call:
        if isinstance(error, asyncio.CancelledError):
            return self._worst_case("", "cancelled")
        text = str(error) or type(error).__name__
        if getattr(error, "maybe_billed", not isinstance(error, BackendError | Unserved)):
            return self._worst_case(text, "error")
        return self._entry(text, "error", _NOTHING, 0.0, estimated=False)

    def _worst_case(self, text: str, finish: Any) -> Call:
        tokens, price = Tokens(self.prompt_tokens, self.completion_tokens), self.model.price
        usd = price.at_most(tokens.prompt, tokens.completion) if price else None
        return self._entry(text, finish, tokens, usd, estimated=True)

    def _entry(
        self, text: str, finish: Any, tokens: Tokens, usd: float | None, *, estimated: bool
    ) -> Call:
        seconds = 0.0 if self.sent_at is None else self._now() - self.sent_at
        started = self._tab.clock.elapsed - seconds
        name = self.model.name
        return Call(name, self._messages, text, finish, tokens, usd, estimated, started, seconds)
