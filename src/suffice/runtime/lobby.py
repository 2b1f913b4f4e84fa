"""Questions asked all at once take turns, so that thousands cost little while they wait."""

import asyncio
from contextlib import suppress
from contextvars import ContextVar

from suffice.budget import Budget
from suffice.question import Prompt, Question
from suffice.result import Result
from suffice.runtime.plan import Plan
from suffice.runtime.run import Run, Watcher

_has_turn = ContextVar("has_turn", default=False)
"""A strategy or a check that asks a question of its own mustn't wait behind its asker."""


async def solve_in_turn(plan: Plan, given: Prompt, budget: Budget, watch: Watcher | None) -> Result:
    lobby, started = plan.arms[0].model.account.lobby, asyncio.get_running_loop().time()
    turn = None
    if _has_turn.get():
        pass
    elif budget.seconds is None:
        turn = await lobby.acquire(0)
    else:
        with suppress(TimeoutError):  # The run then finds its time gone, and says so.
            async with asyncio.timeout(budget.seconds):
                turn = await lobby.acquire(0)
    outside = _has_turn.set(True)
    try:
        question = Question.parse(given, plan.system)
        return await Run(plan, question, budget, watch=watch, started=started).solve()
    finally:
        if turn:
            lobby.release(turn, 0, replied=False)
        _has_turn.reset(outside)
