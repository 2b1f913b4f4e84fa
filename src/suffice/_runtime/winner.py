"""From one question's tallies to its winner, which for a record may be no one sample's answer."""

import inspect
from collections.abc import Mapping
from typing import NamedTuple

from suffice._runtime.setup import Setup
from suffice._runtime.votes import Votes
from suffice.answers import Reader
from suffice.control import Adaptive, Controller, Verdict
from suffice.control.doubts import unread_that_could_reverse
from suffice.control.fieldwise import Fieldwise
from suffice.control.poll import Poll
from suffice.control.staged import Staged


class Winner(NamedTuple):
    verdict: Verdict
    text: str | None
    unread: int
    """How many samples had no vote, if they could have reversed the verdict. Otherwise 0."""
    fields: Mapping[str, float] = {}
    is_second_best: bool = False
    """The fields' winners made no acceptable record, so this is the nearest sample."""


class Deciding:
    """Chooses how the controller sees the answers, and reads the winner off its verdict."""

    def __init__(self, setup: Setup, reader: Reader) -> None:
        self.reader, self._check = reader, setup.check
        self._abstains = isinstance(setup.controller, Adaptive) and setup.controller.abstain
        # An adviser's answers are not records, and its controller needs them whole.
        self._record = None if any(arm.strategy.kind for arm in setup.arms) else reader.record
        self._may_assemble = setup.check is None

    def rule(self, controller: Controller) -> Controller:
        if self._record:
            return Fieldwise(controller, self._record.assemble, self.reader.is_free_text)
        return Staged(controller, self.reader.heading) if self.reader.heading else controller

    async def check_assembled(self, poll: Poll, votes: Votes) -> None:
        """Every sample has passed the user's check, so a record made from several must too."""
        if self._check and self._record:
            self._may_assemble = True
            winner = self.winner(poll, votes)
            self._may_assemble = False
            if (answer := winner.verdict.answer) and winner.text and not votes.sample_for(answer):
                passed = self._check(answer, winner.text)
                self._may_assemble = await passed if inspect.isawaitable(passed) else passed

    def winner(self, poll: Poll, votes: Votes) -> Winner:
        verdict, rule = poll.verdict(), poll.controller
        if not (self._record and isinstance(rule, Fieldwise) and verdict.votes):
            unread = unread_that_could_reverse(verdict, poll.tallies)
            return Winner(verdict, _text_of(verdict.answer, votes), unread)
        fields = rule.field_votes(poll.tallies)
        record = self._record.assemble(fields.answers, fields.choose)
        unread = max(unread_that_could_reverse(own, tallies) for tallies, own in fields.held)
        if verdict.answer is None:
            return Winner(verdict, None, unread, record.fields)
        text = _text_of(record.nearest, votes)
        if record.answer == record.nearest:
            return Winner(verdict, text, unread, record.fields)
        if self._may_assemble and (written := self._record.write(record.answer, text or "")):
            return Winner(verdict, written, unread, record.fields)
        record = self._record.assemble(fields.answers, fields.choose, real=True)
        verdict = Verdict(
            None if self._abstains else record.answer, verdict.votes, record.confidence
        )
        return Winner(verdict, text, unread, record.fields, is_second_best=True)


def _text_of(name: str | None, votes: Votes) -> str | None:
    sample = None if name is None else votes.sample_for(name)
    return sample.text if sample else None
