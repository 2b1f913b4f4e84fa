"""What the votes so far say about the right answer, and about each arm's next vote.

For any one answer, take each arm's share of an endless vote, and whether the answer is right.
A profile gives the covariance of these, so counted votes update them all as a Kalman filter
does. An arm's votes thus weigh what they add to the others', and saturate as they repeat.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import exp, sqrt
from typing import NamedTuple

from suffice.control.profile import Profile

Votes = tuple[int, ...]
"""A count for each arm."""
Table = tuple[Votes, ...]
"""Each answer's votes. Sorted and without the answers, so that questions share cached work."""
Estimate = Sequence[float]
"""For one answer: its share on each arm, then the chance that it is right."""
RIGHT = -1
_RARE = 0.002
"""No vote is taken to be less likely than this."""
_DEPTH = 4
"""How many votes to look ahead. Looking further changed nothing."""


class _Filter(NamedTuple):
    covariance: Sequence[Estimate]
    """What is left unknown: a row for each arm."""
    steps: Sequence[tuple[int, Estimate]]
    """Each arm with votes, and how far a surprise in them moves an estimate."""
    explained: float
    """The variance in being right that the votes account for."""


class Belief:
    def __init__(self, profile: Profile) -> None:
        self._chance = profile.chance
        self._prior = [
            [share - profile.chance for share in (*row, accuracy)]
            for row, accuracy in zip(profile.agreement, profile.accuracy, strict=True)
        ]
        self._noise = [1 - row[arm] for arm, row in enumerate(profile.agreement)]
        self._filter = lru_cache(maxsize=1024)(self._make_filter)
        self._estimate = lru_cache(maxsize=8192)(self._make_estimate)
        self.gains = lru_cache(maxsize=4096)(self._make_gains)
        self.no_votes = (0,) * len(profile.arms)
        self._knowable = self._filter((1000,) * len(profile.arms)).explained

    def totals(self, table: Table) -> Votes:
        return tuple(map(sum, zip(self.no_votes, *table, strict=True)))

    def chances(self, table: Table) -> dict[Votes, float]:
        """Of being right, for each answer. They are linear in the votes, so may pass 0 or 1."""
        totals = self.totals(table)
        return {votes: self._estimate(votes, totals)[RIGHT] for votes in table}

    def ranked(self, table: Table) -> list[Votes]:
        return sorted(table, key=self.chances(table).__getitem__, reverse=True)

    def confidence(self, table: Table) -> float:
        """The chance that endless votes from every arm, so weighted, have the same winner."""
        totals = self.totals(table)
        first, *rest = (self._estimate(votes, totals)[RIGHT] for votes in self.ranked(table))
        unseen = self._estimate(self.no_votes, totals)[RIGHT]
        spread = sqrt(max(self._knowable - self._filter(totals).explained, 1e-6))
        return 1 / (1 + sum(exp(min(other - first, 0) / spread) for other in (*rest, unseen)))

    def insights(self, table: Table) -> list[float]:
        """For each arm, the variance in being right that one more vote would account for."""
        return [
            max(row[RIGHT], 1e-6) ** 2 / (max(row[arm], 0) + self._noise[arm])
            for arm, row in enumerate(self._filter(self.totals(table)).covariance)
        ]

    def _make_gains(self, table: Table) -> list[list[float]]:
        """For each arm, the accuracy gained per vote by looking up to 1, 2, ... votes ahead.

        A look goes on only while every vote is for one rival, and gains if that one then leads.
        """
        totals, ranked = self.totals(table), self.ranked(table)
        seen = [self._estimate(votes, totals) for votes in ranked]
        leader, rivals = seen[0], [*seen[1:3], self._estimate(self.no_votes, totals)]
        # Real leads are safer than a linear model thinks, the more so as they grow.
        damping = max(2 * sum(ranked[0]) - sum(totals), 1)
        gains = []
        for arm, row in enumerate(self._filter(totals).covariance):
            variance = max(row[arm], 0)
            shares = [*(rival[arm] for rival in rivals[:-1]), 1 - sum(e[arm] for e in seen)]
            odds = [min(max(share, _RARE), 1) for share in shares]
            spent, best, by_depth = 1.0, 0.0, []
            for run in range(1, _DEPTH + 1):
                pull, gain = 1 / (variance + self._noise[arm] / run), 0.0
                for i, rival in enumerate(rivals):
                    swing = row[RIGHT] * pull * (1 + leader[arm] - rival[arm])
                    gain += odds[i] * max(swing - leader[RIGHT] + rival[RIGHT], 0)
                    odds[i] *= max(rival[arm] + variance * pull * (1 - rival[arm]), 0)
                best = max(best, gain / spent / damping)
                by_depth.append(best)
                spent += sum(odds)
            gains.append(by_depth)
        return gains

    def _make_filter(self, totals: Votes) -> _Filter:
        covariance, steps, explained = self._prior, [], 0.0
        for arm, total in enumerate(totals):
            if total:
                seen = covariance[arm]
                variance = max(seen[arm], 0) + self._noise[arm] / total
                pulls = [x / variance for x in seen]
                steps.append((arm, pulls))
                explained += pulls[RIGHT] * seen[RIGHT]
                covariance = [
                    [x - pull * y for x, y in zip(row, seen, strict=True)]
                    for row, pull in zip(covariance, pulls[:RIGHT], strict=True)
                ]
        return _Filter(covariance, steps, explained)

    def _make_estimate(self, votes: Votes, totals: Votes) -> Estimate:
        means = [self._chance] * (len(totals) + 1)
        for arm, pulls in self._filter(totals).steps:
            surprise = votes[arm] / totals[arm] - means[arm]
            means = [mean + surprise * pull for mean, pull in zip(means, pulls, strict=True)]
        return means
