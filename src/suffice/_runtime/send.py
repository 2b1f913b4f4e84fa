"""One attempt at a request: through the rate limits, to the backend, within the timeout."""

import asyncio
from typing import Protocol

from suffice._messages import Reply, Request, Tokens
from suffice._model import Model
from suffice.errors import BackendError, BackendUnavailable, RateLimited

LONGEST_PAUSE = 120.0
"""A server that asks for a longer wait than this gets an error, not a silent hang."""


class Attempt(Protocol):
    @property
    def request(self) -> Request: ...

    @property
    def prompt_tokens(self) -> int:
        """The most that the prompt can count as."""

    @property
    def completion_tokens(self) -> int:
        """The same for one choice."""

    @property
    def is_retry(self) -> bool: ...

    @property
    def backoff(self) -> float:
        """How long to wait if this attempt fails."""

    def lower_cap(self, cap: int) -> None:
        """A limit further along can't admit the cap that was asked for."""

    async def sending(self) -> None:
        """Called once the request has cleared every queue, just before it may be billed."""


async def send(model: Model, attempt: Attempt) -> Reply:
    if model.slots.concurrency >= model.account.limiter.concurrency:  # It alone uses the account.
        return await _send_within_rates(model, attempt)
    slot = await model.slots.acquire(0, retry=attempt.is_retry)
    try:
        return await _send_within_rates(model, attempt)
    finally:
        model.slots.release(slot, 0, replied=False)


async def _send_within_rates(model: Model, attempt: Attempt) -> Reply:
    limiter = model.account.limiter
    counted = most_tokens(attempt)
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
        counted *= isinstance(refusal, BackendUnavailable)  # A request refused as bad used none.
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


def most_tokens(attempt: Attempt) -> int:
    return attempt.prompt_tokens + attempt.request.n * attempt.completion_tokens


def counted_tokens(model: Model, attempt: Attempt, used: Tokens) -> int:
    """What a finished call counts as under a tokens-a-minute limit."""
    if attempt.request.max_tokens and model.traits.counts_cap:
        return used.prompt + attempt.request.n * attempt.completion_tokens
    return used.prompt + used.completion


def pause_after(refusal: RateLimited, attempt: Attempt) -> float:
    pause = attempt.backoff if refusal.retry_after is None else refusal.retry_after
    return pause if pause <= LONGEST_PAUSE else 0
