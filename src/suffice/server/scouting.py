"""A controller for prompts that nobody has vetted: it spends only where a vote can help."""

from collections.abc import Sequence
from dataclasses import dataclass

from suffice.control import Controller, Decision, Tally, Verdict
from suffice.control.counting import on_arm, pooled, vote
from suffice.server.as_given import AsGiven

_TRIES = 3
"""Samples without a single vote among them, after which no more are bought."""
_SCATTERED = 4
"""This many answers in words, all different, are inventions rather than attempts."""


@dataclass(frozen=True, slots=True)
class Scouting:
    voting: Controller
    scout: AsGiven | None = None
    """The first arm's strategy, if its first sample goes alone to see whether a vote can help."""
    first_voter: int = 0
    """1 if the first arm is there only for that sample."""
    stands_in: bool = False
    """`voting` starts on cheaper arms, whose first reply serves as well to see that."""

    @property
    def patience(self) -> float | None:
        return self.voting.patience

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        may_skip = self.stands_in and not self.first_voter
        if self.scout and not (may_skip and self.scout.has_short_answer is not False):
            first = tallies[0]
            if first.pending and not first.answers:
                # It is never replaced for being late: an essay is slow, not stuck.
                return Decision("waiting for the first reply")
            if not first.answers and first.room:
                return Decision("seeing what kind of reply comes", on_arm(0, 1, tallies))
            if not self.scout.has_short_answer:
                return Decision("there is nothing to vote on", stop="hard")
        voters = tallies[self.first_voter :]
        decision = self.voting.decide(voters)
        if decision.stop or not decision.launch:
            return decision
        # A plan's steps are few, and their failing is no reason to leave the first arm unasked.
        room = None if self.stands_in and not voters[0].votes else self._room(voters)
        if room == 0:
            if any(tally.pending > tally.late for tally in voters):
                return Decision("waiting for samples in flight")
            return Decision("the samples give nothing to agree on", stop="hard")
        launch = [min(count, room or count) for count in decision.launch]
        return decision._replace(launch=[0] * self.first_voter + launch)

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        if self.scout and self.scout.has_short_answer is False and tallies[0].votes:
            return vote(tallies[:1])
        verdict = self.voting.verdict(tallies[self.first_voter :])
        return verdict if verdict.votes else vote(tallies)

    def _room(self, voters: Sequence[Tally]) -> int | None:
        """How many more samples to risk before any sign of agreement. None after one."""
        votes = pooled(voters)
        flying = sum(tally.pending - tally.late for tally in voters)
        if not votes:
            finished = sum(len(tally.answers) for tally in voters)
            return max(0, _TRIES - finished - flying) if finished else None
        in_words = not any(character.isdigit() for answer in votes for character in answer)
        if self.scout and in_words and max(votes.values()) == 1:
            return max(0, _SCATTERED - len(votes) - flying)
        return None
