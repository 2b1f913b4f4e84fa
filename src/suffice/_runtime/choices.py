"""Equal requests made at the same moment, sent as one with `n`, so the prompt is paid once.

The first call to arrive leads. It waits for one turn of the event loop, in which equal calls join
it, and then sends one request for all of them and hands each its choice.
"""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from suffice._messages import Caching, Reply, Request, Tokens
from suffice._model import Model
from suffice._runtime.send import Attempt
from suffice.errors import BackendError, BackendUnavailable, ChoicesRefused

Send = Callable[[Model, Attempt], Awaitable[Reply]]


class Unserved(Exception):
    """The call got no choice to use, through no fault of the server. Send it again."""


class _JointAttempt:
    """One request on behalf of several calls."""

    def __init__(self, model: Model, first: Attempt, most: float) -> None:
        self._model, self._first = model, first
        self.request, self.prompt = first.request, first.prompt
        self.completion_tokens = first.completion_tokens
        self.backoff, self.is_retry = first.backoff, first.is_retry
        self.is_cap_trial, self.is_cost_limited = first.is_cap_trial, first.is_cost_limited
        self._followers: list[tuple[Attempt, asyncio.Future[Reply]]] = []
        self._is_sent = False
        room = model.account.limiter.tpm - first.prompt.likely
        self._most = min(most, room / first.completion_tokens)

    def join(self, model: Model, attempt: Attempt) -> asyncio.Future[Reply] | None:
        if model is not self._model or len(self._followers) + 2 > self._most:
            return None
        if _unseeded(attempt.request) != _unseeded(self._first.request):
            return None
        share: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._followers.append((attempt, share))
        return share

    def lower_cap(self, cap: int) -> None:
        for attempt in (self._first, *(follower for follower, _ in self._followers)):
            attempt.lower_cap(cap)
        self.completion_tokens = cap
        self._count_choices()

    def set_caching(self, caching: Caching | None) -> None:
        self._first.set_caching(caching)
        self._count_choices()

    def set_params(self, params: Mapping[str, Any]) -> None:
        self._first.set_params(params)
        self._count_choices()

    async def sending(self) -> None:
        # A follower that was cancelled in the queue has no reservation left to pay for a choice.
        for attempt, share in self._followers:
            if not share.done():
                await attempt.sending()
        await self._first.sending()
        self._followers = [pair for pair in self._followers if not pair[1].done()]
        self._count_choices()
        self._is_sent = True

    async def send(self, onward: Send) -> Reply:
        stats = self._model.account.prompts
        self._count_choices()
        try:
            own, *shares = _split(await onward(self._model, self), self.request.max_tokens)
        except BackendError as refusal:
            # Servers refuse `n` in many words, so on a first trial any plain refusal may mean that.
            on_trial = type(refusal) is BackendError and stats.bills_once is None
            if self.request.n == 1 or not (isinstance(refusal, ChoicesRefused) or on_trial):
                raise
            stats.saw_most_choices(self.request.n // 2)
            raise Unserved from None
        for (_, waiting), share in zip(self._followers, shares, strict=False):
            if not waiting.done():
                waiting.set_result(share)
        return own

    def dismiss_followers(self, error: BaseException | None) -> None:
        """Tell those without a choice what became of the request."""
        if not isinstance(error, Exception):
            lost = error is not None and self._is_sent
            cancelled = BackendUnavailable("A shared request was cancelled.", maybe_billed=True)
            error = cancelled if lost else Unserved()
        for _, waiting in self._followers:
            if not waiting.done():
                waiting.set_exception(copy.copy(error))

    def _count_choices(self) -> None:
        self.request = replace(self._first.request, n=1 + len(self._followers))


class ChoiceBatcher:
    """The requests that are gathering on one question."""

    def __init__(self) -> None:
        self._gathering: list[_JointAttempt] = []

    async def send(self, model: Model, attempt: Attempt, most: float, onward: Send) -> Reply:
        """The attempt's share of a request for at most `most` choices."""
        for joint in self._gathering:
            if share := joint.join(model, attempt):
                return await share
        joint = _JointAttempt(model, attempt, most)
        try:
            self._gathering.append(joint)
            try:
                await asyncio.sleep(0)
            finally:
                self._gathering.remove(joint)
            reply = await joint.send(onward)
        except BaseException as error:
            joint.dismiss_followers(error)
            raise
        joint.dismiss_followers(None)
        return reply


def _unseeded(request: Request) -> Request:
    """One seed serves a whole request, whose choices still differ."""
    return replace(request, params={**request.params, "seed": None}, caching=None)


def _split(reply: Reply, cap: int | None) -> list[Reply]:
    """A reply for each choice. The first pays for the prompt, and all for their length."""
    if reply.tokens is None:
        return [replace(reply, choices=[choice], usd=None) for choice in reply.choices]
    total, rest = reply.tokens, reply.tokens
    # A choice that was cut off wrote its whole cap, however little of that can be seen.
    seen = [0 if c.finish == "length" and cap else len(c.to_text()) + 1 for c in reply.choices]
    each_cut = min(cap or 0, total.completion // max(seen.count(0), 1))
    left = total.completion - each_cut * seen.count(0)
    shares = []
    for choice, weight in zip(reply.choices[1:], seen[1:], strict=True):
        completion = left * weight // sum(seen) if weight else each_cut
        reasoning = total.reasoning * completion // max(total.completion, 1)
        rest = rest._replace(
            completion=rest.completion - completion, reasoning=rest.reasoning - reasoning
        )
        tokens, usd = Tokens(0, completion, reasoning), None if reply.usd is None else 0.0
        shares.append(replace(reply, choices=[choice], tokens=tokens, usd=usd))
    return [replace(reply, choices=reply.choices[:1], tokens=rest), *shares]
