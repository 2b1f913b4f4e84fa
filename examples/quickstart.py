"""One question, on a scripted model. Drop `model=` to use SUFFICE_MODEL or the embedded one."""

import asyncio

from suffice import Budget, solve
from suffice.testing import FakeModel

model = FakeModel(
    ["Half of them: the answer is 1/2.", r"\boxed{\frac{1}{2}}", "The answer is 0.5."],
    price=(0.10, 0.50),
)


async def main():
    result = await solve(
        "What is the chance that a die shows an even number?",
        budget=Budget(samples=40, usd=0.01),
        model=model,
    )
    print(result.answer, result.votes, result.stop_reason, f"{result.confidence:.0%}")
    print(f"{result.usage.samples} of 40 samples, ${result.usage.usd:.6f}")


asyncio.run(main())
