"""What a Solver answers with: everything that stays the same from one question to the next."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from suffice._budget import Budget
from suffice._functions import fingerprint
from suffice._model import Model
from suffice._pricing import in_dollars
from suffice._runtime.lessons import Lessons
from suffice._runtime.resume import Notebook
from suffice.answers import AUTO, Kind, Reader
from suffice.answers.functions import or_whole_reply
from suffice.control import Adaptive, BestOfN, Controller, FirstToPass
from suffice.control.strays import StrayHistory
from suffice.errors import InputError
from suffice.judges import judge_models
from suffice.judges.scorers import Scorer
from suffice.result import Progress, Result, Sample, Usage
from suffice.strategies.arm import Arm

Check = Callable[[str, str], bool | Awaitable[bool]]
"""(answer, reply) -> whether the sample may vote."""
Watcher = Callable[[Progress], object]

_SUMMED_TOGETHER = 64
_MOST_KINDS = 256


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
    scorer: Scorer | None = None
    answers_all: bool = True
    """Under a total, every question gets a sample. If not, requests count as they are made."""
    lessons: Lessons | None = None
    """If it learns, they give each question its controller."""
    notebook: Notebook | None = None
    spent: RunningTotal = field(default_factory=RunningTotal)
    strays: dict[str, StrayHistory] = field(default_factory=dict)
    """For the kinds of record that were last asked for, by their instructions."""

    def for_controller(self, reader: Reader, kind: Kind) -> Reader:
        """A rule that picks one sample needs no short answer, unless the kind asks for one."""
        picks_one = isinstance(self.controller, BestOfN | FirstToPass)
        return or_whole_reply(reader) if picks_one and kind == AUTO else reader

    def strays_of(self, reader: Reader) -> StrayHistory:
        history = self.strays.pop(reader.instruction, None) or StrayHistory()
        self.strays[reader.instruction] = history
        if len(self.strays) > _MOST_KINDS:
            del self.strays[next(iter(self.strays))]
        return history

    @cached_property
    def prices(self) -> dict[str, tuple[float, float]] | None:
        """Dollars per million tokens by arm, or None if dollars can't tell the arms apart."""
        prices = {arm.name: price for arm in self.arms if (price := _mean_price(arm))}
        return prices if in_dollars(prices.get(arm.name) for arm in self.arms) else None

    @cached_property
    def home(self) -> Arm:
        """The arm that would be used alone."""
        profile = self.controller.profile if isinstance(self.controller, Adaptive) else None
        return self.arms[profile.home if profile else 0]

    @cached_property
    def is_hurried(self) -> bool:
        return isinstance(self.controller, Adaptive) and self.controller.hurry

    @cached_property
    def check_name(self) -> str | None:
        """A name that changes when the check's code does. None if that can't be seen."""
        is_plain = inspect.isfunction(self.check)
        return fingerprint(self.check, str | int | float) if is_plain else None

    @cached_property
    def models(self) -> list[Model]:
        own = [model for arm in self.arms for model in arm.models]
        return list(dict.fromkeys(own + judge_models(self.kind, self.scorer)))

    def check_priced(self, budget: Budget | None) -> None:
        if budget and budget.usd is not None:
            for model in self.models:
                if model.price is None:
                    raise InputError(
                        f"A dollar budget needs a price, and none is known for {model.name}. Give "
                        "price=(in, out) in dollars per million tokens, or budget in tokens."
                    )


def _mean_price(arm: Arm) -> tuple[float, float] | None:
    """Over the models that a strategy names, since it may never call the arm's own."""
    prices = [model.price for model in arm.strategy.models or [arm.model]]
    listed = [price.per_million for price in prices if price]
    if len(listed) < len(prices):
        return None
    return sum(p[0] for p in listed) / len(listed), sum(p[1] for p in listed) / len(listed)
