"""Everything that `suffice bench` says about one recording with gold answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from suffice.bench import oracles
from suffice.bench.candidates import ADAPTIVE, controlled, fixed_votes
from suffice.bench.decision import Decision, decide
from suffice.bench.forecasts import Forecast, PredictedBest, forecast, predicted_best
from suffice.bench.graded import FEWEST_SAMPLES, Graded, GradedArm, sizes_up_to
from suffice.bench.scaling import Comparison, compare
from suffice.bench.scored import ScoreGain, score_gains, scored, verdict_notes
from suffice.bench.statistics import Statistic
from suffice.bench.stopping import Stopping, stopping
from suffice.theory import difficulty, overtakes, wrong_answer_kl
from suffice.theory.plurality import Ints


@dataclass(frozen=True, slots=True)
class ArmSummary:
    samples: int
    sample_cost: float
    accuracy: float
    """Of one sample."""
    no_vote: float
    easy: float
    moderate: float
    hard: float
    limit: float
    kl: float | None
    overtaken_by: Mapping[str, int]
    """For each other arm, the questions on which it meets Theorem 4's condition against this."""
    pass_at: Mapping[int, Statistic]


@dataclass(frozen=True, slots=True)
class Analysis(Comparison):
    version: str
    settings: Mapping[str, Any]
    prices: Mapping[str, Sequence[float | None]]
    """By arm: in, out and cached. They are empty if cost is in tokens."""
    warnings: Sequence[str]
    decision: Decision
    arms: Mapping[str, ArmSummary]
    stopping: Mapping[str, Stopping]
    rivals: Mapping[str, Mapping[str, Stopping]]
    """The same for each other controller."""
    scores: Sequence[ScoreGain]
    subsets: Mapping[str, Mapping[str, oracles.Subset]]
    forecasts: Mapping[str, Forecast]
    predicted_best: Sequence[PredictedBest]
    upper_bounds: Sequence[oracles.UpperBounds]
    held_out_oracles: Sequence[oracles.HeldOutOracles]
    judged_difficulty: Mapping[str, Sequence[oracles.Judged]]
    judged_strategy: Mapping[str, Sequence[oracles.Judged]]

    @property
    def resampled_arms(self) -> dict[str, ArmSummary]:
        """One sample of a question says nothing of how its answers are spread."""
        return {name: arm for name, arm in self.arms.items() if arm.samples > 1}


def analyse(graded: Graded, rivals: Sequence[str] = (), *, prompt_once: bool = False) -> Analysis:
    comparison = compare(graded, prompt_once=prompt_once)
    comparison = replace(comparison, notes=[*comparison.notes, *verdict_notes(graded)])
    wrong_answers = np.array(
        [
            len({answer for arm in q.arms.values() for answer in arm.answers} - {None, *q.golds})
            for q in graded.questions
        ]
    )
    deep = [arm for arm in graded.arms if arm.samples >= FEWEST_SAMPLES]
    voting, replayed, with_scores = graded.voting, controlled(graded, rivals), scored(graded)
    forecasts = {arm.name: forecast(arm) for arm in deep}
    judged_difficulty, judged_strategy = oracles.judged(graded)

    def against_fixed(rule: str) -> dict[str, Stopping]:
        return {
            arm.name: stopping(arm, [c for c in replayed if (c.rule, c.arms) == (rule, [arm.name])])
            for arm in deep
        }

    return Analysis(
        **{field.name: getattr(comparison, field.name) for field in fields(comparison)},
        version=version("suffice"),
        settings=graded.source.settings,
        prices={arm.name: arm.billing[:3] for arm in graded.arms if graded.unit == "usd"},
        warnings=graded.source.warnings,
        decision=decide(graded, [*fixed_votes(graded), *replayed, *with_scores]),
        arms={arm.name: _summary(arm, graded.arms, wrong_answers) for arm in graded.arms},
        stopping=against_fixed(ADAPTIVE),
        rivals={rule: against_fixed(rule) for rule in rivals if rule != ADAPTIVE},
        scores=score_gains(with_scores, replayed),
        subsets={arm.name: oracles.subsets(arm) for arm in deep},
        forecasts=forecasts,
        predicted_best=predicted_best(forecasts),
        upper_bounds=oracles.upper_bounds(voting),
        held_out_oracles=oracles.held_out_oracles(voting),
        judged_difficulty=judged_difficulty,
        judged_strategy=judged_strategy,
    )


def _summary(arm: GradedArm, arms: Sequence[GradedArm], wrong_answers: Ints) -> ArmSummary:
    shares = arm.votes.strongest().probabilities
    classes, kl = difficulty(shares), wrong_answer_kl(shares, wrong_answers)
    return ArmSummary(
        arm.samples,
        sample_cost=float(arm.costs().mean()),
        accuracy=float(arm.votes.probabilities[:, 0].mean()),
        no_vote=float(arm.votes.no_vote.mean()),
        easy=float(np.mean(classes == "easy")),
        moderate=float(np.mean(classes == "moderate")),
        hard=float(np.mean(classes == "hard")),
        limit=float(arm.votes.limit().mean()),
        kl=None if np.isnan(kl).all() else float(np.nanmean(kl)),
        overtaken_by={
            other.name: int(overtakes(other.votes.strongest().probabilities, shares).sum())
            for other in arms
            if other is not arm
        },
        pass_at={k: Statistic.share(arm.votes.pass_at(k)) for k in sizes_up_to(arm.samples)},
    )
