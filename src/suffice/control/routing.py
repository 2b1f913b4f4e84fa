"""The routing rule: ask other arms in turn, take their answer if they agree, else the home arm's.

The home arm is the one that would be used alone: the first, unless gold answers have shown a
better. A `Plan` says which arms may answer in its place and which share its vote, and is all that
the rule knows of what has been learnt. `planning.py` chooses plans.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from suffice.control.belief import Belief
from suffice.control.counting import on_arm, pooled, top_two
from suffice.control.sharing import as_one, shared_out
from suffice.control.state import Controller, Decision, Tally, Verdict

Answer = TypeVar("Answer", str, int)

WAIT = Decision("waiting for samples in flight")
_CONFIDENCE_WITHOUT_QUORUM = 0.5
_TRIES = 3
"""The home arm's votes, or samples without one, before other arms may join its vote."""


class Plan(NamedTuple):
    home: int = 0
    steps: tuple[int, ...] = ()
    """The arm of each sample to take before the home arm's, in order."""
    quorums: tuple[int, ...] = ()
    """After each step, how many of the samples so far must give an answer for it to be taken."""
    once: bool = False
    """One vote of the home arm is enough."""
    confidence: float = 0.0
    """The chance that an answer so taken is the home arm's own."""
    alone: bool = False
    """Other arms join the home arm only if it gives no vote. A plan with steps is always so."""
    retry: bool = True
    """With `once`: a sample of the home arm that has no vote is worth taking again."""
    peers: tuple[int, ...] = ()
    """Arms that take turns with the home arm in its vote."""
    lone_confidence: float | None = None
    """With `once`: the chance that the one vote is the whole vote's answer, if that is known."""

    @property
    def voters(self) -> tuple[int, ...]:
        return self.home, *self.peers

    def follow(self, answers: Sequence[Sequence[Answer | None]]) -> "Position[Answer]":
        """Samples count in the plan's order, so that quick replies are not favoured.

        One with no vote uses up its step, and so counts against the leader.
        """
        used = [0] * len(answers)
        votes: dict[Answer, int] = {}
        top = 0
        for done, arm in enumerate(self.steps):
            ahead = enumerate(self.quorums[done:], 1)
            needed = next((more for more, quorum in ahead if top + more >= quorum), 0)
            if not needed or used[arm] == len(answers[arm]):
                return Position(None, done, needed)
            if answer := answers[arm][used[arm]]:
                votes[answer] = votes.get(answer, 0) + 1
                top = max(top, votes[answer])
                if votes[answer] >= self.quorums[done]:
                    return Position(answer, done + 1, 0)
            used[arm] += 1
        return Position(None, len(self.steps), 0)


class Position(NamedTuple, Generic[Answer]):
    taken: Answer | None
    """The answer that has reached a quorum."""
    done: int
    """How many steps have their sample."""
    needed: int
    """The fewest further steps that could give an answer. 0 if there is one, or no hope of one."""


def _whole_answers(tallies: Sequence[Tally]) -> list[Sequence[str | None]]:
    """A plan is learnt from whole records, so the other arms must agree on every field at once."""
    return [tally.records or tally.answers for tally in tallies]


@dataclass(frozen=True, slots=True)
class Routing:
    """`voting` runs the home arm's own vote. `belief` gives `p_correct`."""

    plan: Plan
    voting: Controller
    hurry: bool = False
    belief: Belief | None = None

    @property
    def patience(self) -> float | None:
        return self.voting.patience

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        if not self.plan.peers:
            return self._decide(tallies)
        decision = self._decide(as_one(tallies, self.plan.voters))
        launch = decision.launch and shared_out(decision.launch, tallies, self.plan.voters)
        return decision._replace(launch=launch)

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        verdict = self._verdict(as_one(tallies, self.plan.voters) if self.plan.peers else tallies)
        p_correct = self.belief.p_correct(verdict.answer, tallies) if self.belief else None
        return verdict._replace(votes=dict(pooled(tallies)), p_correct=p_correct)

    def _decide(self, tallies: Sequence[Tally]) -> Decision:
        home = tallies[self.plan.home]
        if not (home.votes or home.pending) and (decision := self._take_steps(tallies)):
            return decision
        if self.plan.once and not home.counts and len(home.votes) <= self.plan.retry:
            if home.pending:
                return WAIT
            if home.room:
                return Decision("one vote will do", on_arm(self.plan.home, 1, tallies), worth=1.0)
        if self.plan.once and sum(home.counts.values()) == 1 and not home.pending:
            return Decision("one sample is enough", stop="settled")
        arms = self._consulted(tallies)
        if self.plan.once and home.votes and not home.counts and len(tallies) > 1:
            home = replace(home, room=0)  # It has had its tries, so the others answer.
        decision = self.voting.decide([home, *(tallies[arm] for arm in arms[1:])])
        if not decision.launch:
            return decision
        launch = dict(zip(arms, decision.launch, strict=False))
        return decision._replace(launch=[launch.get(arm, 0) for arm in range(len(tallies))])

    def _verdict(self, tallies: Sequence[Tally]) -> Verdict:
        plan, home = self.plan, tallies[self.plan.home]
        taken = plan.follow(wholes := _whole_answers(tallies)).taken
        if taken and not home.counts:
            arm = next(arm for arm, answers in enumerate(wholes) if taken in answers)
            return Verdict(tallies[arm].answers[wholes[arm].index(taken)], {}, plan.confidence)
        arms = self._consulted(tallies) if home.counts else range(len(tallies))
        verdict = self.voting.verdict([tallies[arm] for arm in arms])
        if (plan.steps or plan.once) and not home.counts:
            return verdict._replace(confidence=min(verdict.confidence, _CONFIDENCE_WITHOUT_QUORUM))
        if plan.once and plan.lone_confidence and home.counts and len(home.votes) == 1:
            return verdict._replace(confidence=plan.lone_confidence)
        return verdict

    def _take_steps(self, tallies: Sequence[Tally]) -> Decision | None:
        """None once it is the home arm's turn."""
        steps = self.plan.steps
        taken, done, needed = self.plan.follow(_whole_answers(tallies))
        if taken:
            return Decision("cheaper arms agree", stop="settled")
        if not needed:
            return None
        wanted = steps if self.hurry else steps[: done + needed]
        launch = [
            min(max(wanted.count(arm) - len(tally.votes) - tally.pending, 0), tally.room)
            for arm, tally in enumerate(tallies)
        ]
        if any(launch):
            return Decision("cheaper arms may agree", launch, worth=1.0)
        awaited = tallies[steps[done]]
        return WAIT if awaited.pending > awaited.late else None

    def _consulted(self, tallies: Sequence[Tally]) -> list[int]:
        """The home arm, and then the others if it can't settle the question alone."""
        arm = self.plan.home
        home = tallies[arm]
        first, second = top_two(home.counts)
        if first:
            is_split = sum(home.counts.values()) >= _TRIES and first - second <= 1
            is_stuck = is_split and not (self.plan.alone or self.plan.steps)
        else:
            tries = 0 if self.plan.once else _TRIES
            is_stuck = len(home.votes) > tries or not home.room + home.pending
        return [arm, *(other for other in range(len(tallies)) if is_stuck and other != arm)]
