"""How a Solver answers questions: everything that stays the same from one to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from suffice.answers import Kind
from suffice.budget import Budget
from suffice.control import Controller
from suffice.errors import InputError
from suffice.model import Arm, Model
from suffice.question import Item
from suffice.result import Result, Usage
from suffice.runtime.sample import Check


@dataclass(slots=True)
class Odometer:
    """What all questions have spent so far, those in progress included."""

    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True, slots=True)
class Plan:
    arms: Sequence[Arm]
    controller: Controller
    kind: Kind
    system: str | None
    check: Check | None
    on_result: Callable[[Result], object] | None
    odometer: Odometer = field(default_factory=Odometer)

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(model for arm in self.arms for model in arm.models))

    def kind_of(self, item: Item) -> Kind:
        """A data set's word on the kind counts only if the user gave none."""
        return item.kind if item.kind and self.kind == "auto" else self.kind

    def check_priced(self, budget: Budget | None) -> None:
        if budget and budget.usd is not None:
            for model in self.models:
                if model.price is None:
                    raise InputError(
                        f"A dollar budget needs a price, and none is known for {model.name}. Give "
                        "price=(in, out) in dollars per million tokens, or budget in tokens."
                    )
