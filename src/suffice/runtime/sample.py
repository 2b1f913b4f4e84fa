"""One sample: a strategy run over a metered chat, ending in a vote or the reason for none."""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any
from zlib import crc32

from suffice.answers import Reader
from suffice.arm import Arm
from suffice.backends import Choice, Message
from suffice.errors import InputError, PromptTooLong
from suffice.model import Model
from suffice.question import Prompt, Question
from suffice.result import Sample
from suffice.runtime.call import MeteredCall, Tab
from suffice.runtime.retry import GaveUp
from suffice.strategies import NoReply
from suffice.tasks import cancel_and_wait

Check = Callable[[str, str], bool | Awaitable[bool]]
"""(answer, reply) -> whether the sample may vote."""


class NotStored(Exception):
    """A stored sample stops short: it needs a call that no earlier run finished."""


class Sampler:
    """The `Chat` that a strategy is given. With `stored_only`, it sends nothing."""

    def __init__(
        self,
        arm: Arm,
        question: Question,
        reader: Reader,
        tab: Tab,
        number: int,
        *,
        stored_only: bool = False,
    ) -> None:
        self.arm, self.tab = arm, tab
        self.instruction = reader.instruction
        self.answer = reader.extract
        self.gave_up: GaveUp | None = None
        self.active: dict[MeteredCall, asyncio.Task[Any] | None] = {}
        self._question, self._number, self._stored_only = question, number, stored_only
        self._asked: list[tuple[Model, Sequence[Message]]] = []
        self.recalled = False
        self._over = False

    async def run(self, check: Check | None) -> Sample:
        try:
            text = await self._follow_strategy()
        except NoReply as failure:
            self.gave_up = failure if isinstance(failure, GaveUp) else None
            return self.without_vote(failure.outcome, str(failure))
        if not isinstance(text, str | None):
            raise InputError(f"{self.arm.name} must return a reply's text, not {type(text)}.")
        answer = self.answer(text) if text else None
        if text is None or answer is None:
            return self.without_vote("no_answer", text)
        if check:
            passed = check(answer, text)
            if not (await passed if inspect.isawaitable(passed) else passed):
                return self.without_vote("rejected", text)
        return Sample(self.arm.name, "voted", answer, text, tuple(self.tab.calls))

    async def _follow_strategy(self) -> object:
        try:
            return await self.arm.strategy(self, self._question.text)
        finally:
            self._over = True
            # A user's strategy may leave calls running, as asyncio.gather does when one fails.
            if self.active:
                await cancel_and_wait(set(filter(None, self.active.values())))

    def without_vote(self, outcome: Any, text: str | None = None) -> Sample:
        return Sample(self.arm.name, outcome, None, text, tuple(self.tab.calls))

    async def __call__(self, prompt: Prompt | None = None, *, model: Model | None = None) -> str:
        model = model or self.arm.model
        if model not in self.arm.models:
            raise InputError(f"List {model!r} in the strategy's `models`, so that it is budgeted.")
        if self._over:
            raise NoReply("budget", "The sample is over.")
        messages = self._question.messages if prompt is None else self._question.framing(prompt)
        self._asked.append((model, messages))
        key, choice = b"", None
        if self.tab.log:
            key = self.tab.log.key(model, messages, self._asked.count((model, messages)))
            choice = self._recall(key, model, messages)
        text, finish = choice or await self._send(model, messages, key)
        if finish == "length":
            raise NoReply(
                "cut_off", "A reply was cut off. Raise max_tokens, or the server's own limit."
            )
        if finish == "refused":
            raise NoReply("refused", "The model refused.")
        if not text or text.isspace():
            raise NoReply("no_answer", "The reply was empty.")
        return text

    async def _send(self, model: Model, messages: Sequence[Message], key: bytes) -> Choice:
        call = MeteredCall(self.tab, model, messages, self._params(model), key)
        self.active[call] = asyncio.current_task()
        try:
            choice = await call.choice()
        except PromptTooLong as error:
            if any(earlier.replied for earlier in self.tab.calls):
                # The question fits; this sample's own replies have outgrown the context.
                raise NoReply("cut_off", str(error)) from None
            raise
        finally:
            del self.active[call]
        if call.squeezed:
            raise NoReply("budget", "A reply was cut off at the cap that the budget or tpm allows.")
        return choice

    def _params(self, model: Model) -> Mapping[str, Any]:
        if model.params.get("seed") is None:
            return model.params
        # One seed for every call would make them all one vote.
        place = model.params["seed"], self.arm.name, self._number, len(self._asked)
        return {**model.params, "seed": crc32(repr(place).encode()) >> 1}

    def _recall(self, key: bytes, model: Model, messages: Sequence[Message]) -> Choice | None:
        assert self.tab.log
        log, cap = self.tab.log, model.max_tokens or math.inf
        past = {at: call for at, (stored, call) in enumerate(log.past) if stored == key}
        self.recalled |= bool(past)
        for position, call in reversed(past.items()):
            # What a smaller budget cut short is asked again, unless the sample went on without it.
            squeezed = call.finish == "length" and call.tokens.completion < cap
            if call.replied and (log.finished or not squeezed):
                self.tab.calls[position] = call._replace(messages=messages)
                return Choice(call.text, call.finish)  # type: ignore[arg-type]
        if not self._stored_only:
            return None
        if log.finished and past:
            raise NoReply("backend_failed")  # It failed then, and the sample went on without it.
        raise NotStored
