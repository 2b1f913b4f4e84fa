"""A vote in which each sample counts for more or less, by its score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import cast

from suffice.control.adaptive import Adaptive
from suffice.control.counting import pooled
from suffice.control.rivals import Fixed
from suffice.control.scores import DECISIVE_WEIGHT, Scale
from suffice.control.state import Controller, Decision, Tally, Verdict


@dataclass(frozen=True, slots=True)
class Weighted:
    """`rule` sees sums of weights in place of counts.

    So well-scored votes end a question sooner, and badly scored ones keep it open even if they
    agree.
    """

    rule: Controller
    scale: Scale

    @property
    def patience(self) -> float | None:
        return self.rule.patience

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        decision = self.rule.decide(self._weighted(tallies))
        if not (self.scale.is_decisive and decision.launch and isinstance(self.rule, Adaptive)):
            return decision
        # The rule expects each new sample to add one vote, and a well-scored one adds more.
        launch = [
            max(
                0, ceil((count + (flying := tally.pending - tally.late)) / DECISIVE_WEIGHT) - flying
            )
            for count, tally in zip(decision.launch, tallies, strict=False)
        ]
        return decision._replace(launch=launch)

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        return self.rule.verdict(self._weighted(tallies))._replace(votes=dict(pooled(tallies)))

    def _weighted(self, tallies: Sequence[Tally]) -> list[Tally]:
        scores = [vote.score for t in tallies for vote in t.votes if vote.answer is not None]
        weights = self.scale.weights(scores)
        if len(scores) == 1 and not self.scale.is_decisive:
            # Only the workload can show that one vote is enough.
            weights[scores[0]] = min(weights[scores[0]], 1)
        weighted = []
        for tally in tallies:
            sums: dict[str, float] = {}
            for vote in tally.votes:
                if vote.answer is not None:
                    sums[vote.answer] = round(sums.get(vote.answer, 0) + weights[vote.score], 1)
            weighted.append(replace(tally, counts=cast(dict[str, int], sums)))
        return weighted


def weighted(rule: Controller, scale: Scale) -> Controller:
    """The rule with scores weighed in. One that needs whole counts is given back as it is."""
    return Weighted(rule, scale) if isinstance(rule, Adaptive | Fixed) else rule
