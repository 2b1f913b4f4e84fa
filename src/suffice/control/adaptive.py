"""The default controller."""

from collections.abc import Sequence
from math import isfinite

from suffice.control.counting import PATIENCE, is_silent
from suffice.control.profile import Profile
from suffice.control.routing import Routing
from suffice.control.state import Decision, Tally, Verdict
from suffice.control.stopping import SETTLED
from suffice.control.switching import Switching
from suffice.errors import InputError

_WAIT = Decision("waiting for samples in flight")


class Adaptive:
    """Buys samples while they are worth their cost, from the arm where they are worth most.

    A higher `effort` spends more. `hurry` starts spare samples and replaces stragglers, to
    finish sooner. `abstain` gives no answer to a question that stops as "hard". A `profile`
    has the same arms as the tallies, in the same order.
    """

    def __init__(
        self,
        effort: float = 1.0,
        hurry: bool = False,
        abstain: bool = False,
        profile: Profile | None = None,
    ) -> None:
        if not (isinstance(effort, int | float) and isfinite(effort) and effort > 0):
            raise InputError(f"effort must be a number above 0, not {effort!r}.")
        self.effort = effort
        self.hurry = hurry
        self.abstain = abstain
        self.profile = profile
        self._rule = Switching() if profile is None else Routing(profile)

    def __repr__(self) -> str:
        return f"Adaptive(effort={self.effort}, hurry={self.hurry}, abstain={self.abstain})"

    @property
    def patience(self) -> float:
        return 1.5 if self.hurry else PATIENCE

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        if self.profile is not None and len(self.profile.arms) != len(tallies):
            raise InputError("The profile's arms aren't those in use. Pass profile.select(names).")
        wanted = self._rule.wanted(tallies, self.effort)
        if not (self.hurry and wanted.enough):
            if wanted.launch:
                launch = _with_spares(wanted.launch, tallies) if self.hurry else wanted.launch
                return Decision(wanted.reason, launch, worth=wanted.worth)
            for tally in tallies:
                if tally.pending > tally.late:
                    return _WAIT
        return self._finish(tallies)

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        verdict = self._rule.verdict(tallies)
        if self.abstain and self.decide(tallies).stop == "hard":
            return verdict._replace(answer=None)
        return verdict

    def _finish(self, tallies: Sequence[Tally]) -> Decision:
        verdict = self._rule.verdict(tallies)
        spent = not any(tally.room for tally in tallies)
        if verdict.answer is None:
            if any(tally.pending and not is_silent(tally) for tally in tallies):
                return Decision("waiting for a first vote")
            if not spent:
                return Decision("samples give no vote", stop="hard")
        elif verdict.confidence >= SETTLED and not (spent and sum(verdict.votes.values()) == 1):
            return Decision("more samples aren't worth their cost", stop="settled")
        elif not spent or verdict.confidence < 1 / 3:
            return Decision("more samples won't settle it for their cost", stop="hard")
        return Decision("the budget is spent", stop="budget")


def _with_spares(launch: Sequence[int], tallies: Sequence[Tally]) -> list[int]:
    """About twice as many, so that neither a dissent nor a slow reply costs another round."""
    free = 1 - sum(n / tally.room for n, tally in zip(launch, tallies, strict=True) if n)
    padded = list(launch)
    for arm, tally in enumerate(tallies):
        if launch[arm]:
            spares = min(launch[arm] + 1, int(free * tally.room + 1e-9))
            padded[arm] += spares
            free -= spares / tally.room
    return padded
