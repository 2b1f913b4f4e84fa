"""The default controller."""

from collections.abc import Sequence
from math import inf, isfinite

from suffice.control.belief import Belief
from suffice.control.counting import PATIENCE, Wanted, best_answer, is_silent, pooled
from suffice.control.doubts import overtaken, with_dissent, without_slips
from suffice.control.planning import MOST_STEPS, TOLERANCE, Choice, Forecast, choose, forecast
from suffice.control.profile import Profile
from suffice.control.routing import WAIT, Plan, Routing
from suffice.control.state import Controller, Decision, Tally, Verdict
from suffice.control.stopping import SETTLED, round_size
from suffice.control.switching import Switching
from suffice.errors import InputError

_OPEN_TRIES = 3
"""Replies in free text, no two alike, after which a question is taken to have no short answer."""


class Adaptive:
    """Buys samples while they are worth their cost, from the arm where they are worth most.

    Args:
        effort: Above 1 spends more for accuracy, and below 1 less.
        hurry: Start spare samples, and stop without those that can't change the answer.
        abstain: Give no answer to a question that stops as "hard".
        profile: What is known about the arms, by which to route between them.
        tolerance: The share of questions on which routing may change the answer.
    """

    def __init__(
        self,
        effort: float = 1.0,
        hurry: bool = False,
        abstain: bool = False,
        profile: Profile | None = None,
        tolerance: float = TOLERANCE,
    ) -> None:
        if not (isinstance(effort, int | float) and isfinite(effort) and effort > 0):
            raise InputError(f"effort must be a number above 0, not {effort!r}.")
        if not (isinstance(tolerance, int | float) and 0 <= tolerance < 1):
            raise InputError(f"tolerance must be a share, such as 0.02, not {tolerance!r}.")
        self.effort = effort
        self.hurry = hurry
        self.abstain = abstain
        self.profile = profile
        self.tolerance = tolerance
        self._rule = Switching()
        self._voting = self if profile is None else Adaptive(effort, hurry, abstain)
        self._belief = Belief(profile) if profile and profile.accuracy else None
        self._routings: dict[float, Routing] = {}

    def __repr__(self) -> str:
        return f"Adaptive(effort={self.effort}, hurry={self.hurry}, abstain={self.abstain})"

    @property
    def patience(self) -> float:
        return 1.5 if self.hurry else PATIENCE

    def for_arms(self, names: Sequence[str]) -> "Adaptive":
        """The same rule, with its profile's arms matched to these by name."""
        if self.profile is None or self.profile.arms == tuple(names):
            return self
        profile = self.profile.select(names)
        return Adaptive(self.effort, self.hurry, self.abstain, profile, self.tolerance)

    def within(self, samples: float) -> Controller:
        """The rule for a budget of so many samples, of which its plan leaves the home arm one."""
        if self.profile is None:
            return self
        samples = min(samples, MOST_STEPS + 1)
        if samples not in self._routings:
            choice = self.choose(forecast(self.profile), self.profile, samples)
            self._routings[samples] = self.following(choice.safe.plan)
        return self._routings[samples]

    def choose(
        self, forecasts: Sequence[Forecast], profile: Profile, samples: float = inf
    ) -> Choice:
        """The best of a profile's plans under these settings, with fewer steps than `samples`."""
        fitting = [each for each in forecasts if len(each.plan.steps) < samples]
        if self.hurry:
            fitting = [each._replace(cost=each.cost + each.spared) for each in fitting]
        return choose(fitting, self.tolerance, self.effort, labelled=profile.labels > 0)

    def following(self, plan: Plan) -> Routing:
        """The rule under one plan, whatever the profile would choose."""
        return Routing(plan, self._voting, self.hurry, self._belief)

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        if self.profile is not None:
            if len(self.profile.arms) != len(tallies):
                raise InputError(
                    "The profile has other arms than these. Pass profile.select(names)."
                )
            return self.within(inf).decide(tallies)
        tallies = without_slips(tallies)
        pending = late = 0
        for tally in tallies:
            pending, late = pending + tally.pending, late + tally.late
        wanted, leads = self._wanted(tallies, pending=False)
        if pending and wanted.enough and (self.hurry or pending == late):
            # Stopping now would leave the slow replies out, so suppose that they dissent.
            wanted, leads = self._wanted(tallies, pending=True)
            if wanted.enough and leads:
                return self._finish(tallies)
            if pending > late:
                return WAIT
        tries = _tries_left(tallies)
        if wanted.launch and (tries is None or tries > pending):
            launch = self._sized(wanted.launch, tallies)
            if tries is not None:
                launch = [min(count, tries - pending) for count in launch]
            if any(launch):
                return Decision(wanted.reason, launch, worth=wanted.worth)
        if pending:
            return WAIT
        if tries is not None and tries <= 0:
            return Decision("the question has no short answer", stop="hard")
        return self._finish(tallies)

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        if self.profile is not None:
            return self.within(inf).verdict(tallies)
        verdict = self._rule.verdict(tallies)
        if self.abstain and self.decide(tallies).stop == "hard":
            return verdict._replace(answer=None)
        return verdict

    def _wanted(self, tallies: Sequence[Tally], *, pending: bool) -> tuple[Wanted, bool]:
        """What to sample with the missing votes against the leader, and if it would still lead."""
        if not (pending or any(tally.unread for tally in tallies)):
            return self._rule.wanted(tallies, self.effort), True
        if not (votes := pooled(tallies)):
            return self._rule.wanted(tallies, self.effort), False
        leader, missing = best_answer(votes, tallies), [0] * len(tallies)
        if pending:
            missing = [overtaken(t, leader) if self.hurry else t.late for t in tallies]
        supposed = with_dissent(tallies, leader, missing)
        lead = votes[leader] - max(
            (n for a, n in pooled(supposed).items() if a != leader), default=0
        )
        # More samples can't settle a contest that the missing are winning.
        wanted = self._rule.wanted(supposed if lead >= 0 else tallies, self.effort)
        return wanted, lead > 0 or not any(missing)

    def _sized(self, needed: Sequence[int], tallies: Sequence[Tally]) -> list[int]:
        """Each arm's round, with spares if another round would cost much money or time."""
        free = 1 - sum(n / tally.room for n, tally in zip(needed, tallies, strict=True) if n)
        launch = list(needed)
        for arm, tally in enumerate(tallies):
            if tally.margins.round and tally.pending > tally.late:
                launch[arm] = 0  # Topping up a round that is under way would pay for another.
            elif launch[arm]:
                size = round_size(launch[arm], tally.margins, is_first=not tally.votes)
                size = max(size, 2 * launch[arm] + 1) if self.hurry else size
                spares = min(size - launch[arm], int(free * tally.room + 1e-9))
                launch[arm] += spares
                free -= spares / tally.room
        return launch

    def _finish(self, tallies: Sequence[Tally]) -> Decision:
        verdict = self._rule.verdict(tallies)
        spent = not any(tally.room for tally in tallies)
        if verdict.answer is None:
            if any(tally.pending and not is_silent(tally) for tally in tallies):
                return Decision("waiting for a first vote")
            if not spent:
                return Decision("samples give no vote", stop="hard")
        elif verdict.confidence >= SETTLED:
            if sum(verdict.votes.values()) > 1:
                return Decision("more samples aren't worth their cost", stop="settled")
        elif not spent or verdict.confidence < 1 / 3:
            return Decision("more samples won't settle it for their cost", stop="hard")
        return Decision("the budget and effort allow no more", stop="budget")


def _tries_left(tallies: Sequence[Tally]) -> int | None:
    """How many more samples to risk while all replies are unlike free text. Else None."""
    free_text = sum([tally.free_text for tally in tallies])
    if not free_text or free_text < sum([len(tally.votes) - tally.void for tally in tallies]):
        return None
    return None if max(pooled(tallies).values(), default=0) > 1 else _OPEN_TRIES - free_text
