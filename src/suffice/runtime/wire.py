"""One attempt at a request: through the rate limits, to the backend, within the timeout."""

import asyncio
from typing import Protocol

from suffice.backends import Choice, Reply, Request
from suffice.errors import BackendUnavailable, RateLimited
from suffice.model import Model

LONGEST_PAUSE = 120.0
"""A server that asks for a longer wait than this gets an error, not a silent hang."""


class Attempt(Protocol):
    prompt_tokens: int
    """The most that the prompt can count as."""
    completion_tokens: int
    """The same for one choice."""
    backoff: float
    """How long to wait if this attempt fails."""
    retry: bool

    async def sending(self) -> None:
        """Called once the request has cleared every queue, just before it may be billed."""


async def send(model: Model, request: Request, attempt: Attempt) -> Reply:
    if model.limiter is None:
        return await _send(model, request, attempt)
    async with model.limiter:
        return await _send(model, request, attempt)


async def _send(model: Model, request: Request, attempt: Attempt) -> Reply:
    limiter = model.account.limiter
    caps = request.n * attempt.completion_tokens
    counted = attempt.prompt_tokens + caps
    permit = await limiter.acquire(counted, retry=attempt.retry)
    replied = False
    try:
        await attempt.sending()
        async with asyncio.timeout(model.timeout):
            reply = await model.backend.complete(request)
        replied = True
        if isinstance(reply, str):
            return Reply([Choice(reply)])
        if reply.tokens:
            no_refund = request.max_tokens and getattr(model.backend, "counts_cap", False)
            counted = reply.tokens.prompt + (caps if no_refund else reply.tokens.completion)
        if reply.limits:
            limiter.adopt(reply.limits)
        return reply
    except RateLimited as refusal:
        pause = attempt.backoff if refusal.retry_after is None else refusal.retry_after
        limiter.slow_down(permit, pause if pause <= LONGEST_PAUSE else 0)
        raise
    except TimeoutError:
        message = f"{model.name} gave no reply in time. If it needs longer, raise its timeout."
        raise BackendUnavailable(message, maybe_billed=True) from None
    except ConnectionError as error:
        raise BackendUnavailable(f"{model.name}: {error!r}", maybe_billed=True) from error
    finally:
        limiter.release(permit, counted, replied=replied)
