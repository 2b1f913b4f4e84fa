"""What has been learnt about some arms: their costs, and how they agree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import orjson

from suffice._files import replacing
from suffice._formats import Format, UnknownVersion
from suffice.control.billing import Tariff
from suffice.control.cases import Case
from suffice.control.graded import imagined, standing
from suffice.errors import InputError
from suffice.recording import RecordedQuestion

T = TypeVar("T")


def _to_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept no cases, so some are made up that agree as its arms did."""
    first = Profile(**{name: _frozen(value) for name, value in fields.items()})
    ranked = standing(first.accuracy, first.cost, [True] * len(first.arms), first.questions)
    home = ranked["rank"].index(max(ranked["rank"]))
    cases = imagined(home, first.agreement, first.vote_rate, first.questions)
    return fields | ranked | {"cases": cases}


FORMAT: Format[Callable[[Any], Any]] = Format([_to_version_2])
"""A step rewrites the saved fields."""


@dataclass(frozen=True, slots=True)
class Profile:
    """What is known about some arms: their costs, and on which questions they agreed.

    A Solver with several arms learns one as it runs, and routes by it. `Solver.calibrate` and
    `Profile.fit` make one in advance. It holds no question, answer or key. The fields from
    `vote_rate` to `shares_vote` are empty unless it was fitted to gold answers.
    """

    arms: tuple[str, ...]
    questions: int
    """How many questions it was fitted on, or has seen pass."""
    cost: tuple[float, ...]
    """Of one sample from each arm: dollars, or tokens without prices. 0 if it isn't known yet."""
    vote_rate: tuple[float, ...] = ()
    """The share of each arm's samples that give a vote."""
    accuracy: tuple[float, ...] = ()
    """The chance that one vote is right, shrunk toward what agreement suggests."""
    agreement: tuple[tuple[float, ...], ...] = ()
    """The chance that two votes on one question agree, for each pair of arms."""
    chance: float = 0.0
    """The chance that votes on different questions agree: about 1/4 among four choices."""
    rank: tuple[float, ...] = ()
    """The highest is the arm to use alone."""
    shares_vote: tuple[bool, ...] = ()
    """Which arms are so near the best, in price and skill, that they take turns in one vote."""
    cases: tuple[Case, ...] = field(default=(), repr=False)
    """For some questions picked at random, which samples gave the same answer."""

    def __post_init__(self) -> None:
        graded = (self.vote_rate, self.accuracy, self.agreement, *self.agreement)
        ranked = self.rank, self.shares_vote
        rows = (self.cost, *(graded if any(graded) else ()), *filter(None, ranked))
        shares = (*self.vote_rate, *self.accuracy, *(x for row in self.agreement for x in row))
        if not (
            self.arms
            and all(len(row) == len(self.arms) for row in rows)
            and all(len(case.samples) == len(self.arms) for case in self.cases)
            and all(isfinite(cost) and cost >= 0 for cost in self.cost)
            and all(0 <= share < 1 for share in (*shares, self.chance))
        ):
            raise InputError("A profile needs a cost, and shares from 0 to 1, for each arm.")

    @property
    def home(self) -> int:
        """The arm that others stand in for: the first, unless gold answers have shown a better."""
        return self.rank.index(max(self.rank)) if self.rank else 0

    @property
    def peers(self) -> tuple[int, ...]:
        """The arms that share the home arm's vote, the best first."""
        sharing = [
            arm for arm, shares in enumerate(self.shares_vote) if shares and arm != self.home
        ]
        return tuple(sorted(sharing, key=lambda arm: -self.rank[arm]))

    @property
    def labels(self) -> int:
        """How many of its cases have a gold answer."""
        return sum(case.gold is not None for case in self.cases)

    def disputed(self) -> list[Case]:
        """Unlabelled cases in which an arm differed from the home arm, the most useful first."""
        challenges = {c: c.challenge(self.home) for c in reversed(self.cases) if c.gold is None}
        return sorted(filter(challenges.get, challenges), key=lambda case: -challenges[case])

    @classmethod
    def blank(cls, arms: Sequence[str]) -> Self:
        """One that knows nothing yet."""
        return cls(tuple(arms), 0, (0.0,) * len(arms))

    @classmethod
    def fit(
        cls,
        questions: Sequence[RecordedQuestion],
        prices: Mapping[str, Tariff] | None = None,
    ) -> "Profile":
        """Learn from recorded answers. `prices` are dollars per million tokens, by arm name.

        Without gold answers, the first arm is taken to be the best.
        """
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

        def pick(row: Sequence[T]) -> tuple[T, ...]:
            return tuple(row[place] for place in places if row)

        return replace(
            self,
            arms=tuple(names),
            cost=pick(self.cost),
            vote_rate=pick(self.vote_rate),
            accuracy=pick(self.accuracy),
            agreement=tuple(map(pick, pick(self.agreement))),
            rank=pick(self.rank),
            shares_vote=pick(self.shares_vote),
            cases=tuple(case._replace(samples=pick(case.samples)) for case in self.cases),
        )

    def to_json(self) -> bytes:
        """What `save` writes."""
        return orjson.dumps({"format": FORMAT.version, "profile": self}, default=list) + b"\n"

    @classmethod
    def from_json(cls, text: bytes, source: object = "given") -> Self:
        """Read what `to_json` gave, in this or any earlier release. Errors name `source`."""
        try:
            saved = orjson.loads(text)
            fields = saved["profile"]
            for step in FORMAT.steps_from(saved["format"]):
                fields = step(fields)
            fields = {name: _frozen(value) for name, value in fields.items()}
            cases = tuple(Case.parse(*case) for case in fields.pop("cases", ()))
            return cls(**fields, cases=cases)
        except UnknownVersion as error:
            raise InputError(f"Can't read the profile {source}: {error}.") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source} is not a profile ({error!r}). Calibrate again.") from error

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as JSON."""
        try:
            with replacing(path) as draft:
                draft.write_bytes(self.to_json())
        except OSError as error:
            raise InputError(f"Can't write the profile to {path}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote, in this or any earlier release."""
        try:
            return cls.from_json(Path(path).read_bytes(), path)
        except OSError as error:
            raise InputError(f"Can't read the profile {path}: {error.strerror}.") from error


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
