"""What the runtime needs to know about one question's answers.

Each answer maps to a key on its own, and answers are the same when their keys are equal. That
makes sameness an equivalence relation, so a tally doesn't depend on the order of its votes.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from suffice.answers.grouping import ByKey, Grouping, same_key


@dataclass(frozen=True, slots=True)
class Reader:
    instruction: str
    """A sentence for the prompt that asks for the answer's format. It may be empty."""
    extract: Callable[[str], str | None]
    """From a reply to its canonical answer, or None for no vote."""
    key: Callable[[str], Hashable]
    """From an answer to a tree of tuples and frozensets over text and `Expression`s."""

    def grouping(self) -> Grouping:
        """An empty one, for a new question."""
        return ByKey(self.key)

    def same(self, a: str, b: str) -> bool:
        """Whether two answers are one vote. It blocks while any algebra is done."""
        return same_key(self.key(a), self.key(b))
