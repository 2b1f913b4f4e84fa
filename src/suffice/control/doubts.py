"""Samples that have no vote, as evidence against the leader.

The replies that can be counted are not a random draw. A cap cuts off the long ones, and a deadline
or a hurry leaves out the slow ones, and those may be the very ones that are right. So the missing
are treated as if they had all given one rival answer.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from suffice.control.state import Tally, Verdict

_UNKNOWN = ""
"""No real answer is empty."""
_TOO_FEW_TO_TELL = 3


def unread_beside(answer: str | None, tallies: Sequence[Tally]) -> int:
    """Only on the arms that gave the answer. An arm that never votes says nothing of it."""
    return sum([tally.unread for tally in tallies if answer in tally.counts])


def unread_that_could_reverse(verdict: Verdict, tallies: Sequence[Tally]) -> int:
    """How many samples are unread, or 0 if they are too few to have changed the answer."""
    if (answer := verdict.answer) is None:
        return 0
    unread = unread_beside(answer, tallies)
    rival = max((count for other, count in verdict.votes.items() if other != answer), default=0)
    return unread if unread and rival + unread >= verdict.votes[answer] else 0


def with_dissent(tallies: Sequence[Tally], leader: str, missing: Sequence[int]) -> list[Tally]:
    """The tallies if the unread were one rival, and each arm's `missing` joined the strongest."""
    supposed = []
    for tally, more in zip(tallies, missing, strict=True):
        counts = dict(tally.counts)
        if tally.unread and leader in counts:
            counts[_UNKNOWN] = tally.unread
        if more:
            rivals = (answer for answer in counts if answer != leader)
            rival = max(rivals, key=counts.__getitem__, default=_UNKNOWN)
            counts[rival] = counts.get(rival, 0) + more
        supposed.append(replace(tally, counts=counts))
    return supposed


def without_slips(tallies: Sequence[Tally]) -> Sequence[Tally]:
    """Where a tally `has_slips`, an answer that nobody repeats is no reason to buy more samples."""
    if not tallies[0].has_slips:
        return tallies
    given = Counter(answer for tally in tallies for answer in tally.answers)
    return [_without_lone_answers(tally, given) for tally in tallies]


def _without_lone_answers(tally: Tally, given: Mapping[str | None, int]) -> Tally:
    counts, votes = tally.counts, sum(tally.counts.values())
    leader = max(counts, key=counts.__getitem__, default=_UNKNOWN)
    if votes > _TOO_FEW_TO_TELL and 2 * counts[leader] < votes:
        return tally  # So many can't be slips.
    kept = {a: count for a, count in counts.items() if a == leader or max(given[a], count) > 1}
    return replace(tally, counts=kept)


def overtaken(tally: Tally, leader: str) -> int:
    """How much of the lead may be owed to replies finishing out of order.

    The first so many samples to start are a fair draw, however long each takes. For the best such
    number, this counts those still in flight within it, and the leader's votes beyond it.
    """
    ours = [place for place, a in zip(tally.places, tally.answers, strict=False) if a == leader]
    return min(
        sum(place < cut for place in tally.places_in_flight) + sum(place >= cut for place in ours)
        for cut in (0, *(place + 1 for place in ours))
    )
