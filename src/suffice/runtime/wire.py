"""One attempt at a request: through the rate limits, to the backend, within the timeout."""

import asyncio
from typing import Protocol

from suffice.backends import Choice, Reply, Request, Tokens
from suffice.errors import BackendError, BackendUnavailable, RateLimited
from suffice.model import Model

LONGEST_PAUSE = 120.0
"""A server that asks for a longer wait than this gets an error, not a silent hang."""


class Attempt(Protocol):
    prompt_tokens: int
    """The most that the prompt can count as."""
    completion_tokens: int
    """The same for one choice."""
    retry: bool

    @property
    def backoff(self) -> float:
        """How long to wait if this attempt fails."""

    async def sending(self) -> None:
        """Called once the request has cleared every queue, just before it may be billed."""


async def send(model: Model, request: Request, attempt: Attempt) -> Reply:
    limiter = model.account.limiter
    counted = most_tokens(request, attempt)
    permit = await limiter.acquire(counted, retry=attempt.retry)
    replied = False
    try:
        onward = model.shared.send if model.shared else exchange
        if model.limiter is None:
            reply = await onward(model, request, attempt)
        else:
            async with model.limiter:
                limiter.postpone(permit)
                reply = await onward(model, request, attempt)
        replied = True
        if reply.tokens:
            counted = counted_tokens(model, request, attempt, reply.tokens)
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


async def exchange(model: Model, request: Request, attempt: Attempt) -> Reply:
    """What follows the last queue."""
    try:
        await attempt.sending()
        async with asyncio.timeout(model.timeout):
            reply = await model.backend.complete(request)
    except TimeoutError:
        message = f"{model.name} gave no reply in time. If it needs longer, raise its timeout."
        raise BackendUnavailable(message, maybe_billed=True) from None
    except ConnectionError as error:
        raise BackendUnavailable(f"{model.name}: {error!r}", maybe_billed=True) from error
    return Reply([Choice(reply)]) if isinstance(reply, str) else reply


def most_tokens(request: Request, attempt: Attempt) -> int:
    return attempt.prompt_tokens + request.n * attempt.completion_tokens


def counted_tokens(model: Model, request: Request, attempt: Attempt, used: Tokens) -> int:
    """What a finished call counts as under a tokens-a-minute limit."""
    if request.max_tokens and getattr(model.origin.backend, "counts_cap", False):
        return used.prompt + request.n * attempt.completion_tokens
    return used.prompt + used.completion


def pause_after(refusal: RateLimited, attempt: Attempt) -> float:
    pause = attempt.backoff if refusal.retry_after is None else refusal.retry_after
    return pause if pause <= LONGEST_PAUSE else 0
