"""Questions asked all at once take turns, so that thousands cost little while they wait."""

import asyncio
from contextlib import suppress
from contextvars import ContextVar

from suffice._budget import Budget
from suffice._question import Prompt, Question
from suffice._runtime.question import QuestionRun
from suffice._runtime.setup import Setup, Watcher
from suffice.result import Result

_has_turn = ContextVar("has_turn", default=False)
"""A strategy or a check that asks a question of its own mustn't wait behind its asker."""


async def solve_in_turn(
    setup: Setup, given: Prompt, budget: Budget, watch: Watcher | None
) -> Result:
    admission, started = setup.arms[0].model.account.admission, asyncio.get_running_loop().time()
    turn = None
    if _has_turn.get():
        pass
    elif budget.seconds is None:
        turn = await admission.acquire(0)
    else:
        with suppress(TimeoutError):  # The run then finds its time gone, and says so.
            async with asyncio.timeout(budget.seconds):
                turn = await admission.acquire(0)
    outside = _has_turn.set(True)
    try:
        question = Question.parse(given, setup.system)
        return await QuestionRun(setup, question, budget, watch=watch, started=started).solve()
    finally:
        if turn:
            admission.release(turn, 0, replied=False)
        _has_turn.reset(outside)
