"""One rate limit and one spending cap for many processes, kept in Redis or Valkey."""

import asyncio
import math
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from suffice._budget import check_positive
from suffice._messages import Reply
from suffice._model import Model
from suffice._runtime import costs, send
from suffice._runtime.caps import possible_reply, shared_quota_caps
from suffice.cluster.link import Link, QuotaUnavailable, Response, heartbeat, link_to
from suffice.errors import BackendError, InputError, RateLimited
from suffice.result import Sample
from suffice.strategies import NoReply

_UNITS_A_DOLLAR = 1e9
_LARGEST_CAP = 1_000_000
"""Dollars. Far above this, the server's sums would stop being exact."""
_USED_UP = "The shared cap of"
_GO_ON = (
    "To go on, run `suffice quota URL --new-period --spent USD` with what your provider has billed "
    "in this period, or without --spent to count from zero. In code, call "
    "SharedQuota.new_period(spent=USD)."
)
_MAY_BE_SHORT = f"Its books show ${{booked:.2f}}, which may be too little. {_GO_ON}"
_REFUSALS = {
    "no period": "has no spending period, so nothing is sent. It is new, or the server has lost "
    f"what was spent. {_GO_ON}",
    "replaced": "may have forgotten spending, so nothing is sent. The server has restarted, or a "
    f"replica has taken over. {_MAY_BE_SHORT} A lone server with `appendonly yes` and "
    "`appendfsync always` can restart without this.",
    "rewound": "has forgotten spending, so nothing is sent. The server has gone back to an older "
    f"copy of its data. {_MAY_BE_SHORT}",
    "evicts": "can't keep a cap, so nothing is sent. The server may evict any key when its memory "
    "is full. Set its maxmemory-policy to noeviction.",
    "anonymous": "can't keep a cap, so nothing is sent. The server doesn't give scripts the run_id "
    "in INFO, so a restart would go unnoticed. Allow this user the INFO command.",
}
"""By the verdict that quota.lua returns."""


class Spending(NamedTuple):
    """The dollars that a shared quota has used in this period. The cap limits their sum.

    Attributes:
        since: When the period began, or None if none has been started.
        spent: The cost of the calls that have ended.
        held: The worst case of the calls in flight. Most of it comes back.
        lost: The worst case of the calls whose workers died.
    """

    since: datetime | None
    spent: float
    held: float
    lost: float


@dataclass(frozen=True)
class SharedQuota:
    """Rate limits and a spending cap that many processes share. Pass it as `Model(shared=)`.

    Models with the same name share their `rpm` and `tpm`, and all models share `usd`. A cap works
    only after `new_period` has been called once, because a server that has lost its data looks just
    like one on which nothing has been spent.

    Args:
        url: A redis://, rediss://, valkey:// or unix:// address. It must be a single server, not
            Redis Cluster or Sentinel.
        usd: The cap on all models together, up to $1,000,000. Every model then needs a price, and
            prompts may hold only text and images.
        name: Keeps quotas on one server apart, such as one for each provider account.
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
        """Read what all processes have spent and reserved in this period."""
        return _spending(await link_to(self.url, self.name).ask("read"))

    async def check(self) -> None:
        """Raise `QuotaUnavailable` if the server may have forgotten spending in this period."""
        link = link_to(self.url, self.name)
        _check_trusted(link, await link.ask("read"))

    async def new_period(self, *, spent: float = 0) -> Spending:
        """Start a new period for every process, counting from `spent` dollars.

        Call it from a scheduled job or by hand. A worker that called it on starting would refill
        the cap each time.
        """
        if not (isinstance(spent, int | float) and 0 <= spent <= _LARGEST_CAP):
            raise InputError(f"spent must be from 0 to {_LARGEST_CAP:,} dollars, not {spent!r}.")
        opening = round(spent * _UNITS_A_DOLLAR)
        return _spending(await link_to(self.url, self.name).ask("new_period", opening=opening))

    async def send(self, model: Model, attempt: send.Attempt) -> Reply:
        """Wait for a turn and reserve the worst case, make the call, and settle."""
        claim = _Claim(link_to(self.url, self.name), model, attempt)
        try:
            await claim.admitted(self.usd)
            await attempt.sending()
            claim.sent()
            reply = await send.complete(model, attempt.request)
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
    """One attempt's place in the quota."""

    def __init__(self, link: Link, model: Model, attempt: send.Attempt) -> None:
        self._link, self._model, self._attempt = link, model, attempt
        self._id = uuid.uuid4().hex
        # A provider limits a model by its own name for it.
        self._name = model.traits.name if model.traits.provider else model.name
        self._ticket = {"id": self._id, "model": self._name}
        self._bill: dict[str, float] | None = None
        """What to settle at. None until the server hears of the claim, and empty until sent."""
        self._renewal: asyncio.TimerHandle | None = None

    async def admitted(self, usd: float | None) -> None:
        link, since = self._link, time.monotonic()
        async with link.turn(self._name):
            link.raise_if_failed(since)
            self._bill = {}
            while True:
                terms = self._terms(usd)
                response = await link.ask("admit", **self._ticket, **terms)
                if response.verdict != "wait":
                    break
                await link.woken(self._id, min((response.number + 1) / 1000, heartbeat()))
        if response.verdict == "spent":
            raise NoReply("budget", f"{_USED_UP} ${usd:g} is used up.")
        _check_trusted(link, response)
        if usd:
            self._attempt.lower_cap(response.number)
        self._renew_later()

    def _terms(self, usd: float | None) -> dict[str, Any]:
        """The fields that `admit` takes, which are described in quota.lua."""
        model, attempt, limiter = self._model, self._attempt, self._model.account.limiter
        cap = attempt.request.max_tokens
        most, ample, least = shared_quota_caps(model, attempt.completion_tokens, cap)
        prompt = costs.billed_prompt(model, attempt)
        worst = costs.worst_calls(model, prompt)
        return {
            "rpm": limiter.rpm if limiter.rpm < math.inf else None,
            "tpm": limiter.tpm if limiter.tpm < math.inf else None,
            "usd": usd and math.floor(usd * _UNITS_A_DOLLAR),
            "prompt": prompt,
            "n": attempt.request.n,
            "price": worst.usd * _UNITS_A_DOLLAR,
            "price_per_cap": attempt.request.n * worst.usd_per_cap * _UNITS_A_DOLLAR,
            "most": most,
            "ample": ample,
            "least": least,
            "possible": math.ceil(possible_reply(model, 0)),
            "shares": 2 * limiter.concurrency,
        }

    def _renew_later(self) -> None:
        def renew() -> None:
            self._link.tell("renew", id=self._id, **self._bill or {})
            self._renew_later()

        self._renewal = asyncio.get_running_loop().call_later(heartbeat(), renew)

    def sent(self) -> None:
        worst = costs.lost_bill(self._model, self._attempt)
        self._book(send.expected_tokens(self._model, self._attempt), worst.usd or 0)

    def replied(self, reply: Reply) -> None:
        bill = costs.reply_bill(self._model, self._attempt, reply)
        self._book(send.counted_tokens(self._model, self._attempt, bill.tokens), bill.usd or 0)

    def failed(self, error: BackendError) -> None:
        if self._bill and not error.maybe_billed:
            self._bill["cost"] = 0
        if self._bill and isinstance(error, RateLimited):
            self._bill["pause"] = math.ceil(1000 * send.pause_after(error, self._attempt))

    def _book(self, tokens: int, usd: float) -> None:
        self._bill = {"tokens": tokens, "cost": round(usd * _UNITS_A_DOLLAR)}

    def settle(self) -> None:
        if self._renewal:
            self._renewal.cancel()
        if self._bill is not None:
            self._link.tell("settle", **self._ticket, **self._bill)


def _check_trusted(link: Link, books: Response) -> None:
    if why := _REFUSALS.get(books.verdict):
        booked = (books.spent + books.held + books.lost) / _UNITS_A_DOLLAR
        raise QuotaUnavailable(f"The shared quota at {link.address} {why.format(booked=booked)}")


def _spending(books: Response) -> Spending:
    since = datetime.fromtimestamp(books.period / 1000, UTC) if books.period else None
    return Spending(since, *(n / _UNITS_A_DOLLAR for n in (books.spent, books.held, books.lost)))
