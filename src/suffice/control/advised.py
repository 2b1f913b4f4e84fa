"""The paper's variants, in which a model advises on each question before the vote.

Arm 0 is the adviser. It is asked once, and its answer is no vote.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from suffice.control.counting import top_up, vote
from suffice.control.rivals import PlainVote
from suffice.control.state import Decision, Tally, Verdict
from suffice.errors import InputError


class _Advised(PlainVote, ABC):
    @abstractmethod
    def _follow(self, advice: str | None, tallies: Sequence[Tally]) -> Decision: ...

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        if len(tallies) < 2:
            raise InputError(f"{type(self).__name__} needs an adviser, then an arm to vote on.")
        adviser = tallies[0]
        if adviser.answers:
            return self._follow(adviser.answers[0], tallies)
        # Advice is no use if it leaves nothing for a vote.
        if adviser.pending or (adviser.room > 1 and not (tallies[1].pending or tallies[1].answers)):
            return top_up(0, 1, tallies, "asking for advice")
        return self._follow(None, tallies)

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        return vote(tallies[1:])


def _full_vote(arm: int, tallies: Sequence[Tally], reason: str) -> Decision:
    return top_up(arm, tallies[arm].room + tallies[arm].pending, tallies, reason)


@dataclass(frozen=True)
class JudgedDifficulty(_Advised):
    """The paper's "Adaptive": one sample from arm 1 if the advice is "hard", else a full vote."""

    def _follow(self, advice: str | None, tallies: Sequence[Tally]) -> Decision:
        if advice != "hard":
            return _full_vote(1, tallies, "not judged hard")
        if tallies[1].answers:
            return Decision("judged hard", stop="hard")
        return top_up(1, 1, tallies, "judged hard")


@dataclass(frozen=True)
class ModelsChoice(_Advised):
    """The paper's "Dynamic": a full vote on the arm that the advice numbers, or else on arm 1."""

    def _follow(self, advice: str | None, tallies: Sequence[Tally]) -> Decision:
        for arm in range(1, len(tallies)):
            if advice == str(arm):
                return _full_vote(arm, tallies, "the model's choice")
        return _full_vote(1, tallies, "no usable advice")
