"""With a profile: sample the arm that tells most per dollar, while any arm is worth its cost.

`Belief` turns the votes so far into each answer's chance of being right. Two separate questions are
then asked of it.

Is it worth going on? For each arm, look a few votes ahead, to the case in which they all go to a
rival and the lead changes hands. The accuracy that this would gain, times its chance, is the worth
of a sample. The question goes on while that exceeds the price of a sample for at least one arm.

Which arm next? Not necessarily the one that could change the answer, since cheap votes that agree
often make a dear one needless. It is the arm whose vote removes the most uncertainty per dollar.

A round is built by taking these two steps again and again, supposing each time that the new vote
goes to the leader. Every sample in the round would then be needed even in the best case, so they
can all run at once with nothing wasted.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import exp

from suffice.control.belief import Belief, Table, Votes
from suffice.control.counting import Wanted, best_answer, is_silent, pooled
from suffice.control.doubts import unread_beside
from suffice.control.profile import Profile
from suffice.control.state import Tally, Verdict
from suffice.control.stopping import against, price

_EXTRA_CHEAP_VOTES = 6
"""While votes are unanimous, up to this many more cheap ones are tried if they could end it."""
_LARGEST_ROUND = 16
"""The most samples that one decision starts."""


def _by_answer(tallies: Sequence[Tally]) -> dict[str, Votes]:
    votes: dict[str, list[int]] = {}
    for arm, tally in enumerate(tallies):
        for answer, count in tally.counts.items():
            votes.setdefault(answer, [0] * len(tallies))[arm] = count
    return {answer: tuple(counts) for answer, counts in votes.items()}


class Routing:
    def __init__(self, profile: Profile) -> None:
        self._belief = Belief(profile)
        self._vote_rate = profile.vote_rate
        # An arm that disagrees with itself gains more from a vote.
        strength = [
            accuracy / max(profile.agreement[arm][arm], 0.1) ** 0.3
            for arm, accuracy in enumerate(profile.accuracy)
        ]
        self._best = strength.index(max(strength))
        # Costs are in samples of the best arm, or a blend of those within a few points of it.
        odds = [exp((each - max(strength)) / 0.02) for each in strength]
        costs = [max(cost / (max(profile.cost) or 1), 1e-4) for cost in profile.cost]
        unit = sum(o * cost for o, cost in zip(odds, costs, strict=True)) / sum(odds)
        self._cost = [cost / unit for cost in costs]
        # Gains here run about four times `stopping.worth`, which counts an overhead.
        # A profile of few questions has seen few of the rare cases in which more samples pay.
        self._price_factor = 3.6 * profile.questions / (profile.questions + 50)
        self._wanted = lru_cache(maxsize=8192)(self._work_out)

    def wanted(self, tallies: Sequence[Tally], effort: float) -> Wanted:
        cap = sum(len(t.answers) + t.pending for t in tallies) + tallies[self._best].room
        return self._wanted(
            tuple(sorted(_by_answer(tallies).values())),
            tuple([len(t.answers) for t in tallies]),
            tuple([t.pending - t.late for t in tallies]),
            tuple([0 if is_silent(t) else t.room for t in tallies]),
            tuple([sum(t.margins) if t.votes or t.pending else 1.0 for t in tallies]),
            self._price_factor * price(cap, effort),
        )

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        votes = _by_answer(tallies)
        if not votes:
            return Verdict(None, {}, 0.0, 0.0)
        table = tuple(votes.values())
        chances = self._belief.chances(table)
        answer = best_answer({answer: chances[counts] for answer, counts in votes.items()}, tallies)
        p_correct = min(max(chances[votes[answer]], 0.01), 0.995)
        unread = unread_beside(answer, tallies)
        sure = against(self._belief.confidence(table), sum(votes[answer]), unread)
        return Verdict(answer, dict(pooled(tallies)), sure, p_correct)

    def _work_out(
        self,
        table: Table,
        drawn: Votes,
        flying: Votes,
        rooms: Votes,
        margins: Sequence[float],
        bar: float,
    ) -> Wanted:
        """`margins` has the part of its usual cost that each arm's next sample would cost."""
        costs = [cost * margin for cost, margin in zip(self._cost, margins, strict=True)]
        rates = [
            (voted + 2 * usual) / (samples + 2)
            for voted, samples, usual in zip(
                self._belief.totals(table), drawn, self._vote_rate, strict=True
            )
        ]
        reach = [room + samples for room, samples in zip(rooms, flying, strict=True)]
        enough = self._step(table, rates, costs, reach, bar) is None
        leader, *others = self._belief.ranked(table) or [self._belief.no_votes]
        launch, unspent, worths = [0] * len(rooms), 1.0, []
        for _ in range(_LARGEST_ROUND):
            hoped = tuple(map(sum, zip(leader, flying, launch, strict=True)))
            table = tuple(sorted([hoped, *others])) if any(hoped) else ()
            step = self._step(
                table, rates, costs, [int(room * unspent + 1e-9) for room in rooms], bar
            )
            if step is None:
                break
            arm, worth = step
            launch[arm] += 1
            unspent -= 1 / rooms[arm]
            worths.append(worth)
        if not worths:
            return Wanted(enough=enough)
        return Wanted(tuple(launch), worths[0], "these tell the most for their cost", enough)

    def _step(
        self,
        table: Table,
        rates: Sequence[float],
        costs: Sequence[float],
        rooms: Sequence[int],
        bar: float,
    ) -> tuple[int, float] | None:
        """The arm to sample next and the worth of going on, or None to stop.

        That arm needn't be the one that could change the answer: cheap votes that agree often
        make a dear one needless.
        """
        worth = self._worth(table, rates, costs, rooms, bar)
        if not worth:
            return None
        insights = self._belief.insights(table)

        def value(arm: int) -> float:
            # The last places in a budget are too precious for a weak arm, however cheap.
            return insights[arm] * rates[arm] / (costs[arm] + 3 / rooms[arm] ** 2)

        best, *rest = sorted((j for j, room in enumerate(rooms) if room), key=value, reverse=True)
        cheap = next((j for j in rest if costs[j] < costs[best] / 10), None)
        if cheap is not None and len(table) == 1:
            more = min(_EXTRA_CHEAP_VOTES, rooms[cheap] // 2)
            hoped = tuple(n + more * (arm == cheap) for arm, n in enumerate(table[0]))
            # A long run from a weak arm must not pass for a reason to stop.
            sure = self._belief.chances((hoped,))[hoped] > 0.96
            if sure and not self._worth((hoped,), rates, costs, rooms, bar):
                return cheap, worth
        return best, worth

    def _worth(
        self,
        table: Table,
        rates: Sequence[float],
        costs: Sequence[float],
        rooms: Sequence[int],
        bar: float,
    ) -> float:
        """The most that a sample gains, among the arms that are worth their cost."""
        if not table:
            return float(any(rooms))
        by_depth = self._belief.gains(table)
        gains = ((j, by_depth[j][:room][-1] * rates[j]) for j, room in enumerate(rooms) if room)
        return max((gain for arm, gain in gains if gain > bar * costs[arm]), default=0.0)
