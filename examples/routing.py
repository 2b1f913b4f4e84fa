"""Calibrate a cheap and a dear model, then pay for the dear one only where it helps.

Both are scripted: the cheap one guesses at every fourth question, and the dear one seldom errs.
"""

import asyncio
import random

from suffice import Arm, Solver
from suffice.testing import FakeModel

draw = random.Random(0)


def doubler(chance_of_error):
    def reply(request):
        number = int(request.messages[-1]["content"].split()[1])
        error = draw.randint(1, 5) if draw.random() < chance_of_error(number) else 0
        return f"The answer is {2 * number + error}."

    return reply


cheap = FakeModel(doubler(lambda n: 0.9 if n % 4 == 0 else 0.03), name="cheap", price=(0.1, 0.5))
dear = FakeModel(doubler(lambda n: 0.05), name="dear", price=(8, 40))
arms = [Arm(cheap, "cot"), Arm(dear, "cot")]


async def report(label, solver):
    numbers = range(1000, 1400)
    results = [r async for r in solver.solve_many(f"Double {n} please." for n in numbers)]
    right = sum(r.answer == str(2 * n) for n, r in zip(numbers, results, strict=True))
    print(f"{label:<12} {right / len(numbers):.1%} right for ${solver.usage.usd:.4f}")


async def main():
    examples = [(f"Double {n} please.", 2 * n) for n in range(100)]
    profile = await Solver(arms, kind="number").calibrate(examples, samples=8)
    await report("cheap alone", Solver(cheap, kind="number"))
    await report("dear alone", Solver(dear, kind="number"))
    await report("routed", Solver(arms, kind="number", profile=profile))


asyncio.run(main())
