"""Deciding which of one question's answers are one vote."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Protocol

from suffice.answers import workers


@dataclass(frozen=True)
class Expression:
    """A part of a key that only algebra can put in canonical form."""

    latex: str


class Grouping(Protocol):
    """One question's answers, in groups that count as one vote.

    `add` does what needs no waiting, and `resolve` does the rest, such as algebra. Until then a
    doubtful answer stands alone. A new answer may move earlier ones to another group.
    """

    @property
    def names(self) -> Mapping[str, str]:
        """For each answer so far, the name of its group."""

    def add(self, answer: str) -> None: ...

    async def resolve(self) -> None:
        """It suspends only if there is work to do. If it is cancelled, call it again."""


class ByKey:
    """Answers with equal keys are one group, which takes the name of its first answer."""

    def __init__(self, key: Callable[[str], Hashable]) -> None:
        self.names: dict[str, str] = {}
        self._key = key
        self._keys: dict[str, Hashable] = {}
        self._values: dict[str, str] = {}
        self._unknown: set[str] = set()

    def add(self, answer: str) -> None:
        if answer in self.names:
            return
        self.names[answer] = answer
        if len(self.names) == 1:
            return  # Most questions never get a second answer, and need no key.
        self._keys = {known: self._keys.get(known) or self._key(known) for known in self.names}
        key = self._keys[answer]
        for other in self._keys.values():
            if other != key and _could_match(key, other):
                self._unknown |= expressions((key, other)) - self._values.keys()
        self._regroup()

    async def resolve(self) -> None:
        while self._unknown:
            self._values |= await workers.values_async(list(self._unknown))
            self._unknown -= self._values.keys()
            self._regroup()

    def _regroup(self) -> None:
        first: dict[Hashable, str] = {}
        for answer, key in self._keys.items():
            self.names[answer] = first.setdefault(_evaluated(key, self._values), answer)


def same_key(first: Hashable, second: Hashable) -> bool:
    """Whether two keys are equal in value. It blocks while any algebra is done."""
    if first == second or not _could_match(first, second):
        return first == second
    values = workers.values(expressions((first, second)))
    return _evaluated(first, values) == _evaluated(second, values)


def expressions(key: Hashable) -> set[str]:
    if isinstance(key, tuple | frozenset):
        return {latex for part in key for latex in expressions(part)}
    return {key.latex} if isinstance(key, Expression) else set()


def _evaluated(key: Hashable, values: Mapping[str, str]) -> Hashable:
    """The key with each expression replaced by its value, where that is known."""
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
