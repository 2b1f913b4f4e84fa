"""How many tokens a caller's prompt holds, for one call."""

import asyncio
from contextlib import suppress

from suffice._messages import Request
from suffice._model import Model
from suffice._question import Question
from suffice._runtime.prompts import PromptSizes
from suffice.errors import BackendUnavailable, UnknownModel
from suffice.server.request import ChatRequest


async def count_tokens(model: Model, request: ChatRequest, system: str | None) -> tuple[int, bool]:
    """The upstream's own count, or else an estimate, and whether it is an estimate."""
    model, question = model.replace(params=request.params), Question.parse(request.messages, system)
    slot = await model.slots.acquire(0)
    try:
        # Many compatible servers lack the route, which shows as an unknown model.
        with suppress(UnknownModel, BackendUnavailable, TimeoutError):
            async with asyncio.timeout(model.timeout):
                asked = Request(question.messages, params=model.params)
                if (count := await model.backend.count_tokens(asked)) is not None:
                    return count, False
    finally:
        model.slots.release(slot, 0, replied=False)
    sizes = PromptSizes(question, is_tight=lambda _: True)
    size = await asyncio.to_thread(sizes.of, model, question.messages)
    return size.likely, True
