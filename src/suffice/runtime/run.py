"""One question: ask the controller, launch what it wants, count what comes back."""

import asyncio
import copy
import logging
import math
from collections.abc import Callable

from suffice.answers import Kind, reader_for
from suffice.budget import UNSTATED_SAMPLES, Budget
from suffice.control import Decision
from suffice.errors import BackendError, InputError, RateLimited, SufficeError
from suffice.log import log
from suffice.question import Question, is_text
from suffice.result import Progress, Result, Sample, Step, StopReason, Usage
from suffice.runtime.auction import Seat
from suffice.runtime.call import Tab
from suffice.runtime.clock import Clock
from suffice.runtime.flight import Flight
from suffice.runtime.journal import Journal, SampleLog
from suffice.runtime.lane import CostUnit, Lane
from suffice.runtime.ledger import Ledger, Purse
from suffice.runtime.outcome import conclude
from suffice.runtime.plan import Plan
from suffice.runtime.sample import NotStored, Sampler
from suffice.runtime.waves import Waves

Watcher = Callable[[Progress], object]


class Run:
    def __init__(
        self,
        plan: Plan,
        question: Question,
        budget: Budget,
        *,
        kind: Kind | None = None,
        watch: Watcher | None = None,
        seat: Seat | None = None,
        journal: Journal | None = None,
        started: float | None = None,
    ) -> None:
        self._plan, self._question = plan, question
        self._watch, self._seat, self._journal = watch, seat, journal
        started = asyncio.get_running_loop().time() if started is None else started
        self._clock = Clock(started, budget.seconds, seat.deadline if seat else math.inf)
        self._ledger = Ledger(budget, samples=UNSTATED_SAMPLES)
        self._shared = bool(seat and seat.total.limits_cost)
        """Other questions draw on the last of the paying ledgers."""
        self._paying = [self._ledger] if self._ledger.limits_cost else []
        if seat and self._shared:
            self._paying.append(seat.total)
        if self._paying and not is_text(question.messages):
            raise InputError(
                "The tokens in an image, sound or file can't be known before it is sent, so a "
                "token or dollar limit couldn't be kept. Budget this question in samples."
            )
        self._reader = reader = reader_for(kind or plan.kind, question.text)
        self._lanes = [
            Lane(position, arm, reader_for(own) if own else reader, question.size)
            for position, arm in enumerate(plan.arms)
            for own in [getattr(arm.strategy, "kind", None)]
        ]
        grouping = reader.grouping()
        for lane in self._lanes:
            if lane.reader is reader:
                lane.grouping = grouping
        self._tallies = [lane.tally for lane in self._lanes]
        self._unit: CostUnit = None
        if self._shared or len(self._lanes) > 1:
            self._unit = "usd" if plan.is_priced else "tokens"
        self._trace: list[Sample | Step] = []
        self._flight = Flight(self._lanes, plan.controller.patience)
        self._running = self._flight.running
        self._answers: dict[str, str | None] = {}
        """Each distinct answer, with the first reply that gave it."""
        self._waves = Waves()
        self._failure: BackendError | None = None
        self.result: Result | None = None
        """Set when `solve` ends, even by an error."""

    async def solve(self) -> Result:
        stop: StopReason = "deadline"
        try:
            try:
                if self._journal:
                    self._clock.pause()
                    await self._resume(self._journal)
                async with self._clock:
                    stop = await self._vote()
            finally:
                await self._stop_samples()
            self._raise_if_never_reached(stop)
        except BaseException as error:
            if isinstance(error, SufficeError):
                error.result = self._conclude("error", str(error))
            else:
                self._conclude(
                    "error" if isinstance(error, Exception) else "cancelled", repr(error)
                )
            raise
        return self._conclude(stop)

    async def _vote(self) -> StopReason:
        while True:
            for lane in self._lanes:
                lane.refresh(self._ledger, self._unit)
            decision = self._plan.controller.decide(self._tallies)
            if decision.stop:
                self._note(decision, {})
                return decision.stop
            if self._clock.is_over:
                return "deadline"
            wanted = await self._granted(decision) if decision.launch else []
            self._note(decision, await self._launch(wanted) if wanted else {})
            self._report()
            if self._running:
                await self._collect()
            elif not wanted:
                return "budget"

    async def _granted(self, decision: Decision) -> list[Lane]:
        """A lane for each sample to start. If only some may, those with the fewest go first."""
        turns = [
            (lane.started + turn, lane.position)
            for lane, count in zip(self._lanes, decision.launch, strict=False)
            for turn in range(min(count, lane.tally.room))
        ]
        turns.sort()
        wanted = [self._lanes[position] for _, position in turns]
        if wanted and self._seat:
            if not self._running:
                self._clock.pause()
            by_cost = self._shared and self._plan.answers_all
            worth = decision.worth / (wanted[0].tally.cost if by_cost else 1)
            del wanted[await self._seat.bid(len(wanted), worth) :]
        return wanted

    async def _launch(self, wanted: list[Lane]) -> dict[str, int]:
        """Start as many as can be paid for."""
        launched: dict[str, int] = {}
        for lane in wanted:
            if self._ledger.samples < 1 and not lane.unfinished:
                continue
            name = lane.arm.name
            if self._paying and name not in launched:
                self._size_wave(lane, len(wanted))
            purse = lane.fund(self._paying, shared=self._shared) if self._paying else None
            while purse is None and self._is_crowded_out(lane):
                await self._paying[-1].next_refund()
                self._size_wave(lane, len(wanted))
                purse = lane.fund(self._paying, shared=True)
            if self._paying and not purse:
                lane.broke = not self._running
                break
            self._start(lane, purse)
            launched[name] = launched.get(name, 0) + 1
        if self._seat:
            self._seat.hold_only(len(self._running))
        return launched

    def _is_crowded_out(self, lane: Lane) -> bool:
        """Only other questions' reservations stand between the lane and its sample."""
        crowded = self._shared and not self._running and self._paying[-1].purses > 0
        return crowded and lane.fits(self._ledger)

    def _size_wave(self, lane: Lane, wave: int) -> None:
        # More parts than samples, so that retries and later samples find something left.
        batch = 8 * self._seat.capacity if self._seat else 0
        shares = [(left, 2 * wave if left is self._ledger else batch) for left in self._paying]
        lane.size_wave(shares, shared=self._shared)

    def _start(self, lane: Lane, purse: Purse | None) -> None:
        entry = None
        if lane.unfinished:
            entry = lane.unfinished.pop(0)
        else:
            self._ledger.samples -= 1
            entry = self._journal.new(lane.position) if self._journal else None
        self._flight.start(lane, self._sampler(lane, purse, entry), self._plan.check)

    def _sampler(
        self, lane: Lane, purse: Purse | None, entry: SampleLog | None, *, stored_only: bool = False
    ) -> Sampler:
        calls = [call for _, call in entry.past] if entry else []
        tab = Tab(purse, entry, self._waves, self._question.text, self._clock, calls, self._on_send)
        lane.started += 1
        return Sampler(
            lane.arm, self._question, lane.reader, tab, lane.started, stored_only=stored_only
        )

    async def _resume(self, journal: Journal) -> None:
        """Count stored samples, by running their strategies over the stored replies."""
        for position, entry in await journal.load(self._plan.arms, self._reader.instruction):
            if self._ledger.samples < 1:
                break
            lane = self._lanes[position]
            sampler = self._sampler(lane, None, entry, stored_only=True)
            spent = Usage.of([sampler.without_vote("cancelled")])
            try:
                sample = await self._unified(lane, await sampler.run(self._plan.check))
            except NotStored:
                if not sampler.recalled:
                    continue  # It was made with other prompts.
                lane.unfinished.append(entry)
            else:
                self._count(lane, sampler, sample)
            self._ledger.samples -= 1
            self._ledger.spend(spent.tokens, spent.usd or 0)

    async def _collect(self) -> None:
        await self._flight.news()
        while self._flight.finished:
            task = self._flight.finished.popleft()
            sample = task.result()
            if sample.answer not in self._answers:
                sample = await self._unified(self._running[task][0], sample)
            self._retire(task, sample)
        self._flight.recount_late()
        if self._seat:
            self._seat.hold_only(len(self._running), finished=True)
        self._report()

    def _on_send(self) -> None:
        self._clock.resume()
        self._flight.on_send()

    async def _unified(self, lane: Lane, sample: Sample) -> Sample:
        """The sample, with its answer spelt as the question's equal answers are."""
        if sample.answer is None:
            return sample
        lane.grouping.add(sample.answer)
        await lane.grouping.resolve()
        return sample._replace(answer=lane.grouping.names[sample.answer])

    def _retire(self, task: asyncio.Task[Sample], sample: Sample) -> None:
        lane, sampler = self._flight.take(task)
        if sampler.tab.purse:
            sampler.tab.purse.close()
        self._failure = sampler.tab.last_failure or self._failure
        if sampler.gave_up:
            self._failure = lane.failure = sampler.gave_up.error
        elif sample.outcome != "cancelled":
            lane.failure = None
        if sample.outcome == "budget" and not sample.calls:
            lane.broke = True
        self._plan.odometer.add(sample)
        if sample.outcome != "cancelled":
            self._count(lane, sampler, sample)
        elif sample.calls:
            self._trace.append(sample)

    def _count(self, lane: Lane, sampler: Sampler, sample: Sample) -> None:
        lane.count(sample)
        self._trace.append(sample)
        if sample.answer is not None and lane.reader is self._reader:
            self._answers.setdefault(sample.answer, sample.text)
        if sampler.tab.log and sample.outcome not in ("backend_failed", "budget"):
            sampler.tab.log.ended(sample)

    async def _stop_samples(self) -> None:
        try:
            await self._flight.cancel()
        finally:
            for task, (_, sampler) in list(self._running.items()):
                failed = task.cancelled() or task.exception()
                self._retire(task, sampler.without_vote("cancelled") if failed else task.result())
            for lane in self._lanes:
                for entry in lane.unfinished:
                    calls = tuple(call for _, call in entry.past)
                    self._trace.append(Sample(lane.arm.name, "cancelled", None, None, calls))

    def _raise_if_never_reached(self, stop: StopReason) -> None:
        failure = self._failure
        if failure is None or (stop == "deadline" and isinstance(failure, RateLimited)):
            return
        samples = [event for event in self._trace if isinstance(event, Sample)]
        if not any(call.replied for sample in samples for call in sample.calls):
            error = copy.copy(failure)  # Other questions may have met the same one.
            error.args = (f"No call got a reply. The last failure: {failure}",)
            raise error

    def _note(self, decision: Decision, launched: dict[str, int]) -> None:
        self._trace.append(Step(self._clock.elapsed, decision.reason, launched, decision.stop))

    def _report(self) -> None:
        if self._watch:
            answer, votes, confidence, _ = self._plan.controller.verdict(self._tallies)
            finished = sum(len(tally.answers) for tally in self._tallies)
            self._watch(Progress(answer, dict(votes), confidence, finished, len(self._running)))

    def _conclude(self, stop: StopReason, error: str | None = None) -> Result:
        self.result = result = conclude(
            self._plan.controller.verdict(self._tallies),
            self._trace,
            self._answers,
            self._clock.elapsed,
            stop,
            error,
            self._lanes,
        )
        log(logging.INFO, "question", stop_reason=result.stop_reason, usage=result.usage)
        if self._plan.on_result:
            self._plan.on_result(result)
        return result
