"""One rate limit and one spending cap for many processes, kept in Redis or Valkey."""

import asyncio
import math
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from suffice.backends import Reply, Request
from suffice.budget import check_positive
from suffice.cluster.link import Link, QuotaUnavailable, Verdict, heartbeat, link_to
from suffice.errors import BackendError, InputError, RateLimited
from suffice.model import Model
from suffice.question import is_text
from suffice.result import Sample
from suffice.runtime import wire
from suffice.runtime.funding import SMALLEST_CAP, call_demand, likely_reply
from suffice.strategies import NoReply

_UNITS_A_DOLLAR = 1e9
_LARGEST_CAP = 1_000_000
"""Dollars. Far above this, the server's sums would stop being exact."""
_USED_UP = "The shared cap of"


class Spending(NamedTuple):
    """A period's dollars. The cap bounds the sum of the three."""

    since: datetime | None
    """None if no period has been started."""
    spent: float
    held: float
    """The worst case of calls in flight. Most of it comes back."""
    lost: float
    """The worst case of calls whose workers died."""


@dataclass(frozen=True)
class SharedQuota:
    """Models given this share their `rpm` and `tpm` by model name, and all share `usd`.

    A cap needs a period, which only `new_period` starts: to a new process, a server that has lost
    its data looks just like one on which nothing has been spent.
    """

    url: str = field(repr=False)
    usd: float | None = field(default=None, kw_only=True)
    name: str = field(default="default", kw_only=True)

    def __post_init__(self) -> None:
        check_positive("A shared quota's usd", self.usd, whole=False)
        if self.usd and self.usd > _LARGEST_CAP:
            raise InputError(f"A shared quota's usd can be {_LARGEST_CAP:,} at most.")
        if not (isinstance(self.url, str) and isinstance(self.name, str)):
            raise InputError("A shared quota's URL and name must be text.")
        link_to(self.url, self.name)  # A bad URL fails now. Nothing connects yet.

    async def spending(self) -> Spending:
        return _spending(await link_to(self.url, self.name).ask("read"))

    async def new_period(self) -> Spending:
        """Count from zero, for every process. Call it on a schedule, never as a worker starts."""
        return _spending(await link_to(self.url, self.name).ask("new_period"))

    async def send(self, model: Model, request: Request, attempt: wire.Attempt) -> Reply:
        """Wait for a turn and reserve the worst case, make the call, and settle."""
        if self.usd and not (model.price and is_text(request.messages)):
            raise InputError(
                "A shared spending cap can't be kept for a model without a price, or for an "
                "image, sound or file, whose tokens can't be known before it is sent."
            )
        claim = _Claim(link_to(self.url, self.name), model, request, attempt)
        try:
            await claim.admitted(self.usd)
            reply = await wire.exchange(model, request, claim)
            claim.replied(reply)
            return reply
        except BackendError as error:
            claim.failed(error)
            raise
        finally:
            claim.settle()


def met_shared_cap(sample: Sample) -> bool:
    """Whether the budget that stopped a sample was a quota's, and not its question's own."""
    return sample.outcome == "budget" and (sample.text or "").startswith(_USED_UP)


class _Claim:
    """One attempt's place in the quota. It stands in for the attempt, to see when it is sent."""

    def __init__(self, link: Link, model: Model, request: Request, attempt: wire.Attempt) -> None:
        self._link, self._model, self._request, self._attempt = link, model, request, attempt
        self.prompt_tokens = attempt.prompt_tokens
        self.completion_tokens = attempt.completion_tokens
        self.backoff, self.retry = attempt.backoff, attempt.retry
        self._id = uuid.uuid4().hex
        # A provider limits a model by its own name for it.
        self._name = model.origin.name if model.origin.provider else model.name
        self._ticket = {"id": self._id, "model": self._name}
        self._bill: dict[str, float] | None = None
        """None until the server has heard of the claim."""
        self._renewal: asyncio.TimerHandle | None = None

    async def admitted(self, usd: float | None) -> None:
        link, since = self._link, time.monotonic()
        async with link.turn(self._name):
            link.check(since)
            self._bill = {}
            while True:
                terms = self._terms(usd)
                verdict = await link.ask("admit", **self._ticket, **terms)
                if verdict.word != "wait":
                    break
                await link.woken(self._id, min((verdict.number + 1) / 1000, heartbeat()))
        if verdict.word == "spent":
            raise NoReply("budget", f"{_USED_UP} ${usd:g} is used up.")
        if verdict.word == "no period":
            raise QuotaUnavailable(
                f"The shared quota at {link.address} has no spending period, so nothing is sent. "
                "It is new, or the server has lost what was spent. To count from zero, run "
                "`suffice quota URL --new-period` or call SharedQuota.new_period()."
            )
        if verdict.number < terms["most"]:
            self._request.max_tokens = verdict.number
        if usd:
            self._attempt.completion_tokens = self.completion_tokens = verdict.number
        self._renew_later()

    def _terms(self, usd: float | None) -> dict[str, Any]:
        """The call's limits and price, and the output caps that it wants, awaits and accepts."""
        model, account, limiter = self._model, self._model.account, self._model.account.limiter
        most = ample = least = int(min(self.completion_tokens, account.ceiling))
        # A model that has refused a cap without naming its limit might refuse a lower one too.
        if self._request.max_tokens or most == account.ceiling:
            ample = min(most, model.max_tokens or account.ample_cap)
            least = min(most, max(likely_reply(model), SMALLEST_CAP))
        demand = call_demand(model, self.prompt_tokens)
        return {
            "rpm": limiter.rpm if limiter.rpm < math.inf else None,
            "tpm": limiter.tpm if limiter.tpm < math.inf else None,
            "usd": usd and math.floor(usd * _UNITS_A_DOLLAR),
            "prompt": self.prompt_tokens,
            "n": self._request.n,
            "price": demand.usd * _UNITS_A_DOLLAR,
            "price_per_cap": self._request.n * demand.usd_per_cap * _UNITS_A_DOLLAR,
            "most": most,
            "ample": ample,
            "least": least,
            "ways": 2 * limiter.concurrency,
        }

    def _renew_later(self) -> None:
        def renew() -> None:
            self._link.tell("renew", id=self._id)
            self._renew_later()

        self._renewal = asyncio.get_running_loop().call_later(heartbeat(), renew)

    async def sending(self) -> None:
        await self._attempt.sending()
        request, price = self._request, self._model.price
        completion = request.n * self.completion_tokens
        usd = price.at_most(self.prompt_tokens, completion) if price else 0
        self._book(wire.most_tokens(request, self), usd)

    def replied(self, reply: Reply) -> None:
        model, used = self._model, reply.tokens
        if used is None:
            return  # The worst case stands.
        usd = None if model.stated_price else reply.usd
        if usd is None:
            usd = price.of(used) if (price := model.price) else 0
        self._book(wire.counted_tokens(model, self._request, self, used), usd)

    def failed(self, error: BackendError) -> None:
        if self._bill and not getattr(error, "maybe_billed", False):
            self._bill["cost"] = 0
        if self._bill and isinstance(error, RateLimited):
            self._bill["pause"] = math.ceil(1000 * wire.pause_after(error, self))

    def _book(self, tokens: int, usd: float) -> None:
        self._bill = {"tokens": tokens, "cost": round(usd * _UNITS_A_DOLLAR)}

    def settle(self) -> None:
        if self._renewal:
            self._renewal.cancel()
        if self._bill is not None:
            self._link.tell("settle", **self._ticket, **self._bill)


def _spending(books: Verdict) -> Spending:
    since = datetime.fromtimestamp(books.period / 1000, UTC) if books.period else None
    return Spending(since, *(n / _UNITS_A_DOLLAR for n in (books.spent, books.held, books.lost)))
