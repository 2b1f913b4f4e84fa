"""A profile's cases, indexed so that a plan can be followed on all of them at once.

A set of cases is an integer with a bit for each, which makes a search of all plans take
milliseconds.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from suffice.control.cases import NO_VOTE, Case, difference, shares, variation, vote_size
from suffice.control.routing import Plan
from suffice.control.sharing import in_turn

CaseSet = int
Slot = tuple[int, int]
"""An arm, and which of its samples."""


class CaseValues:
    """A number for each case, which can be summed over any set of them."""

    def __init__(self) -> None:
        self._cases_with: dict[float, CaseSet] = defaultdict(int)

    def add(self, cases: CaseSet, value: float) -> None:
        if value:
            self._cases_with[round(value, 2)] |= cases

    def total(self, cases: CaseSet) -> float:
        return sum([n * (cases & those).bit_count() for n, those in self._cases_with.items()])


class _Alike(NamedTuple):
    """Cases that differ only in number. `Case` explains the other fields."""

    cases: CaseSet
    vote: dict[int, float]
    backers: Counter[int]
    gold: int | None


class Comparison:
    """One slot's answers, or the home arm's single samples, set against the home arm's vote."""

    def __init__(self) -> None:
        self.asked: CaseSet = 0
        self.matching: CaseSet = 0
        self.backed: CaseSet = 0
        """Several arms gave this answer, and fewer of the others gave the home arm's."""
        self.differences = CaseValues()
        self.harms = CaseValues()
        """Where gold is known: 1 if only the vote was right, and -1 if only this answer was."""

    def add(self, alike: _Alike, answer: int) -> None:
        cases, vote, backers, gold = alike
        self.asked |= cases
        winner = next(iter(vote), None)
        if answer == winner:
            self.matching |= cases
        elif winner and answer:
            if backers[answer] > max(backers[winner], 1):
                self.backed |= cases
            self.differences.add(cases, difference(vote, answer))
            if gold is not None:
                self.harms.add(cases, (winner == gold) - (answer == gold))

    def add_own(self, alike: _Alike, votes: Sequence[int], own: Sequence[int]) -> None:
        """A random one of the home arm's `own` samples, which are among the `votes`."""
        self.asked |= alike.cases
        self.differences.add(alike.cases, variation(votes, own))
        if alike.gold is not None and any(own):
            is_right = next(iter(alike.vote)) == alike.gold
            self.harms.add(alike.cases, is_right - shares(own).get(alike.gold, 0))


class Followed(NamedTuple):
    """What a plan's steps did, on the cases that have a sample for each of them."""

    cases: CaseSet
    asked: Sequence[int]
    """For each step, how many cases reached it."""
    taken: Sequence[tuple[Comparison, CaseSet]]
    """Each step that can end a question, with the cases that took its answer."""
    left: CaseSet
    """Those that go on to the home arm."""


class CaseIndex:
    """It holds up to `repeats` samples from each arm but the voters: the home arm and its peers."""

    def __init__(self, cases: Sequence[Case], voters: Sequence[int], repeats: int) -> None:
        self._voters, self._repeats = voters, repeats
        self.all: CaseSet = (1 << len(cases)) - 1
        self.labelled: CaseSet = 0
        self.home_supported: CaseSet = 0
        """Another arm gave the home arm's answer."""
        self.one_sample = Comparison()
        """One sample of the home arm against its vote, on the cases in which it gave several."""
        self.one_sample_matches = CaseValues()
        self.vote_sizes = CaseValues()
        self._slots: dict[Slot, Comparison] = defaultdict(Comparison)
        self._same: dict[tuple[Slot, Slot], CaseSet] = defaultdict(int)
        self._agreeing_among: dict[tuple[Slot, ...], list[list[CaseSet]]] = {}
        alike: dict[Case, CaseSet] = defaultdict(int)
        for place, case in enumerate(cases):
            alike[case._replace(number=0)] |= 1 << place
        for case, those in alike.items():
            self._add(those, case)
        self.other_arms = [arm for arm, repeat in self._slots if not repeat]
        self.cases_per_question = len(cases) / len({c.number for c in cases}) if cases else 1
        """A calibration makes several cases of one question, and they share much of their luck."""

    def questions(self, cases: CaseSet) -> float:
        return cases.bit_count() / self.cases_per_question

    def agreement_with_home(self, arm: int) -> float:
        first = self._slots[arm, 0]
        return first.matching.bit_count() / first.asked.bit_count()

    def agreements(self, one: int, other: int) -> tuple[int, int]:
        """How often two arms agreed, and how often the better of them matched the home arm."""
        firsts = self._slots[one, 0], self._slots[other, 0]
        both = firsts[0].asked & firsts[1].asked
        with_home = max((first.matching & both).bit_count() for first in firsts)
        return self._same[(one, 0), (other, 0)].bit_count(), with_home

    def able_to_judge(self, steps: Sequence[int]) -> CaseSet:
        """The cases with a sample for every step. There are none if a step would tell nothing."""
        cases = self.all
        for slot in _slots_of(steps):
            if slot not in self._slots or self._only_repeats(slot):
                return 0
            cases &= self._slots[slot].asked
        return cases

    def follow(self, plan: Plan, cases: CaseSet) -> Followed:
        """`Plan.follow`, on all these cases at once."""
        slots, going, left, asked, taken = _slots_of(plan.steps), cases, cases, [], []
        for done, slot in enumerate(slots, 1):
            asked.append(going.bit_count())
            rows = self._agreeing(slots[:done])
            if (quorum := plan.quorums[done - 1]) <= done:
                taken.append((self._slots[slot], ended := going & rows[-1][quorum]))
                going, left = going & ~ended, left & ~ended
            ahead = enumerate(plan.quorums[done:], 1)
            if (fewest := min([quorum - more for more, quorum in ahead], default=0)) > 0:
                within_reach = 0
                for row in rows:
                    within_reach |= row[fewest]
                going &= within_reach
        return Followed(cases, asked, taken, left)

    def _add(self, cases: CaseSet, case: Case) -> None:
        voters = self._voters
        votes, own = in_turn(case.samples, voters), case.samples[voters[0]]
        alike = _Alike(cases, shares(votes), case.backers(*voters), case.gold)
        if case.gold is not None:
            self.labelled |= cases
        winner = next(iter(alike.vote), NO_VOTE)
        if alike.backers[winner]:
            self.home_supported |= cases
        if len(votes) > 1:
            self.one_sample.add_own(alike, votes, own)
            self.one_sample_matches.add(cases, shares(own).get(winner, not any(own)))
            self.vote_sizes.add(cases, vote_size(votes))
        by_answer: dict[int, list[Slot]] = defaultdict(list)
        for arm, answers in enumerate(case.samples):
            for repeat, answer in enumerate(() if arm in voters else answers[: self._repeats]):
                self._slots[arm, repeat].add(alike, answer)
                if answer:
                    by_answer[answer].append((arm, repeat))
        for slots in by_answer.values():
            for slot in slots:
                for other in slots:
                    self._same[slot, other] |= cases

    def _only_repeats(self, slot: Slot) -> bool:
        """Whether this later sample has always given the answer of its arm's first."""
        first = slot[0], 0
        varied = (self._same[first, first] | self._same[slot, slot]) & ~self._same[first, slot]
        return slot != first and not varied & self._slots[slot].asked

    def _agreeing(self, slots: tuple[Slot, ...]) -> list[list[CaseSet]]:
        """For each slot and each n, the cases in which n or more of these slots gave its answer."""
        if slots not in self._agreeing_among:
            self._agreeing_among[slots] = rows = []
            for slot in slots:
                row = [self.all] + [0] * len(slots)
                for other in slots:
                    same = self._same[slot, other]
                    for n in range(len(slots), 0, -1):
                        row[n] |= row[n - 1] & same
                rows.append(row)
        return self._agreeing_among[slots]


def _slots_of(steps: Sequence[int]) -> tuple[Slot, ...]:
    return tuple([(arm, steps[:place].count(arm)) for place, arm in enumerate(steps)])
