"""One attempt at a request: through the rate limits, to the backend, within the timeout."""

import asyncio
import math
from collections.abc import Awaitable, Mapping
from typing import Any, Protocol

from suffice._messages import Caching, Reply, Request, Tokens
from suffice._model import Model
from suffice._tokens import TokenRange
from suffice.errors import BackendError, BackendUnavailable, NoCapacity, RateLimited

LONGEST_PAUSE = 120.0
"""A server that asks for a longer wait than this gets an error, not a silent hang."""
_FIRST_CALLS = 16
"""How many calls fit in a minute's tokens while nothing is known of the replies' length."""
_MARGIN = 1.15


class Attempt(Protocol):
    @property
    def request(self) -> Request: ...

    @property
    def prompt(self) -> TokenRange: ...

    @property
    def completion_tokens(self) -> int:
        """The most that one choice is taken to write."""

    @property
    def is_retry(self) -> bool: ...

    @property
    def is_cap_trial(self) -> bool:
        """Its cap is meant to cut the reply off, which then says nothing of replies' length."""

    @property
    def is_cost_limited(self) -> bool:
        """A limit on tokens or dollars pays for it."""

    @property
    def backoff(self) -> float:
        """How long to wait if this attempt fails."""

    def lower_cap(self, cap: int) -> None:
        """A limit further along can't admit the cap that was asked for."""

    def set_caching(self, caching: Caching | None) -> None: ...

    def set_params(self, params: Mapping[str, Any]) -> None: ...

    async def sending(self) -> None:
        """Called once the request has cleared every queue, just before it may be billed."""


def send(model: Model, attempt: Attempt) -> Awaitable[Reply]:
    is_alone = model.slots.concurrency >= model.account.limiter.concurrency
    return (_send_within_rates if is_alone else _send_within_own_slots)(model, attempt)


async def _send_within_own_slots(model: Model, attempt: Attempt) -> Reply:
    """Other Models use the same account, each with a concurrency of its own."""
    slot = await model.slots.acquire(0, retry=attempt.is_retry)
    try:
        return await _send_within_rates(model, attempt)
    finally:
        model.slots.release(slot, 0, replied=False)


async def _send_within_rates(model: Model, attempt: Attempt) -> Reply:
    limiter = model.account.limiter
    counted = expected_tokens(model, attempt)
    permit = await limiter.acquire(counted, retry=attempt.is_retry)
    replied = False
    try:
        onward = model.shared.send if model.shared else _send_now
        if model.limiter is None:
            reply = await onward(model, attempt)
        else:
            async with model.limiter:
                limiter.postpone(permit)
                reply = await onward(model, attempt)
        replied = True
        if reply.tokens:
            counted = counted_tokens(model, attempt, reply.tokens)
        if reply.limits:
            limiter.adopt(reply.limits)
        return reply
    except RateLimited as refusal:
        limiter.slow_down(permit, pause_after(refusal, attempt))
        raise
    except BackendError as refusal:
        if isinstance(refusal, NoCapacity) or not isinstance(refusal, BackendUnavailable):
            counted = 0  # The server never read it.
        raise
    finally:
        limiter.release(permit, counted, replied=replied)


async def _send_now(model: Model, attempt: Attempt) -> Reply:
    await attempt.sending()
    return await complete(model, attempt.request)


async def complete(model: Model, request: Request) -> Reply:
    try:
        async with asyncio.timeout(model.timeout):
            return await model.backend.complete(request)
    except TimeoutError:
        message = f"{model.name} gave no reply in time. If it needs longer, raise its timeout."
        raise BackendUnavailable(message, maybe_billed=True) from None
    except ConnectionError as error:
        raise BackendUnavailable(f"{model.name}: {error!r}", maybe_billed=True) from error


def expected_tokens(model: Model, attempt: Attempt) -> int:
    """What a call counts as under a tokens-a-minute limit, until its reply says."""
    replies = model.account.replies
    reply = _MARGIN * replies.typical if replies.count else model.account.limiter.tpm / _FIRST_CALLS
    if replies.count and replies.keeps_cap is not False:
        reply = min(reply, attempt.request.max_tokens or math.inf)
    written = 0 if reply == math.inf else math.ceil(attempt.request.n * reply)
    return counted_tokens(model, attempt, Tokens(attempt.prompt.likely, written))


def counted_tokens(model: Model, attempt: Attempt, used: Tokens) -> int:
    """What these tokens count as, by the rule of the server's own limit."""
    request = attempt.request
    if not model.traits.counts_output:
        return used.prompt - (0 if model.traits.counts_cached else used.cached)
    if request.max_tokens and model.traits.counts_cap:
        return used.prompt + request.n * request.max_tokens
    return used.prompt + used.completion


def pause_after(refusal: RateLimited, attempt: Attempt) -> float:
    pause = attempt.backoff if refusal.retry_after is None else refusal.retry_after
    return pause if pause <= LONGEST_PAUSE else 0
