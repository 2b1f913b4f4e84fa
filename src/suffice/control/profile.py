"""What calibration learns about some arms: their costs, and how they agree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, Self

import orjson

from suffice._files import replacing
from suffice._formats import Format, UnknownVersion
from suffice.control.billing import Tariff
from suffice.errors import InputError
from suffice.recording import RecordedQuestion

FORMAT: Format[Callable[[Any], Any]] = Format()
"""A step rewrites the saved fields."""


@dataclass(frozen=True, slots=True)
class Profile:
    """What is known about some arms: their costs, their accuracy and how often they agree.

    `Solver.calibrate` or `Profile.fit` makes one, and a Solver routes between arms by it. It holds
    no question, answer or key.
    """

    arms: tuple[str, ...]
    questions: int
    """How many questions it was fitted on."""
    cost: tuple[float, ...]
    """Of one sample from each arm: dollars, or tokens if it was fitted without prices."""
    vote_rate: tuple[float, ...]
    """The share of each arm's samples that give a vote."""
    accuracy: tuple[float, ...]
    """The chance that one vote is right, shrunk toward what agreement suggests."""
    agreement: tuple[tuple[float, ...], ...]
    """The chance that two votes on one question agree, for each pair of arms."""
    chance: float
    """The chance that votes on different questions agree: about 1/4 among four choices."""

    def __post_init__(self) -> None:
        rows = (self.cost, self.vote_rate, self.accuracy, self.agreement, *self.agreement)
        shares = (*self.vote_rate, *self.accuracy, *(x for row in self.agreement for x in row))
        if not (
            self.arms
            and all(len(row) == len(self.arms) for row in rows)
            and all(isfinite(cost) and cost >= 0 for cost in self.cost)
            and all(0 <= share < 1 for share in (*shares, self.chance))
        ):
            raise InputError("A profile needs a cost, and shares from 0 to 1, for each arm.")

    @classmethod
    def fit(
        cls,
        questions: Sequence[RecordedQuestion],
        prices: Mapping[str, Tariff] | None = None,
    ) -> "Profile":
        """Learn from recorded answers. `prices` are dollars per million tokens, by arm name."""
        from suffice.control.fitting import fit

        return cls(**fit(questions, prices))

    def select(self, names: Sequence[str]) -> Self:
        """The profile of these arms, in this order."""
        if missing := [name for name in names if name not in self.arms]:
            raise InputError(
                f"The profile lacks {', '.join(missing)}. It has {', '.join(self.arms)}. "
                "Calibrate again with every arm, or use only these."
            )
        places = [self.arms.index(name) for name in names]

        def pick(row: Sequence[float]) -> tuple[float, ...]:
            return tuple(row[place] for place in places)

        return replace(
            self,
            arms=tuple(names),
            cost=pick(self.cost),
            vote_rate=pick(self.vote_rate),
            accuracy=pick(self.accuracy),
            agreement=tuple(pick(self.agreement[place]) for place in places),
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as JSON."""
        text = orjson.dumps({"format": FORMAT.version, "profile": self}, option=orjson.OPT_INDENT_2)
        try:
            with replacing(path) as draft:
                draft.write_bytes(text + b"\n")
        except OSError as error:
            raise InputError(f"Can't write the profile to {path}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote, in this or any earlier release."""
        try:
            saved = orjson.loads(Path(path).read_bytes())
            fields = saved["profile"]
            for step in FORMAT.steps_from(saved["format"]):
                fields = step(fields)
            return cls(**{name: _frozen(value) for name, value in fields.items()})
        except OSError as error:
            raise InputError(f"Can't read the profile {path}: {error.strerror}.") from error
        except UnknownVersion as error:
            raise InputError(f"Can't read the profile {path}: {error}.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a profile ({error!r}). Calibrate again.") from error


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
