"""A vote that the home arm shares with its peers, which are arms of like price and skill.

Unlike arms make unlike mistakes, so their joint vote is right more often than any one arm's. They
take turns, and count as one arm. The home arm has two turns to each peer's one, so that it wins
where each arm keeps to its own answer.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeVar

from suffice.control.state import Tally

T = TypeVar("T")

_CHEAP_REPEAT = 0.5
"""A prompt that is paid for once can make a further sample cost less than this part of a first."""


def _turn(voter: int, samples: int) -> tuple[float, int]:
    """Sorts a voter's next sample, after this many of its own. The home arm is voter 0."""
    return samples / (1 if voter else 2), voter


def in_turn(samples: Sequence[Sequence[T]], voters: Sequence[int]) -> list[T]:
    """The voters' samples, in the order of a vote. `voters` begins with the home arm."""
    turns = [(voter, n) for voter, arm in enumerate(voters) for n in range(len(samples[arm]))]
    return [samples[voters[voter]][n] for voter, n in sorted(turns, key=lambda at: _turn(*at))]


def as_one(tallies: Sequence[Tally], voters: Sequence[int]) -> list[Tally]:
    """The tallies, with all the voters' samples on the home arm."""
    room = min((tallies[arm].room for arm in _usable(tallies, voters)), default=0)
    together = replace(reduce(Tally.plus, [tallies[arm] for arm in voters]), room=room)
    return [
        together if arm == voters[0] else Tally() if arm in voters else tally
        for arm, tally in enumerate(tallies)
    ]


def shared_out(launch: Sequence[int], tallies: Sequence[Tally], voters: Sequence[int]) -> list[int]:
    """A launch that was decided for `as_one`, with the home arm's samples dealt to the voters."""
    dealt = [0 if arm in voters else count for arm, count in enumerate(launch)]

    def turn(arm: int) -> tuple[float, int]:
        return _turn(voters.index(arm), len(tallies[arm].votes) + tallies[arm].pending + dealt[arm])

    for _ in range(launch[voters[0]]):
        dealt[min(_usable(tallies, voters), key=turn)] += 1
    return dealt


def _usable(tallies: Sequence[Tally], voters: Sequence[int]) -> Sequence[int]:
    """A peer must pay for the prompt anew, so it sits out where the home arm needn't."""
    home = tallies[voters[0]]
    if home.room and home.margins.sample < _CHEAP_REPEAT:
        return voters[:1]
    return [arm for arm in voters if tallies[arm].room]
