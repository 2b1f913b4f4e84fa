"""Fits a profile to recorded answers."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from suffice.control.profile import Profile
from suffice.errors import InputError
from suffice.recording import RecordedQuestion

K = {"prior": 3.0, "ridge": 5.0}


def fit(
    questions: Sequence[RecordedQuestion], prices: Mapping[str, tuple[float, float]] | None
) -> Profile:
    questions = [q for q in questions if q.gold is not None and q.arms]
    if not questions:
        raise InputError("A profile needs questions that have a gold answer and some samples.")
    arms = tuple(dict.fromkeys(name for q in questions for name in q.arms))
    if prices is not None and (unpriced := [name for name in arms if name not in prices]):
        raise InputError(f"No price for {', '.join(unpriced)}. Price every arm, or none.")
    size = len(arms)
    agree, pairs = np.zeros((2, size + 1, size + 1))
    cost, asked, voted = np.zeros((3, size))
    overall: Counter[str] = Counter()
    for q in questions:
        columns = {str(q.gold): 0}
        for arm in q.arms.values():
            for answer in arm.answers:
                if answer is not None:
                    columns.setdefault(answer, len(columns))
        overall[str(q.gold)] += 1
        counts = np.zeros((size + 1, len(columns)))
        drawn = np.ones(size + 1)
        counts[size, 0] = 1
        for j, name in enumerate(arms):
            if name not in q.arms:
                continue
            arm = q.arms[name]
            for answer, count in Counter(arm.answers).items():
                if answer is not None:
                    counts[j, columns[answer]] = count
            drawn[j] = len(arm.answers)
            price_in, price_out = (1e6, 1e6) if prices is None else prices[name]
            tokens = sum(arm.completion_tokens) / drawn[j]
            cost[j] += (arm.prompt_tokens * price_in + tokens * price_out) / 1e6
            asked[j] += 1
        votes = counts.sum(1)
        voted += (votes / drawn)[:size]
        scale = np.maximum(np.outer(drawn, drawn) - np.diag(drawn), 1)
        agree += (counts @ counts.T - np.diag(votes)) / scale
        pairs += (np.outer(votes, votes) - np.diag(votes)) / scale
    n = len(questions)
    chance = min(sum(c * (c - 1) for c in overall.values()) / (n * n), 0.5)
    prior = chance + (1 - chance) * (0.5 + 0.1 * np.eye(size + 1))
    moments = (agree + K["prior"] * prior) / (pairs + K["prior"])
    values, vectors = np.linalg.eigh(moments[:size, :size] - chance)
    cov = (vectors * np.maximum(values, 1e-3)) @ vectors.T
    right = moments[size, :size] - chance
    even = np.full(size, right.sum() / cov.sum())
    ridge = K["ridge"] / n
    weights = np.linalg.solve(cov + ridge * np.eye(size), right + ridge * even)
    return Profile(
        arms,
        n,
        tuple((cost / asked).tolist()),
        tuple(((voted + 0.9) / (asked + 1)).tolist()),
        tuple(np.clip(cov @ weights + chance, 0, 0.999).tolist()),
        tuple(map(tuple, np.clip(cov + chance, 0, 0.9999).tolist())),
        chance,
    )
