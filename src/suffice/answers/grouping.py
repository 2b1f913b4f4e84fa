"""Deciding which of one question's answers are one vote."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Protocol

from suffice.answers.math import workers


@dataclass(frozen=True)
class Expression:
    """A part of a key that only algebra can put in canonical form."""

    latex: str


@dataclass(frozen=True)
class Measured:
    """The key of a value that comes with a unit, a qualifier or a name, as in "x = 2"."""

    value: Hashable
    unit: str
    takes_bare: bool
    """Whether the value alone can mean the same. "5" can mean "5 km", but not "5 km east"."""


class Grouping(Protocol):
    """One question's answers, in groups that count as one vote.

    `add` does what needs no waiting, and `resolve` does the rest, such as algebra. Until then a
    doubtful answer stands alone. A new answer may move earlier ones to another group.
    """

    @property
    def names(self) -> Mapping[str, str]:
        """For each answer so far, the name of its group. No two groups share a name."""

    def add(self, answer: str) -> None: ...

    async def resolve(self) -> None:
        """It suspends only if there is work to do. If it is cancelled, call it again."""


class ByKey:
    """Answers with equal keys are one group.

    A bare value also joins the same value with a unit, if only one unit has been given for it: 29
    joins "29 pencils" until "29 pens" arrives. Groups and names are worked out afresh from the
    whole set of answers, so neither depends on the order in which they came.
    """

    def __init__(self, key: Callable[[str], Hashable], value: Callable[[str], str]) -> None:
        self.names: dict[str, str] = {}
        self._key, self._value = key, value
        self._keys: dict[str, Hashable] = {}
        self._values: dict[str, str] = {}
        self._unknown: set[str] = set()

    def add(self, answer: str) -> None:
        if answer in self.names:
            return
        self.names[answer] = self._value(answer)
        if len(self.names) == 1:
            return  # Most questions never get a second answer, and need no key.
        self._keys = {known: self._keys.get(known) or self._key(known) for known in self.names}
        for other in self._keys.values():
            self._unknown |= _undecided(self._keys[answer], other) - self._values.keys()
        self._regroup()

    async def resolve(self) -> None:
        while self._unknown:
            self._values |= await workers.values_async(list(self._unknown))
            self._unknown -= self._values.keys()
            self._regroup()

    def _regroup(self) -> None:
        keys = {answer: _evaluated(key, self._values) for answer, key in self._keys.items()}
        joins = _joins(keys.values())
        groups = {answer: joins.get(key, key) for answer, key in keys.items()}
        names: dict[Hashable, str] = {}
        # The shortest spelling that has the group's unit, and that isn't in capitals.
        for answer in sorted(keys, key=lambda a: (keys[a] in joins, len(a), a.isupper(), a)):
            names.setdefault(groups[answer], answer)
        bare = {group: self._value(name) for group, name in names.items()}
        units = {group.unit for group in names if isinstance(group, Measured)}
        if len(units) < 2 and len(set(bare.values())) == len(bare):
            names = bare
        self.names.update((answer, names[group]) for answer, group in groups.items())


def same_key(first: Hashable, second: Hashable) -> bool:
    """Whether two keys would be one group if there were no others. It blocks for any algebra."""
    values = workers.values(_undecided(first, second))
    keys = [_evaluated(first, values), _evaluated(second, values)]
    return keys[0] == keys[1] or bool(_joins(keys))


def _joins(keys: Collection[Hashable]) -> dict[Hashable, Measured]:
    """For each bare value among the keys, the one with a unit that it joins."""
    rivals: dict[Hashable, set[Measured]] = {}
    for key in keys:
        if isinstance(key, Measured):
            rivals.setdefault(key.value, set()).add(key)
    alone = [key for same in rivals.values() if len(same) == 1 for key in same]
    return {key.value: key for key in alone if key.takes_bare and key.value in keys}


def _undecided(a: Hashable, b: Hashable) -> set[str]:
    """The expressions that algebra must work out before two keys can be compared."""
    a, b = (key.value if isinstance(key, Measured) else key for key in (a, b))
    return expressions((a, b)) if a != b and _could_match(a, b) else set()


def expressions(key: Hashable) -> set[str]:
    if isinstance(key, tuple | frozenset):
        return {latex for part in key for latex in expressions(part)}
    return {key.latex} if isinstance(key, Expression) else set()


def _evaluated(key: Hashable, values: Mapping[str, str]) -> Hashable:
    """The key with each expression replaced by its value, where that is known."""
    if isinstance(key, Measured):
        return Measured(_evaluated(key.value, values), key.unit, key.takes_bare)
    if isinstance(key, tuple | frozenset):
        return type(key)(_evaluated(part, values) for part in key)
    return values.get(key.latex, key) if isinstance(key, Expression) else key


def _could_match(a: Hashable, b: Hashable) -> bool:
    """False if two unequal keys differ in a way that algebra can't change."""
    if isinstance(a, str) and isinstance(b, str):
        return False
    if isinstance(a, tuple) and isinstance(b, tuple):
        pairs = zip(a, b, strict=True)
        return len(a) == len(b) and all(x == y or _could_match(x, y) for x, y in pairs)
    if isinstance(a, tuple) or isinstance(b, tuple):
        return False
    return bool(expressions(a) or expressions(b))
