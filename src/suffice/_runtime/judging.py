"""One question's judges: they put a sample's answer in its group, and score its reply.

Judging is the last part of a sample, so its calls are reserved, stored and traced with the
sample's own. A judge that gives no usable verdict never costs a sample its vote: the reply stands
alone, or has no score.
"""

from collections.abc import Sequence
from functools import partial

from suffice._messages import Message
from suffice._model import Model
from suffice._question import Question
from suffice._runtime.meter import SampleMeter
from suffice._runtime.resume import Judges
from suffice.answers import Kind
from suffice.answers.text.stated import visible
from suffice.control import Controller, Tally
from suffice.control.weighted import weighted
from suffice.errors import PromptTooLong
from suffice.judges import judge_models
from suffice.judges.meaning import Meaning, MeaningGroups
from suffice.judges.scorers import Scorer
from suffice.strategies import NoReply


class Judging:
    def __init__(self, question: Question, kind: Kind, scorer: Scorer | None) -> None:
        meaning = kind if isinstance(kind, Meaning) else None
        self._question, self._scorer = question, scorer
        self._groups = meaning and MeaningGroups(meaning.model, question)
        self.names = Judges(meaning.name if meaning else None, scorer.name if scorer else None)
        self.models = judge_models(kind, scorer)
        self._needs_two = bool(scorer and scorer.history.begin_question())
        self._has_taught = False

    async def group(self, answer: str, meter: SampleMeter) -> str:
        if not self._groups:
            return answer
        if stored := meter.log and meter.log.verdicts(self.names)[0]:
            return self._groups.join(answer, stored)
        return await self._groups.place(answer, partial(_ask, meter))

    async def score(self, reply: str, meter: SampleMeter) -> float | None:
        if not self._scorer:
            return None
        if meter.log and (stored := meter.log.verdicts(self.names)[1]) is not None:
            return stored
        return await self._scorer.score(self._question, visible(reply), partial(_ask, meter))

    def rule(self, controller: Controller) -> Controller:
        """The controller, with what the workload has shown of its scores so far."""
        if not self._scorer:
            return controller
        scale = self._scorer.history.scale
        return weighted(controller, scale._replace(is_decisive=False) if self._needs_two else scale)

    def teach(self, tallies: Sequence[Tally], *, is_over: bool = False) -> None:
        """As soon as there are two votes, since the first questions to end are the easy ones."""
        if self._scorer and not self._has_taught:
            votes = [vote for tally in tallies for vote in tally.votes if vote.answer is not None]
            if is_over or len(votes) >= 2:
                self._has_taught = True
                self._scorer.history.add(votes)


async def _ask(meter: SampleMeter, model: Model, messages: Sequence[Message]) -> str | None:
    try:
        choice = await meter.call_judge(model, messages)
    except (NoReply, PromptTooLong):
        return None
    return visible(choice.text) if choice.finish == "stop" else None
