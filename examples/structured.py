"""Vote on a pydantic model's fields, with a check and a live tally.

Needs pydantic, and no key or network: the model is a scripted one.
"""

import asyncio

from pydantic import BaseModel

from suffice import Solver, Structured, extract_answer
from suffice.result import Progress
from suffice.testing import FakeModel


class Invoice(BaseModel):
    reasoning: str
    net: float
    tax: float
    total: float


model = FakeModel(
    [
        '{"reasoning": "Tax is a fifth.", "net": 100, "tax": 20, "total": 102}',
        '{"reasoning": "The tax is included.", "net": 80, "tax": 20, "total": 100}',
        '{"reasoning": "20% of 100 is 20.", "net": 100, "tax": 20, "total": 120}',
        '{"total": 1.2e2, "tax": 20.0, "net": 100.0, "reasoning": "Add a fifth."}',
        '{"reasoning": "100 and 20.", "net": 100, "tax": 20, "total": 120.00}',
        '{"reasoning": "Tax goes on top.", "net": 100, "tax": 20, "total": 120}',
    ]
)


def adds_up(answer: str, reply: str) -> bool:
    invoice = Invoice.model_validate_json(extract_answer(reply, Invoice))
    return abs(invoice.net + invoice.tax - invoice.total) < 0.005


def show(progress: Progress) -> None:
    print(f"{progress.finished} done, {progress.in_flight} running: {dict(progress.votes)}")


async def main() -> None:
    async with Solver(model, kind=Structured(Invoice, ["total"]), check=adds_up) as solver:
        result = await solver.solve("Bill 100 euros plus 20% tax.", watch=show)
    print(f"{result.stop_reason}: {result.answer}, from {result.text}")
    print("Samples:", ", ".join(sample.outcome for sample in result.samples))


if __name__ == "__main__":
    asyncio.run(main())
