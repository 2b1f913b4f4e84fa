"""Let a Solver learn from its own traffic, with no labels, when cheap models can do the work.

The models are scripted, so no key is needed. The cheap ones guess at every fifth question.
"""

import asyncio
import random

from suffice import Solver
from suffice.testing import FakeModel

NUMBERS = range(1500)


def doubler(name, price, errs_on_easy, errs_on_hard):
    def reply(request):
        number = int(request.messages[-1]["content"].split()[1])
        draw = random.Random(f"{name} {number}")
        errs = draw.random() < (errs_on_easy if number % 5 else errs_on_hard)
        return f"The answer is {2 * number + errs * draw.randint(1, 20)}."

    return FakeModel(reply, name=name, price=price)


strong = doubler("strong", (3, 15), 0.005, 0.1)
cheap = doubler("cheap", (0.15, 0.6), 0.02, 0.7)
cheaper = doubler("cheaper", (0.08, 0.3), 0.03, 0.8)


async def report(label, models, budget=16):
    async with Solver(models, kind="number") as solver:
        questions = (f"Double {n} please." for n in NUMBERS)
        answers = [result.answer async for result in solver.solve_many(questions, budget)]
    right = sum(answer == str(2 * n) for n, answer in zip(NUMBERS, answers, strict=True))
    print(f"{label:<20} {right / len(NUMBERS):.1%} right for ${solver.usage.usd:.4f}")
    return solver


async def main():
    await report("one call of cheap", cheap, budget=1)
    await report("one call of strong", strong, budget=1)
    solver = await report("all three", [strong, cheap, cheaper])
    print(solver.savings)


asyncio.run(main())
