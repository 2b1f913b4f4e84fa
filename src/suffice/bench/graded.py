"""A recording made ready for comparison: its arms graded and priced on the same questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from suffice._pricing import TOKEN_PRICE, in_dollars
from suffice.bench.names import split_name
from suffice.bench.sources import Prices
from suffice.control.billing import Billing, Tariff
from suffice.errors import InputError
from suffice.recording import RecordedQuestion
from suffice.theory import Votes

Unit = Literal["usd", "tokens"]

_LADDER = (1, 2, 3, 5, 8, 10, 16, 24, 40, 64, 100, 128, 256)


@dataclass(frozen=True, slots=True)
class GradedArm:
    name: str
    votes: Votes
    samples: int
    """How many samples nine questions in ten have, at least."""
    billing: Billing
    sizes: Sequence[tuple[float, float]]
    """For each question, the tokens of the prompt and of a mean reply."""

    def cost(self, samples: Sequence[int] | int = 1) -> float:
        """The mean cost of a vote of this size, or of a size for each question."""
        each = np.broadcast_to(samples, len(self.sizes)).tolist()
        return fmean(
            self.billing.vote_cost(*size, n) for size, n in zip(self.sizes, each, strict=True)
        )


@dataclass(frozen=True, slots=True)
class Graded:
    questions: Sequence[RecordedQuestion]
    arms: Sequence[GradedArm]
    unit: Unit
    notes: Sequence[str]
    """What was left out or assumed."""


def sizes_up_to(most: int) -> list[int]:
    """The vote sizes worth showing."""
    return [*(n for n in _LADDER if n < most), most]


def grade(recording: Sequence[RecordedQuestion], prices: Prices | None = None) -> Graded:
    """Keep the questions that have a gold answer and every arm, so that arms compare fairly."""
    labelled = [question for question in recording if question.gold is not None]
    names = list(dict.fromkeys(name for question in labelled for name in question.arms))
    if not names:
        raise InputError("The recording has no question with both samples and a gold answer.")
    questions = [question for question in labelled if len(question.arms) == len(names)]
    if not questions:
        raise InputError("No question has samples from every arm. Pick arms that share questions.")
    notes = [
        f"Left out {count:,} of {len(recording):,} questions, which {reason}."
        for count, reason in [
            (len(recording) - len(labelled), "have no gold answer"),
            (len(labelled) - len(questions), "lack samples from some arm"),
        ]
        if count
    ]
    prices, models = prices or {}, {name: split_name(name)[0] for name in names}
    unpriced = sorted(set(models.values()) - set(prices))
    priced = in_dollars(map(prices.get, models.values()))
    if unpriced:
        notes.append(f"Cost is in tokens, in plus out: no price for {', '.join(unpriced)}.")
    arms = [
        _grade_arm(name, questions, prices[models[name]] if priced else TOKEN_PRICE)
        for name in names
    ]
    if uneven := [arm.name for arm in arms if np.ptp(arm.votes.samples)]:
        notes.append(
            f"Questions have unequal numbers of samples from {', '.join(uneven)}. One with fewer "
            "than N votes with all it has, and samples of a run that stopped early are biased."
        )
    return Graded(questions, arms, "usd" if priced else "tokens", notes)


def _grade_arm(name: str, questions: Sequence[RecordedQuestion], price: Tariff) -> GradedArm:
    recorded = [question.arms[name] for question in questions]
    votes = Votes.count((r.answers, str(q.gold)) for r, q in zip(recorded, questions, strict=True))
    samples = int(np.quantile(votes.samples, 0.1, method="higher"))
    sizes = [(r.prompt_tokens, r.mean_reply) for r in recorded]
    return GradedArm(name, votes, samples, Billing(*price), sizes)
