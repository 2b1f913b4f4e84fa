"""Fits a profile to recorded answers. Any gold is one more arm, which is always right."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice._pricing import TOKEN_PRICE
from suffice.control.billing import Billing, Tariff
from suffice.control.cases import Case
from suffice.control.graded import standing
from suffice.errors import InputError
from suffice.recording import RecordedQuestion

Floats = NDArray[np.float64]

_MOST_CASES, _MOST_SAMPLES = 1500, 10
_PRIOR_QUESTIONS = 2
"""Imagined questions, on which arms agree 70% of the way from chance, and 80% with themselves."""


def fit(
    questions: Sequence[RecordedQuestion], prices: Mapping[str, Tariff] | None
) -> dict[str, Any]:
    """A `Profile`'s fields."""
    questions = [q for q in questions if q.arms]
    if not questions:
        raise InputError("A profile needs questions that have some samples.")
    arms = tuple(dict.fromkeys(name for q in questions for name in q.arms))
    if prices is not None and (unpriced := [name for name in arms if name not in prices]):
        raise InputError(f"No price for {', '.join(unpriced)}. Price every arm, or none.")
    cost, vote_rate = zip(*(_usage(questions, name, prices) for name in arms), strict=True)
    kept = questions[:: -(-len(questions) // _MOST_CASES)]
    most = _MOST_CASES // len(kept)
    cases = tuple(case for n, q in enumerate(kept) for case in _cases(n, q, arms)[:most])
    fields = {"arms": arms, "questions": len(questions), "cost": cost, "cases": cases}
    if graded := [q for q in questions if q.gold is not None]:
        fields |= {"vote_rate": vote_rate, **_grades(graded, arms, cost)}
        varies = [any(case.varies(arm) for case in cases) for arm in range(len(arms))]
        fields |= standing([_voted_right(graded, name) for name in arms], cost, varies, len(graded))
    return fields


def _cases(number: int, question: RecordedQuestion, arms: Sequence[str]) -> list[Case]:
    """A plan reads only an arm's first few samples, so each case starts from different ones."""
    samples = [question.arms[a].answers[:_MOST_SAMPLES] if a in question.arms else () for a in arms]
    return [
        Case.of(number, [[*each[start:], *each[:start]] for each in samples], question.gold)
        for start in range(0, max(max(map(len, samples)) - 1, 1), 2)
    ]


def _grades(
    questions: Sequence[RecordedQuestion], arms: Sequence[str], cost: Sequence[float]
) -> dict[str, Any]:
    golds = Counter(q.gold for q in questions).values()
    chance = min(sum(n * (n - 1) for n in golds) / len(questions) ** 2, 0.5)
    agreed, compared = np.sum([_pairs(q, arms) for q in questions], axis=0)
    prior = chance + (1 - chance) * (0.7 + 0.1 * np.eye(len(arms) + 1))
    agreement = (agreed + _PRIOR_QUESTIONS * prior) / (compared + _PRIOR_QUESTIONS)
    # Noise and missing arms can give a covariance that no distribution has.
    values, vectors = np.linalg.eigh(agreement[:-1, :-1] - chance)
    covariance = (vectors * values.clip(1e-3)) @ vectors.T
    weights = _weights(covariance, agreement[-1, :-1], chance, np.array(cost), len(questions))
    return {
        "accuracy": tuple((chance + covariance @ weights).clip(0, 0.999).tolist()),
        "agreement": tuple(map(tuple, (chance + covariance).clip(0, 0.999).tolist())),
        "chance": chance,
    }


def _voted_right(questions: Sequence[RecordedQuestion], name: str) -> float:
    """Midway between the accuracy of the arm's one sample and of its vote."""
    scores = []
    for question in questions:
        if arm := question.arms.get(name):
            votes = Counter(answer for answer in arm.answers if answer is not None)
            winner = max(votes, key=votes.__getitem__, default=None)
            scores.append(
                (votes[question.gold or ""] / len(arm.answers) + (winner == question.gold)) / 2
            )
    return sum(scores) / max(len(scores), 1)


def _usage(
    questions: Sequence[RecordedQuestion],
    name: str,
    prices: Mapping[str, Tariff] | None,
) -> tuple[float, float]:
    """The mean cost of an arm's samples, and the share of them that vote."""
    arms = [q.arms[name] for q in questions if name in q.arms]
    billing = Billing(*TOKEN_PRICE) if prices is None else Billing(*prices[name])
    cost = sum(billing.vote_cost(arm.prompt_tokens, arm.mean_reply) for arm in arms)
    voted = sum(1 - arm.answers.count(None) / len(arm.answers) for arm in arms)
    return cost / len(arms), (voted + 0.9) / (len(arms) + 1)


def _pairs(question: RecordedQuestion, arms: Sequence[str]) -> Floats:
    """For each two arms, the share of pairs of samples that agree, and that both vote.

    No sample is paired with itself, so few samples don't make an arm look steadier.
    """
    samples = [question.arms[name].answers if name in question.arms else [] for name in arms]
    tallies = [Counter(answers) for answers in (*samples, [question.gold])]
    answers = [a for a in dict.fromkeys(a for tally in tallies for a in tally) if a is not None]
    counts = np.array([[tally.get(a, 0) for a in answers] for tally in tallies], dtype=float)
    votes, drawn = counts.sum(1), np.array([tally.total() for tally in tallies])
    pairs = np.array([counts @ counts.T, np.outer(votes, votes)]) - np.diag(votes)
    return pairs / np.maximum(np.outer(drawn, drawn) - np.diag(drawn), 1)  # type: ignore[no-any-return]


def _weights(
    covariance: Floats, accuracy: Floats, chance: float, cost: Floats, questions: int
) -> Floats:
    """Each arm's weight in an endless vote: a ridge regression of gold, with none below zero.

    It shrinks toward a vote of all the arms that favours the dear and the accurate, so that a
    lucky run on a few questions can't hand everything to a weak arm.
    """
    right = (accuracy - chance).clip(0.01)
    guess = cost.clip(max(cost.max() / 1000, 1e-12)) ** 0.4 * np.exp(5 * right)
    weights: Floats = guess * (guess @ right) / (guess @ covariance @ guess)
    # Labels are noisier, and so trusted less, where even the best arm is often wrong.
    ridge = 50 * (1.03 - accuracy.max()) / questions
    system, target = covariance + ridge * np.eye(len(cost)), right + ridge * weights
    for _ in range(200):
        for arm, row in enumerate(system):
            weights[arm] = max(weights[arm] + (target[arm] - row @ weights) / row[arm], 0)
    return weights
