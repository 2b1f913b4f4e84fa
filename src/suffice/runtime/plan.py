"""How a Solver answers questions: everything that stays the same from one to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from suffice.answers import Kind
from suffice.arm import Arm
from suffice.budget import Budget
from suffice.control import Controller
from suffice.errors import InputError
from suffice.model import Model
from suffice.result import Result, Sample, Usage
from suffice.runtime.sample import Check


class Odometer:
    """What all questions have spent so far, those in progress included."""

    _BATCH = 64

    def __init__(self) -> None:
        self._usage = Usage()
        self._unsummed: list[Sample] = []

    def add(self, sample: Sample) -> None:
        if sample.calls and sample.calls[0].stored:  # An earlier run began it, and paid for that.
            sample = sample._replace(calls=[call for call in sample.calls if not call.stored])
        self._unsummed.append(sample)
        if len(self._unsummed) >= self._BATCH:
            self.read()

    def read(self) -> Usage:
        samples, self._unsummed = self._unsummed, []
        self._usage += Usage.of(samples)
        return self._usage


@dataclass(frozen=True)
class Plan:
    arms: Sequence[Arm]
    controller: Controller
    kind: Kind
    system: str | None
    check: Check | None
    on_result: Callable[[Result], object] | None
    answers_all: bool = True
    """Under a total, every question gets a sample. If not, bids count as they are made."""
    odometer: Odometer = field(default_factory=Odometer)

    @cached_property
    def is_priced(self) -> bool:
        """Dollars can tell the arms' costs apart."""
        prices = [arm.model.price for arm in self.arms]
        return all(prices) and any(price.at_most(1, 1) for price in prices if price)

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
