"""A vote on each field of a record, which ends when the last field has settled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

from suffice.control.counting import pooled
from suffice.control.staged import joint_decision
from suffice.control.state import Controller, Decision, Tally, Verdict

Choose = Callable[[Mapping[int, str]], tuple[str, float]]

_OUTWEIGHS_SLIPS = 3
"""The votes that a leader needs to stop in spite of slips. Two can be the same slip twice."""


class Assembled(Protocol):
    @property
    def answer(self) -> str: ...

    @property
    def confidence(self) -> float: ...


class FieldVotes:
    """The tallies of a record's fields, made as `choose` is asked about each.

    Fields that split the samples alike share theirs, so the rule runs once for all unanimous ones.
    """

    def __init__(
        self, rule: Controller, tallies: Sequence[Tally], is_free_text: Callable[[str], bool]
    ) -> None:
        self._rule, self._tallies, self._is_free_text = rule, tallies, is_free_text
        self.answers = [answer for tally in tallies for answer in tally.answers if answer]
        """The whole records. A sample's number is its position here."""
        self.held: list[tuple[list[Tally], Verdict]] = []
        self.disputed = 0
        self._outcomes: dict[object, tuple[int, float]] = {}

    def choose(self, votes: Mapping[int, str]) -> tuple[str, float]:
        firsts: dict[str, int] = {}
        split = tuple([(n, firsts.setdefault(vote, n)) for n, vote in votes.items()])
        self.disputed += len(firsts) > 1
        free = {vote for vote in firsts if self._is_free_text(vote)}
        if (key := (split, bool(free))) not in self._outcomes:
            tallies = self._tallies_of(votes, free)
            verdict = self._rule.verdict(tallies)
            self.held.append((tallies, verdict))
            counts = pooled(tallies)
            leader = verdict.answer or max(counts, key=counts.__getitem__)
            self._outcomes[key] = firsts[leader], verdict.confidence
        sample, confidence = self._outcomes[key]
        return votes[sample], confidence

    def _tallies_of(self, votes: Mapping[int, str], free: set[str]) -> list[Tally]:
        numbers, tallies = count(), []
        for whole in self._tallies:
            answers = [answer and votes.get(next(numbers)) for answer in whole.answers]
            free_text = sum(answer in free for answer in answers)
            own = whole.with_answers(answers)
            tallies.append(replace(own, free_text=free_text, records=whole.answers))
        return tallies


@dataclass(frozen=True, slots=True)
class Fieldwise:
    """`rule` decides each field, and `assemble` knows what the fields are."""

    rule: Controller
    assemble: Callable[[Sequence[str], Choose], Assembled]
    is_free_text: Callable[[str], bool]

    @property
    def patience(self) -> float | None:
        return self.rule.patience

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        fields = self.field_votes(tallies)
        if not fields.answers:
            return self.rule.decide(tallies)
        self.assemble(fields.answers, fields.choose)
        # Dissent in one field alone suggests a hard field, and in several, a careless model.
        has_slips = fields.disputed > 1
        return joint_decision([self._decide_one(*field, has_slips) for field in fields.held])

    def _decide_one(self, tallies: Sequence[Tally], verdict: Verdict, has_slips: bool) -> Decision:
        short = _OUTWEIGHS_SLIPS - max(verdict.votes.values())
        has_slips |= short > 0  # The samples that it is short of may yet show some.
        decision = self.rule.decide([replace(tally, has_slips=has_slips) for tally in tallies])
        if decision.stop and short > 0:
            decision = self.rule.decide(tallies)
            return decision._replace(launch=[min(wanted, short) for wanted in decision.launch])
        return decision

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        whole, fields = self.rule.verdict(tallies), self.field_votes(tallies)
        if not fields.answers:
            return whole
        record = self.assemble(fields.answers, fields.choose)
        if any(verdict.answer is None for _, verdict in fields.held):
            return Verdict(None, whole.votes, record.confidence)
        # A profile is fitted to whole records, and knows nothing of one that was put together.
        p_correct = whole.p_correct if whole.answer == record.answer else None
        return Verdict(record.answer, whole.votes, record.confidence, p_correct)

    def field_votes(self, tallies: Sequence[Tally]) -> FieldVotes:
        return FieldVotes(self.rule, tallies, self.is_free_text)
