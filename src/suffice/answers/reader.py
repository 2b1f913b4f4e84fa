"""What the runtime needs to know about one question's answers.

Each answer maps to a key on its own, and answers are the same when their keys are equal. That
makes sameness an equivalence relation, so a tally doesn't depend on the order of its votes.
"""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

from suffice.answers import workers


@dataclass(frozen=True)
class Expression:
    """A part of a key that only algebra can put in canonical form."""

    latex: str


@dataclass(frozen=True, slots=True)
class Reader:
    instruction: str
    """A sentence for the prompt that asks for the answer's format. It may be empty."""
    extract: Callable[[str], str | None]
    """From a reply to its canonical answer, or None for no vote."""
    key: Callable[[str], Hashable]
    """From an answer to a tree of tuples and frozensets over text and `Expression`s."""

    async def match(self, answer: str, known: Collection[str]) -> str:
        """The member of `known` that is the same answer, or else `answer`.

        It suspends only for algebra that hasn't been done before, and then looks at `known` again.
        """
        values: dict[str, str] = {}
        while known and answer not in known:
            key = self.key(answer)
            rivals = {}
            for other in known:
                if (rival := self.key(other)) == key:
                    return other
                if _could_match(key, rival):
                    rivals[other] = rival
            if rivals and (missing := expressions((key, *rivals.values())) - values.keys()):
                values |= await workers.values_async(missing)
                continue
            same = (o for o, k in rivals.items() if _resolve(k, values) == _resolve(key, values))
            return next(same, answer)
        return answer

    def same(self, a: str, b: str) -> bool:
        """Whether two answers are one vote. It blocks while any algebra is done."""
        first, second = self.key(a), self.key(b)
        if first == second or not _could_match(first, second):
            return first == second
        values = workers.values(expressions((first, second)))
        return _resolve(first, values) == _resolve(second, values)


def expressions(key: Hashable) -> set[str]:
    if isinstance(key, tuple | frozenset):
        return {latex for part in key for latex in expressions(part)}
    return {key.latex} if isinstance(key, Expression) else set()


def _resolve(key: Hashable, values: dict[str, str]) -> Hashable:
    """The key with each expression replaced by its value."""
    if isinstance(key, tuple | frozenset):
        return type(key)(_resolve(part, values) for part in key)
    return values[key.latex] if isinstance(key, Expression) else key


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
