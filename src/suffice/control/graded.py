"""What follows from knowing each arm's accuracy."""

import random
from collections.abc import Sequence
from math import inf, log, sqrt

from suffice.control.cases import Case

_DEAR_IS_BETTER = 0.8
_LIKE_PRICE = 3.0
"""Within this factor, a price says more of how long an arm's replies are than of its skill."""
_PRICE_IN_ACCURACY = 0.035
"""Among arms of like price, what a price that is e times as high must gain."""
_LIKE_SKILL, _LUCK = 0.03, 0.2
_MOST_IMAGINED, _SAMPLES = 400, 4


def standing(
    accuracy: Sequence[float], cost: Sequence[float], varies: Sequence[bool], questions: int
) -> dict[str, tuple[float, ...]]:
    """A `Profile`'s `rank` and `shares_vote`.

    On few questions a weak arm can look best by luck, so a much higher price counts as evidence.
    Arms near the winner's price are then judged by their results. Those that may be as good as the
    best of them share its vote, so little is lost if luck chose it.
    """
    arms, noise = range(len(cost)), 1 / sqrt(max(questions, 1))
    price = [log(max(each / (max(cost) or 1), 1e-3)) for each in cost]
    rank = [accuracy[arm] + _DEAR_IS_BETTER * noise * price[arm] for arm in arms]
    top = rank.index(max(rank))
    merit = {
        # The first arm is the user's own choice, so it has the benefit of the doubt.
        arm: accuracy[arm] - _PRICE_IN_ACCURACY * price[arm] + _LUCK * noise * (arm == 0)
        for arm in arms
        if abs(price[arm] - price[top]) <= log(_LIKE_PRICE) and varies[arm]
    }
    least = max(merit.values()) - _LIKE_SKILL - _LUCK * noise if top in merit else inf
    voters = {arm: rank[top] + 1 + merit[arm] for arm in merit if merit[arm] >= least}
    return {
        "rank": tuple(voters.get(arm, rank[arm]) for arm in arms),
        "shares_vote": tuple(arm in voters for arm in arms),
    }


def imagined(
    home: int, agreement: Sequence[Sequence[float]], vote_rate: Sequence[float], questions: int
) -> tuple[Case, ...]:
    """Cases on which each arm agrees with the home arm, and with itself, about as often as given.

    They assume the worst of other arms: the home arm's usual answer is always right, and they all
    fail on the same questions and share a wrong answer. How much of an arm's agreement with itself
    is on that answer isn't known, so it is put midway between none and the most.
    """
    draw, count = random.Random(0).random, min(questions, _MOST_IMAGINED)

    def answer(arm: int, difficulty: float) -> str | None:
        right = min(agreement[arm][home] / sqrt(agreement[home][home] or 1), 1)
        alike = agreement[arm][arm]
        fewest = min(alike, right - (1 - alike) / 2)  # If all wrong samples agree.
        both_right = min(max((alike + fewest) / 2, right * right), right)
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
                for arm in range(len(agreement))
            ],
            "right",
        )
        for number in range(count)
    )
