"""Equal requests made at the same moment, sent as one with `n`, so the prompt is paid once.

The first call to arrive leads. It waits for one turn of the event loop, in which equal calls join
it, and then sends one request for all of them and hands each its choice.
"""

import asyncio
import copy
from dataclasses import replace

from suffice._messages import Reply, Tokens
from suffice._model import Model
from suffice._runtime.send import Attempt, send
from suffice.errors import BackendUnavailable, ChoicesRefused


class Unserved(Exception):
    """The call got no choice and was billed nothing, through no fault. Send it again."""


class _JointAttempt:
    """One request on behalf of several calls."""

    def __init__(self, model: Model, first: Attempt) -> None:
        self._model, self._first = model, first
        self.request = first.request
        self.prompt_tokens, self.completion_tokens = first.prompt_tokens, first.completion_tokens
        self.backoff, self.is_retry = first.backoff, first.is_retry
        self._followers: list[tuple[Attempt, asyncio.Future[Reply]]] = []
        self._is_sent = False
        self._most = min(
            model.n,
            model.account.replies.most_choices,
            (model.account.limiter.tpm - first.prompt_tokens) / first.completion_tokens,
        )

    def join(self, model: Model, attempt: Attempt) -> asyncio.Future[Reply] | None:
        has_room = len(self._followers) + 2 <= self._most
        if not (has_room and model is self._model and attempt.request == self._first.request):
            return None
        share: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._followers.append((attempt, share))
        return share

    def lower_cap(self, cap: int) -> None:
        for attempt in (self._first, *(follower for follower, _ in self._followers)):
            attempt.lower_cap(cap)
        self.completion_tokens = cap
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

    async def send(self) -> Reply:
        replies = self._model.account.replies
        self._count_choices()
        try:
            own, *shares = _split(await send(self._model, self))
        except ChoicesRefused:
            if self.request.n == 1:
                raise
            replies.saw_most_choices(self.request.n // 2)
            raise Unserved from None
        if len(shares) < len(self._followers):
            replies.saw_most_choices(1 + len(shares))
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

    async def send(self, model: Model, attempt: Attempt) -> Reply:
        for joint in self._gathering:
            if share := joint.join(model, attempt):
                return await share
        joint = _JointAttempt(model, attempt)
        try:
            self._gathering.append(joint)
            try:
                await asyncio.sleep(0)
            finally:
                self._gathering.remove(joint)
            reply = await joint.send()
        except BaseException as error:
            joint.dismiss_followers(error)
            raise
        joint.dismiss_followers(None)
        return reply


def _split(reply: Reply) -> list[Reply]:
    """A reply for each choice. The first pays for the prompt, and all for their length."""
    if reply.tokens is None:
        return [Reply([choice], tier=reply.tier) for choice in reply.choices]
    weights = [len(choice.to_text()) + 1 for choice in reply.choices]
    total, rest = reply.tokens, reply.tokens
    shares = []
    for choice, weight in zip(reply.choices[1:], weights[1:], strict=True):
        completion = total.completion * weight // sum(weights)
        reasoning = total.reasoning * weight // sum(weights)
        rest = rest._replace(
            completion=rest.completion - completion, reasoning=rest.reasoning - reasoning
        )
        usd = None if reply.usd is None else 0.0
        shares.append(Reply([choice], Tokens(0, completion, reasoning), usd, tier=reply.tier))
    return [Reply(reply.choices[:1], rest, reply.usd, tier=reply.tier), *shares]
