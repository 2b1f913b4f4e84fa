"""The default controller."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

from suffice.control.profile import Profile
from suffice.control.state import Decision, Tally, Verdict
from suffice.control.stopping import PRICE, votes_to_finish, worth
from suffice.control.votes import PATIENCE, is_silent, pooled, top_two, top_up, vote
from suffice.errors import InputError


@dataclass(frozen=True, slots=True)
class Adaptive:
    """Buys samples while they are worth their cost."""

    effort: float = 1.0
    hurry: bool = False
    abstain: bool = False
    profile: Profile | None = None

    def __post_init__(self) -> None:
        if not (isfinite(self.effort) and self.effort > 0):
            raise InputError(f"effort must be a number above 0, not {self.effort!r}.")

    @property
    def patience(self) -> float:
        return 1.5 if self.hurry else PATIENCE

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        arm = next((i for i, t in enumerate(tallies) if not is_silent(t)), None)
        if arm is None:
            return Decision("samples give no vote", stop="hard")
        tally = tallies[arm]
        counts = pooled(tallies)
        first, second = top_two(counts)
        votes, left = sum(counts.values()), tally.room + tally.pending
        price = min(PRICE / self.effort / max(len(tally.answers) + left, 1), 0.5)
        wanted = votes_to_finish(first, second, votes, left, price)
        if wanted or tally.pending > tally.late or not votes:
            decision = top_up(arm, wanted, tallies, "more votes are worth their cost")
            return decision._replace(worth=worth(first, second, votes, left))
        if vote(tallies).confidence >= 0.8:
            return Decision("a clear lead", stop="settled")
        return Decision("more votes won't settle it", stop="hard" if left else "budget")

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        verdict = vote(tallies)
        if self.abstain and self.decide(tallies).stop == "hard":
            return verdict._replace(answer=None)
        return verdict
