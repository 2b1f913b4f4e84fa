"""Vote on an invoice field by field, with a validator and a live tally.

Needs pydantic, and no key or network: the model is a scripted one.
"""

import asyncio
from decimal import Decimal
from typing import Self

from pydantic import BaseModel, model_validator

from suffice import Solver
from suffice.result import Progress
from suffice.testing import FakeModel


class Invoice(BaseModel):
    reasoning: str
    vendor: str
    net: Decimal
    tax: Decimal
    total: Decimal

    @model_validator(mode="after")
    def adds_up(self) -> Self:
        if self.net + self.tax != self.total:
            raise ValueError("the total is not the net amount plus tax")
        return self


model = FakeModel(
    [
        '{"reasoning": "Tax is a fifth.", "vendor": "Acne", "net": 100, "tax": 20, "total": 120}',
        '{"reasoning": "Tax is included.", "vendor": "Acme", "net": 80, "tax": 20, "total": 100}',
        '{"reasoning": "100 and 20.", "vendor": "Acme", "net": 100, "tax": 20, "total": 102}',
        '{"reasoning": "Add a fifth.", "vendor": "Acme", "net": 1e2, "tax": 20, "total": "120.00"}',
        '{"reasoning": "Tax goes on top.", "vendor": "Acme", "net": 100, "tax": 20, "total": 120}',
    ]
)


def show(progress: Progress) -> None:
    print(f"{progress.finished} done, {progress.in_flight} running, {progress.confidence:.0%} sure")


async def main() -> None:
    async with Solver(model, kind=Invoice) as solver:
        result = await solver.solve("Acme bills 100 euros plus 20% tax.", watch=show)
    print(f"{result.stop_reason}: {result.value!r}")
    print("Fields:", ", ".join(f"{name} {sure:.0%}" for name, sure in result.fields.items()))
    print("Samples:", ", ".join(sample.outcome for sample in result.samples))


if __name__ == "__main__":
    asyncio.run(main())
