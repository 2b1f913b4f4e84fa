"""What follows from knowing each arm's accuracy."""

import random
from collections.abc import Sequence
from math import log, sqrt

from suffice.control.cases import Case

_DEAR_IS_BETTER = 0.8
_MOST_IMAGINED, _SAMPLES = 400, 4


def ranks(accuracy: Sequence[float], cost: Sequence[float], questions: int) -> tuple[float, ...]:
    """On few questions a weak arm can look best by luck, so a higher price counts as evidence."""
    dearest, weight = max(cost) or 1, _DEAR_IS_BETTER / sqrt(max(questions, 1))
    return tuple(
        right + weight * log(max(price / dearest, 1e-3))
        for right, price in zip(accuracy, cost, strict=True)
    )


def imagined(
    accuracy: Sequence[float],
    agreement: Sequence[Sequence[float]],
    vote_rate: Sequence[float],
    questions: int,
) -> tuple[Case, ...]:
    """Cases on which each arm is right, and agrees with itself, about as often as is given.

    Arms fail on the same questions and share their wrong answers as far as that allows, which is
    the worst case for letting them stand in.
    """
    draw, count = random.Random(0).random, min(questions, _MOST_IMAGINED)

    def answer(arm: int, difficulty: float) -> str | None:
        right, alike = accuracy[arm], agreement[arm][arm]
        both_right = min(max(alike, right * right), right)
        steady = (both_right - right * right) / max(right - right * right, 1e-9)
        both_wrong = 1 - 2 * right + both_right
        if draw() > vote_rate[arm]:
            return None
        if (difficulty if draw() ** 2 < steady else draw()) < right:
            return "right"
        return "wrong" if draw() ** 2 * both_wrong < alike - both_right else str(draw())

    return tuple(
        Case.of(
            number,
            [
                [answer(arm, (number + 0.5) / count) for _ in range(_SAMPLES)]
                for arm in range(len(accuracy))
            ],
            "right",
        )
        for number in range(count)
    )
