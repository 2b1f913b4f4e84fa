"""A stopping rule with a proven bound on its error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import lgamma, log

from suffice.control.counting import is_silent, top_two, top_up
from suffice.control.rivals import PlainVote, chance_of_lead
from suffice.control.state import Decision, Tally
from suffice.errors import InputError


@lru_cache(maxsize=1 << 14)
def _log_evidence(wins: int, losses: int) -> float:
    """The likelihood ratio against a fair coin, averaged over win rates from 1/2 to 1."""
    n = wins + losses
    log_beta = lgamma(wins + 1) + lgamma(losses + 1) - lgamma(n + 2)
    return (n + 1) * log(2) + log_beta + log(chance_of_lead(wins, losses))


@dataclass(frozen=True, slots=True)
class Certified(PlainVote):
    """Stops as "settled" on an answer other than an endless vote's with chance at most `error`.

    The bound holds however often it checks and however many answers there are. The i-th
    answer to appear is allowed error / (i (i + 1)), which sums to `error`. From the vote after
    its first, its evidence against the true winner is a supermartingale, so by Ville's
    inequality it passes the inverse of that allowance with no more than that chance. The
    winner has at most the runner-up's votes, so beating the runner-up is enough.
    """

    error: float = 0.05

    def __post_init__(self) -> None:
        if not 0 < self.error < 1:
            raise InputError(f"error must be between 0 and 1, not {self.error!r}.")

    @property
    def patience(self) -> None:
        """Dropping slow samples would bias the vote."""
        return None

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        tally = tallies[0]
        first, second = top_two(tally.counts)
        place = list(tally.counts.values()).index(first) + 1 if first else 1
        bar = log(place * (place + 1) / self.error)
        wins = max(first - 1, second)
        while _log_evidence(wins, second) < bar:
            wins += 1
        # Only whole rounds are judged: within one, short replies arrive first.
        if tally.pending:
            return Decision("waiting for samples in flight")
        if first > wins:
            return Decision("the lead is certified", stop="settled")
        if is_silent(tally):
            return Decision("samples give no vote", stop="hard")
        return top_up(0, wins + 1 - first, tallies, "the lead is not yet certified")
