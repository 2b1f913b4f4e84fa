"""What a Solver answers with: everything that stays the same from one question to the next."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from suffice._budget import Budget
from suffice._model import Model
from suffice._pricing import in_dollars
from suffice.answers import Kind
from suffice.control import Controller
from suffice.errors import InputError
from suffice.result import Progress, Result, Sample, Usage
from suffice.strategies.arm import Arm

Check = Callable[[str, str], bool | Awaitable[bool]]
"""(answer, reply) -> whether the sample may vote."""
Watcher = Callable[[Progress], object]

_SUMMED_TOGETHER = 64


class RunningTotal:
    """What all questions have spent so far, those in progress included."""

    def __init__(self) -> None:
        self._usage = Usage()
        self._unsummed: list[Sample] = []

    def add(self, sample: Sample) -> None:
        if sample.calls and sample.calls[0].stored:  # An earlier run began it, and paid for that.
            sample = sample._replace(calls=[call for call in sample.calls if not call.stored])
        self._unsummed.append(sample)
        if len(self._unsummed) >= _SUMMED_TOGETHER:
            self.read()

    def read(self) -> Usage:
        samples, self._unsummed = self._unsummed, []
        self._usage += Usage.of(samples)
        return self._usage


@dataclass(frozen=True)
class Setup:
    arms: Sequence[Arm]
    controller: Controller
    kind: Kind
    system: str | None
    check: Check | None
    on_result: Callable[[Result], object] | None
    answers_all: bool = True
    """Under a total, every question gets a sample. If not, requests count as they are made."""
    spent: RunningTotal = field(default_factory=RunningTotal)

    @cached_property
    def prices(self) -> dict[str, tuple[float, float]] | None:
        """Dollars per million tokens by arm, or None if dollars can't tell the arms apart."""
        prices = {arm.name: price.per_million for arm in self.arms if (price := arm.model.price)}
        return prices if in_dollars(prices.get(arm.name) for arm in self.arms) else None

    @cached_property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(model for arm in self.arms for model in arm.models))

    def check_priced(self, budget: Budget | None) -> None:
        if budget and budget.usd is not None:
            for model in self.models:
                if model.price is None:
                    raise InputError(
                        f"A dollar budget needs a price, and none is known for {model.name}. Give "
                        "price=(in, out) in dollars per million tokens, or budget in tokens."
                    )
