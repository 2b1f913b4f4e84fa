"""An arm: a model with a strategy."""

from collections.abc import Sequence

from suffice import strategies
from suffice.errors import InputError
from suffice.model import Model, as_model
from suffice.strategies import Shape, Strategy


class Arm:
    """`name` is "model/strategy" unless given. Profiles and recordings know arms by it."""

    def __init__(
        self, model: Model | str, strategy: str | Strategy = "cot", *, name: str | None = None
    ) -> None:
        self.strategy = strategies.resolve(strategy)
        self.model = as_model(model)
        # A replayed model stands for the arm that was recorded, whatever the strategy here.
        self.name: str = (
            name
            or getattr(self.model.origin.backend, "arm", None)
            or (f"{self.model.name}/{strategies.name_of(self.strategy)}")
        )
        self.shape: Shape = getattr(self.strategy, "shape", Shape())
        self.models: Sequence[Model] = (self.model, *getattr(self.strategy, "models", ()))
        if not all(isinstance(other, Model) for other in self.models):
            raise InputError("A strategy's models must be Model objects.")

    def __repr__(self) -> str:
        return f"Arm({self.name!r})"
