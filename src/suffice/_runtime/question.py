"""One question, from its stored samples to its Result.

`QuestionRun` is the poll's source of samples. It keeps little state of its own, and passes work
between those that do: the `Meter` pays, `RunningSamples` holds the tasks, and `Votes` counts.
"""

import asyncio
import copy
import inspect
import logging
import math
from collections.abc import Callable, Sequence
from functools import partial

from suffice._budget import UNSTATED_SAMPLES, Budget
from suffice._output import log
from suffice._question import Question
from suffice._runtime.allocator import Share
from suffice._runtime.clock import Clock
from suffice._runtime.context import CallContext
from suffice._runtime.enforcing import format_params
from suffice._runtime.judging import Judging
from suffice._runtime.meter import Meter, SampleMeter, is_tight
from suffice._runtime.outcome import conclude
from suffice._runtime.prompts import PromptSizes
from suffice._runtime.resume import Judges, NotStored, QuestionLog, Recall, SampleLog
from suffice._runtime.running import RunningSamples, Started
from suffice._runtime.sample import Sampler
from suffice._runtime.setup import Check, Setup, Watcher
from suffice._runtime.sharing import PromptSharing
from suffice._runtime.voteless import UNUSABLE
from suffice._runtime.votes import Votes
from suffice._runtime.winner import Deciding
from suffice.answers import Kind, reader_for
from suffice.control import Adaptive, Controller, Decision
from suffice.control.poll import Offer, Poll
from suffice.errors import BackendError, InputError, RateLimited, SufficeError
from suffice.judges import Meaning
from suffice.result import Progress, Result, Sample, Step, StopReason


class QuestionRun:
    def __init__(
        self,
        setup: Setup,
        question: Question,
        budget: Budget,
        *,
        kind: Kind | None = None,
        watch: Watcher | None = None,
        share: Share | None = None,
        log: QuestionLog | None = None,
        may_try_again: Callable[[], bool] | None = None,
        started: float | None = None,
    ) -> None:
        self._setup, self._question, self._kind = setup, question, kind or setup.kind
        self._watch, self._share, self._log = watch, share, log
        self._may_try_again = may_try_again
        started = asyncio.get_running_loop().time() if started is None else started
        self._clock = Clock(started, budget.seconds, share.deadline if share else math.inf)
        reader = reader_for(self._kind, question.text, setup.arms[0].model.params.get("tools"))
        reader = setup.for_controller(reader, self._kind)
        self._readers = [
            reader_for(arm.strategy.kind) if arm.strategy.kind else reader for arm in setup.arms
        ]
        self._controller, self._deciding = setup.controller, Deciding(setup, reader, log)
        self._lesson = self._judging = None
        samples = min(budget.samples or UNSTATED_SAMPLES, share.samples_each if share else math.inf)
        if setup.lessons:
            asked = question.given, self._kind
            self._lesson = setup.lessons.begin(budget, samples, asked, setup.notebook, log)
            self._controller = self._lesson.controller
        elif isinstance(setup.controller, Adaptive):
            self._controller = setup.controller.within(samples)
        if setup.scorer or isinstance(self._kind, Meaning):
            self._judging = Judging(question, self._kind, setup.scorer, log)
        self._poll = poll = Poll(self._rule(), len(setup.arms))
        self._votes = Votes(poll, setup.arms, reader, self._kind, self._controller)
        self._running = RunningSamples(poll)
        instructions = [each.instruction for each in self._readers]
        judges = self._judging.models if self._judging else ()
        try:
            context = self._call_context(budget)
            self._meter = Meter(setup, instructions, budget, context, share, judges)
        except InputError:
            if self._lesson:
                self._lesson.end(None)  # Or a batch would wait for this check for good.
            raise
        self._trace: list[Sample | Step] = []
        self._begun = [0] * len(setup.arms)
        self._unusable: set[int] = set()
        """The places of samples whose replies couldn't be read."""
        self._unfinished: list[list[SampleLog]] = [[] for _ in setup.arms]
        """Each arm's stored samples that an earlier run left half done."""
        self._last_failure: BackendError | None = None
        self.result: Result | None = None
        """Set when `solve` ends, even by an error."""

    async def solve(self) -> Result:
        stop: StopReason = "deadline"
        try:
            try:
                if self._log:
                    self._clock.pause()
                    await self._resume(self._log)
                async with self._clock:
                    stop = await self._poll.run(self)
            finally:
                await self._stop_samples(out_of_time=stop == "deadline")
            # Equal answers must be one vote, even if finding that out runs past the deadline.
            await self._votes.resolve()
            if stop != "deadline":
                await self._deciding.finish(self._poll, self._votes)
            self._raise_if_never_reached(stop)
        except BaseException as error:
            if isinstance(error, SufficeError):
                error.result = await self._conclude("error", str(error))
            else:
                failed = isinstance(error, Exception)
                await self._conclude("error" if failed else "cancelled", repr(error))
            raise
        return await self._conclude(stop)

    def offer(self, arm: int) -> Offer:
        offer = self._meter.offer(arm, self._poll.tallies[arm].pending, len(self._unfinished[arm]))
        most = self._votes.most_useful(arm)
        if self._may_try_again and self._began_in_vain() and not self._may_try_again():
            most = 0
        return offer if most is None else offer._replace(room=min(offer.room, most))

    async def start(self, decision: Decision, arms: Sequence[int]) -> bool:
        launched: dict[str, int] = {}
        if not decision.stop:
            self._clock.check()
        if arms and self._share:
            arms = arms[: await self._ask_batch(self._share, decision, arms)]
        if arms:
            launched = await self._launch(arms)
        self._trace.append(Step(self._clock.elapsed, decision.reason, launched, decision.stop))
        if not decision.stop:
            self._report()
        return bool(arms)

    async def collect(self) -> None:
        await self._running.news()
        for started, sample in self._running.take_finished():
            self._retire(started, sample)
        await self._votes.resolve()
        if self._judging:
            self._judging.teach(self._poll.tallies)
            self._poll.controller = self._rule()
        if self._share:
            self._share.hold_only(len(self._running), finished=True)
        self._report()

    def _began_in_vain(self) -> bool:
        """Judged by the first samples to start, since failures may be the first to finish."""
        return self._unusable >= {0, 1} and not any(tally.counts for tally in self._poll.tallies)

    def _rule(self) -> Controller:
        rule = self._judging.rule(self._controller) if self._judging else self._controller
        return self._deciding.rule(rule)

    def _call_context(self, budget: Budget) -> CallContext:
        setup, question = self._setup, self._question
        total = self._share.total if self._share else None
        added = partial(format_params, reader=self._deciding.reader)
        sizes = PromptSizes(question, partial(is_tight, setup.models, budget, total), added)
        samples = len(setup.arms) if all(self._votes.greedy) else budget.samples or math.inf
        calls = samples * max([arm.shape.calls for arm in setup.arms])
        is_alike = len(setup.arms) == setup.arms[0].shape.calls == 1
        sharing = PromptSharing(
            question, sizes, calls, self._clock.seconds, hurry=setup.is_hurried, is_alike=is_alike
        )
        return CallContext(question.text, self._clock, sizes, sharing, self._running.on_send)

    async def _ask_batch(self, share: Share, decision: Decision, arms: Sequence[int]) -> int:
        """How many of these samples the batch can spare."""
        if not self._running:
            self._clock.pause()
        by_cost = self._meter.shares_a_cost_limit and self._setup.answers_all
        cost = self._poll.tallies[arms[0]].cost if by_cost else 1
        return await share.request(len(arms), decision.worth / cost)

    async def _launch(self, arms: Sequence[int]) -> dict[str, int]:
        """Start as many as can be paid for, and count them by their arm's name."""
        launched: dict[str, int] = {}
        for arm in arms:
            unfinished, entry = self._unfinished[arm], None
            if unfinished:
                entry = unfinished[0]
            elif not self._meter.has_samples:
                continue
            elif self._log:
                entry = self._log.new(arm, self._readers[arm].instruction)
            recall = Recall(entry, self._setup.arms[arm], may_send=True) if entry else None
            meter = await self._meter.open(arm, len(arms), recall, prepaid=bool(unfinished))
            if meter is None:
                break
            del unfinished[:1]
            self._running.start(arm, self._sampler(arm, meter, entry), entry, self._setup.check)
            name = self._setup.arms[arm].name
            launched[name] = launched.get(name, 0) + 1
        if self._share:
            self._share.hold_only(len(self._running))
        return launched

    def _sampler(self, arm: int, meter: SampleMeter, entry: SampleLog | None) -> Sampler:
        self._begun[arm] += 1
        reader = self._readers[arm]
        wording = (entry or reader).instruction
        own = self._setup.arms[arm]
        judging = None if own.strategy.kind else self._judging
        number, is_spare = self._begun[arm], own.model is not self._setup.home.model
        return Sampler(
            own, self._question, reader, wording, meter, number, judging, is_spare=is_spare
        )

    async def _resume(self, stored: QuestionLog) -> None:
        for arm, entry in await stored.load(self._setup.arms, self._kind):
            if not self._meter.has_samples:
                break
            recall = Recall(entry, self._setup.arms[arm], may_send=False)
            sampler = self._sampler(arm, self._meter.open_stored(recall), entry)
            try:
                sample = await sampler.run(self._check_for(entry))
            except NotStored:
                entry.reopen()
                if not recall.found_any:
                    continue  # The user has changed the strategy's prompts since.
                self._unfinished[arm].append(entry)
                sample = sampler.without_vote("cancelled")
            else:
                self._count(Started(arm, sampler, entry), sample)
            self._meter.book_stored(arm, sample)
        await self._votes.resolve()
        self._poll.controller = self._rule()  # It follows the notes that have just been loaded.

    def _check_for(self, stored: SampleLog) -> Check | None:
        """A check may be slow or paid for, so its stored verdict stands unless it has changed."""
        passed = stored.passed(self._setup.check_name)
        return self._setup.check if passed is None else lambda *_: passed

    def _retire(self, started: Started, sample: Sample) -> None:
        meter = started.sampler.meter
        self._meter.close(started.arm, meter, sample)
        failure = started.sampler.fatal_failure or meter.last_failure
        self._last_failure = failure or self._last_failure
        if sample.outcome != "cancelled":
            self._count(started, sample)
        elif sample.calls:
            self._trace.append(sample)

    def _count(self, started: Started, sample: Sample) -> None:
        sample = self._votes.add(started, sample)
        self._trace.append(sample)
        if sample.outcome in UNUSABLE:
            self._unusable.add(started.place)
        if started.log and sample.outcome not in ("backend_failed", "budget"):
            judges = self._judging.names if self._judging else Judges()
            started.log.ended(self._votes.as_counted(sample), self._setup.check_name, judges)

    async def _stop_samples(self, *, out_of_time: bool) -> None:
        try:
            await self._running.cancel()
        finally:
            for started, sample in self._running.take_cancelled(out_of_time=out_of_time):
                self._retire(started, sample)
                if out_of_time and sample.outcome == "cancelled" and sample.calls:
                    self._poll.count_unfinished(started.arm)
            for arm, entries in zip(self._setup.arms, self._unfinished, strict=True):
                for entry in entries:
                    calls = tuple(call for _, call in entry.past)
                    self._trace.append(Sample(arm.name, "cancelled", None, None, calls))

    def _raise_if_never_reached(self, stop: StopReason) -> None:
        failure = self._last_failure
        if failure is None or (stop == "deadline" and isinstance(failure, RateLimited)):
            return
        samples = [event for event in self._trace if isinstance(event, Sample)]
        if not any(call.replied for sample in samples for call in sample.calls):
            error = copy.copy(failure)  # Other questions may have met the same one.
            error.args = (f"No call got a reply. The last failure: {failure}",)
            raise error

    def _report(self) -> None:
        if self._watch:
            answer, votes, confidence, _ = self._poll.verdict()
            finished = sum(len(tally.votes) for tally in self._poll.tallies)
            answer = answer and self._votes.value_of(answer)
            self._watch(Progress(answer, dict(votes), confidence, finished, len(self._running)))

    async def _conclude(self, stop: StopReason, error: str | None = None) -> Result:
        self._votes.close()
        if self._judging:
            self._judging.teach(self._poll.tallies, is_over=True)
        seconds = self._clock.elapsed
        self.result = result = conclude(
            self._deciding, self._poll, self._votes, self._trace, seconds, stop, error
        )
        if self._lesson:
            self._lesson.end(result)
        log(logging.INFO, "question", stop_reason=result.stop_reason, usage=result.usage)
        if self._setup.on_result and inspect.isawaitable(told := self._setup.on_result(result)):
            await told
        return result
