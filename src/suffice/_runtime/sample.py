"""One sample: a strategy run over a metered chat, ending in a vote or the reason for none."""

import inspect
from collections.abc import Hashable, Mapping
from typing import Any, Literal
from zlib import crc32

from suffice._model import Model
from suffice._question import Prompt, Question
from suffice._runtime.copies import varies_requests
from suffice._runtime.enforcing import asks_for_the_answer, format_params
from suffice._runtime.judging import Judging
from suffice._runtime.meter import SampleMeter
from suffice._runtime.retry import GaveUp
from suffice._runtime.setup import Check
from suffice.answers import Reader
from suffice.answers.enforced import as_plain_reply
from suffice.answers.reader import MustBeAwaited
from suffice.errors import BackendError, InputError, PromptTooLong
from suffice.result import NoVote, Sample
from suffice.strategies import NoReply
from suffice.strategies.arm import Arm

Params = Mapping[str, Any]


class Sampler:
    """The `Chat` that a strategy is given. `number` counts the arm's samples on this question.

    `is_spare` says that the arm's model is not the one that would be used alone.
    """

    def __init__(
        self,
        arm: Arm,
        question: Question,
        reader: Reader,
        instruction: str,
        meter: SampleMeter,
        number: int,
        judging: Judging | None,
        *,
        is_spare: bool,
    ) -> None:
        self._judging, self._is_spare = judging, is_spare
        self.unscored: Sample | None = None
        """The sample as it would vote without a score, while it waits for one."""
        self.meter, self.instruction, self._reader = meter, instruction, reader
        self.is_varied = False
        """Its requests were made to differ from the other samples', to get round copies."""
        self.fatal_failure: BackendError | None = None
        """The failure that left the sample without a vote, once its retries had run out."""
        self._arm, self._question, self._number = arm, question, number
        self._calls_made = 0
        self._spellings: dict[Hashable, str] = {}
        self._is_over = False

    async def run(self, check: Check | None) -> Sample:
        try:
            text = await self._follow_strategy()
        except NoReply as failure:
            self.fatal_failure = failure.error if isinstance(failure, GaveUp) else None
            is_empty = failure.outcome == "no_answer"
            return self.without_vote(failure.outcome, None if is_empty else str(failure))
        if not isinstance(text, str | None):
            raise InputError(f"{self._arm.name} must return a reply's text, not {type(text)}.")
        reader, answer = self._reader, None
        if text:
            slowly = reader.extract_async
            answer = await slowly(text) if slowly else reader.extract(text)
        if text is None or answer is None:
            return self.without_vote("no_answer", text)
        if check:
            passed = check(reader.value(answer), text)
            if not (await passed if inspect.isawaitable(passed) else passed):
                return self.without_vote("rejected", text)
        if not self._judging:
            return Sample(self._arm.name, "voted", answer, text, self.meter.calls)
        answer = await self._judging.group(answer, self.meter)
        self.unscored = Sample(self._arm.name, "voted", answer, text, ())
        score = await self._judging.score(text, self.meter)
        return self.unscored._replace(calls=self.meter.calls, score=score)

    def answer(self, reply: str) -> str | None:
        """Strategies compare these, so equal answers should be spelt alike."""
        try:
            vote = self._reader.extract(reply)
        except MustBeAwaited:
            vote = reply  # A strategy can't wait, so only equal replies agree.
        return vote and self._spellings.setdefault(self._reader.key(vote), vote)

    def without_vote(
        self, outcome: NoVote | Literal["cancelled"], text: str | None = None
    ) -> Sample:
        return Sample(self._arm.name, outcome, None, text, self.meter.calls)

    async def __call__(self, prompt: Prompt | None = None, *, model: Model | None = None) -> str:
        model = model or self._arm.model
        if model not in self._arm.models:
            raise InputError(f"List {model!r} in the strategy's `models`, so that it is budgeted.")
        if self._is_over:
            raise NoReply("budget", "The sample is over.")
        messages = self._question.messages if prompt is None else self._question.framing(prompt)
        self._calls_made += 1
        has_replies = self._calls_made > 1 and any(call.replied for call in self.meter.calls)
        try:
            params = self._params(model)
            form = format_params(model, self._reader) if self._arm.is_built_in else None
            if form and asks_for_the_answer(messages, self.instruction):
                params = {**params, **form}
            self.is_varied |= varies_requests(model)
            choice = await self.meter.call(model, messages, params)
        except PromptTooLong as error:
            if has_replies:
                # The question fits; this sample's own replies have outgrown the context.
                raise NoReply("cut_off", str(error)) from None
            if self._is_spare:
                # A cheaper model may have a smaller context, and the question can do without it.
                raise GaveUp(error) from None
            raise
        if choice.finish == "length":
            raise NoReply(
                "cut_off", "A reply was cut off. Raise max_tokens, or the server's own limit."
            )
        if choice.finish == "refused":
            raise NoReply("refused", "The model refused.")
        if not (text := choice.to_text()) or text.isspace():
            raise NoReply("no_answer", "The reply was empty.")
        return as_plain_reply(text)

    async def _follow_strategy(self) -> object:
        try:
            return await self._arm.strategy(self, self._question.text)
        finally:
            self._is_over = True
            # A user's strategy may leave calls running, as asyncio.gather does when one fails.
            await self.meter.cancel_calls()

    def _params(self, model: Model) -> Params:
        if model.params.get("seed") is None:
            return model.params
        # One seed for every call would make them all one vote.
        place = model.params["seed"], self._arm.name, self._number, self._calls_made
        return {**model.params, "seed": crc32(repr(place).encode()) >> 1}
