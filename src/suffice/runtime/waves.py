"""Equal requests made at the same moment, sent as one with `n`, so the prompt is paid once."""

import asyncio
import copy
from dataclasses import replace

from suffice.backends import Reply, Request, Tokens
from suffice.errors import BackendUnavailable, ChoicesRefused
from suffice.model import Model
from suffice.runtime.wire import Attempt, send


class Unserved(Exception):
    """The call got no choice and was billed nothing, through no fault. Send it again."""


class _Wave:
    """The attempt of all its calls at once."""

    def __init__(self, model: Model, request: Request, first: Attempt) -> None:
        self.model, self.request, self._first = model, request, first
        self.prompt_tokens, self.completion_tokens = first.prompt_tokens, first.completion_tokens
        self.backoff, self.retry = first.backoff, first.retry
        self.followers: list[tuple[Attempt, asyncio.Future[Reply]]] = []
        self.sent = False
        self.limit = min(
            model.n,
            model.account.most_choices,
            (model.account.limiter.tpm - first.prompt_tokens) / first.completion_tokens,
        )

    async def sending(self) -> None:
        # A follower that was cancelled in the queue has no reservation left to pay for a choice.
        for attempt, share in self.followers:
            if not share.done():
                await attempt.sending()
        await self._first.sending()
        self.followers = [pair for pair in self.followers if not pair[1].done()]
        self.request.n = 1 + len(self.followers)
        self.sent = True


class Waves:
    """The waves that are gathering on one question."""

    def __init__(self) -> None:
        self._gathering: list[_Wave] = []

    async def send(self, model: Model, request: Request, attempt: Attempt) -> Reply:
        for wave in self._gathering:
            if wave.model is model and len(wave.followers) + 2 <= wave.limit:  # noqa: SIM102
                if wave.request == request:
                    share: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
                    wave.followers.append((attempt, share))
                    return await share
        return await self._lead(_Wave(model, replace(request), attempt))

    async def _lead(self, wave: _Wave) -> Reply:
        account = wave.model.account
        outcome: Exception = Unserved()
        try:
            self._gathering.append(wave)
            try:
                await asyncio.sleep(0)
            finally:
                self._gathering.remove(wave)
            wave.request.n = 1 + len(wave.followers)
            own, *shares = _split(await send(wave.model, wave.request, wave))
            if len(shares) < len(wave.followers):
                account.most_choices = 1 + len(shares)
            for (_, waiting), share in zip(wave.followers, shares, strict=False):
                if not waiting.done():
                    waiting.set_result(share)
            return own
        except ChoicesRefused:
            if wave.request.n == 1:
                raise
            account.most_choices = min(account.most_choices, wave.request.n // 2)
            raise Unserved from None
        except Exception as error:
            outcome = error
            raise
        except asyncio.CancelledError:
            if wave.sent:
                outcome = BackendUnavailable("A shared request was cancelled.", maybe_billed=True)
            raise
        finally:
            for _, waiting in wave.followers:
                if not waiting.done():
                    waiting.set_exception(copy.copy(outcome))


def _split(reply: Reply) -> list[Reply]:
    """A reply for each choice. The first pays for the prompt, and all for their length."""
    if reply.tokens is None:
        return [Reply([choice]) for choice in reply.choices]
    weights = [len(choice.text) + 1 for choice in reply.choices]
    total, rest = reply.tokens, reply.tokens
    shares = []
    for choice, weight in zip(reply.choices[1:], weights[1:], strict=True):
        completion = total.completion * weight // sum(weights)
        reasoning = total.reasoning * weight // sum(weights)
        rest = rest._replace(
            completion=rest.completion - completion, reasoning=rest.reasoning - reasoning
        )
        usd = None if reply.usd is None else 0.0
        shares.append(Reply([choice], Tokens(0, completion, reasoning), usd))
    return [Reply(reply.choices[:1], rest, reply.usd), *shares]
