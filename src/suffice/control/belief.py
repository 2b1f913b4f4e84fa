"""The chance that an answer is right, from the votes and a profile that was fitted to gold.

For any one answer, take each arm's share of an endless vote, and whether the answer is right.
A profile gives the covariance of these, so counted votes update them all as a Kalman filter
does. An arm's votes thus weigh what they add to the others', and saturate as they repeat.
"""

from collections.abc import Sequence
from functools import lru_cache

from suffice.control.profile import Profile
from suffice.control.state import Tally


class Belief:
    def __init__(self, profile: Profile) -> None:
        self._chance = profile.chance
        self._prior = [
            [share - profile.chance for share in (*row, accuracy)]
            for row, accuracy in zip(profile.agreement, profile.accuracy, strict=True)
        ]
        self._noise = [1 - row[arm] for arm, row in enumerate(profile.agreement)]
        self._estimate = lru_cache(maxsize=8192)(self._work_out)

    def p_correct(self, answer: str | None, tallies: Sequence[Tally]) -> float:
        if answer is None:
            return 0.0
        votes = tuple([(t.counts.get(answer, 0), sum(t.counts.values())) for t in tallies])
        # The estimate is linear in the votes, so it may pass 0 or 1.
        return min(max(self._estimate(votes), 0.01), 0.995)

    def _work_out(self, votes: Sequence[tuple[int, int]]) -> float:
        """`votes` has each arm's for the answer, and in all."""
        covariance, means = self._prior, [self._chance] * (len(votes) + 1)
        for arm, (count, total) in enumerate(votes):
            if total:
                seen = covariance[arm]
                variance = max(seen[arm], 0) + self._noise[arm] / total
                pulls, surprise = [x / variance for x in seen], count / total - means[arm]
                means = [mean + surprise * pull for mean, pull in zip(means, pulls, strict=True)]
                covariance = [
                    [x - pull * y for x, y in zip(row, seen, strict=True)]
                    for row, pull in zip(covariance, pulls[:-1], strict=True)
                ]
        return means[-1]
