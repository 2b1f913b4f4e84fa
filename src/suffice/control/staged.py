"""A vote in two stages, for answers that have a main part, as a tool call has its tool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from suffice.control.counting import pooled
from suffice.control.state import Controller, Decision, Tally, Verdict


def joint_decision(decisions: Sequence[Decision]) -> Decision:
    """For several votes that the same samples serve: go on while any of them wants to."""
    if going_on := [decision for decision in decisions if not decision.stop]:
        launch = [max(n) for n in zip_longest(*(d.launch for d in going_on), fillvalue=0)]
        keenest = max(going_on, key=lambda decision: decision.worth)
        return keenest._replace(launch=launch)
    return next((d for d in decisions if d.stop != "settled"), decisions[0])


@dataclass(frozen=True, slots=True)
class Staged:
    """`rule` decides first among the answers' headings, and then within the leading one.

    So answers that agree on the main thing can't lose by differing in the details.
    """

    rule: Controller
    heading: Callable[[str], str]

    @property
    def patience(self) -> float | None:
        return self.rule.patience

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        return joint_decision([self.rule.decide(stage) for stage in self._stages(tallies)])

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        main, details = (self.rule.verdict(stage) for stage in self._stages(tallies))
        return details._replace(
            answer=None if main.answer is None else details.answer,
            votes=dict(pooled(tallies)),
            confidence=min(main.confidence, details.confidence),
        )

    def _stages(self, tallies: Sequence[Tally]) -> tuple[list[Tally], list[Tally]]:
        headings = {answer: self.heading(answer) for answer in pooled(tallies)}
        by_heading = [tally.renamed(headings) for tally in tallies]
        main = self.rule.verdict(by_heading)
        leader = main.answer or max(main.votes, key=main.votes.__getitem__, default=None)
        within = {answer: answer for answer, heading in headings.items() if heading == leader}
        return by_heading, [tally.renamed(within) for tally in tallies]
