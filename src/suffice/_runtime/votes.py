"""One question's finished samples as votes: grouped by answer, and counted in the poll."""

from collections.abc import Sequence

from suffice.answers import Reader
from suffice.control.poll import Poll
from suffice.errors import BackendError
from suffice.result import Sample, Vote

_LONG_TEXT = 160
"""Characters beyond the answer itself. Independent samples this long hardly ever match."""


class Votes:
    """An arm in `advisers` answers another question than the user's, so its answers stand apart."""

    def __init__(self, poll: Poll, reader: Reader, advisers: Sequence[int]) -> None:
        self._poll, self._advisers = poll, advisers
        self._grouping = reader.grouping()
        self._counted_as: dict[str, str] = {}
        self._samples: list[list[Sample]] = [[] for _ in poll.tallies]
        self.failures: dict[int, BackendError] = {}
        """Why each arm's last sample gave up, if no reply has come since."""

    def add(self, arm: int, sample: Sample, failure: BackendError | None = None) -> None:
        if failure:
            self.failures[arm] = failure
        else:
            self.failures.pop(arm, None)
        self._samples[arm].append(sample)
        if sample.answer is not None and arm not in self._advisers:
            self._grouping.add(sample.answer)
            self._counted_as.setdefault(sample.answer, self._grouping.names[sample.answer])
        slowest = max([call.seconds for call in sample.calls if call.replied], default=0.0)
        self._poll.count(arm, self._vote(sample), slowest)
        self._follow_grouping()

    async def resolve(self) -> None:
        """Finish any grouping that takes time, such as algebra."""
        await self._grouping.resolve()
        self._follow_grouping()

    def as_counted(self, sample: Sample) -> Sample:
        """The sample, with its answer spelt as its group's is."""
        name = self._counted_as.get(sample.answer or "", sample.answer)
        return sample if name == sample.answer else sample._replace(answer=name)

    def reply_for(self, answer: str | None) -> str | None:
        """The first reply that gave the answer."""
        for arm, samples in enumerate(self._samples):
            for sample in () if arm in self._advisers else samples:
                if answer is not None and self._counted_as.get(sample.answer or "") == answer:
                    return sample.text
        return None

    def repeats_itself(self, arm: int) -> bool:
        """Whether all the arm's votes are the same long text, and so really one vote."""
        voted = [sample for sample in self._samples[arm] if sample.answer is not None]
        if len(voted) < 2 or any(sample.text != voted[0].text for sample in voted):
            return False
        return len(voted[0].text or "") - len(voted[0].answer or "") >= _LONG_TEXT

    def _vote(self, sample: Sample) -> Vote:
        return self.as_counted(sample).vote

    def _follow_grouping(self) -> None:
        if self._grouping.names != self._counted_as:
            self._counted_as = dict(self._grouping.names)
            for arm, samples in enumerate(self._samples):
                self._poll.recount(arm, map(self._vote, samples))
