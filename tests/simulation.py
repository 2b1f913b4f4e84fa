"""Seeded worlds on the virtual clock: every strategy, against a backend that fails in every way.

The backend keeps its own books, and `simulate` raises `Violation` where the runtime's disagree.
"""

import asyncio
import itertools
import random
from bisect import bisect_right
from collections import Counter, defaultdict
from contextlib import aclosing
from unittest.mock import patch

from suffice import Arm, Budget, Model, Solver
from suffice._runtime.ledger import Reservation
from suffice.backends import Choice, Reply, Tokens
from suffice.control import Fixed
from suffice.errors import BackendUnavailable, HopelessBatch, RateLimited
from suffice.strategies import STRATEGIES
from tests.clock import now, run

PRICE = 1, 4
POISON = "666"
"""The answer in every reply that must not vote."""
SINGLE_CALL = {"direct", "cot", "least_to_most", "analogical"}


class Violation(AssertionError):
    pass


def require(condition, what):
    if not condition:
        raise Violation(what)


class Backend:
    def __init__(self, draw):
        self.draw = draw
        self.faults = draw.choice([0, 0.05, 0.3])
        self.outage = draw.choice([None, None, None, draw.uniform(0, 100)])
        self.honours_n = draw.random() < 0.5
        self.billed = defaultdict(lambda: [0, 0])
        self.delivered = Counter()
        """Whole replies with an answer, by question."""
        self.arrivals = []
        self.active = self.most_active = 0
        self.serial = itertools.count()

    async def complete(self, request):
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            return await self._serve(request)
        finally:
            self.active -= 1

    async def _serve(self, request):
        draw = self.draw
        self.arrivals.append(arrival := [now(), 0])
        fault = draw.choice(["429", "5xx", "hang", "broken", "cut", "refused", "null"])
        fault = fault if draw.random() < self.faults else None
        if fault == "5xx" or (self.outage and self.outage < now() < self.outage + 70):
            raise BackendUnavailable("503")
        if fault == "429":
            raise RateLimited("429", retry_after=draw.choice([None, 0.5, 3]))

        size = sum(len(message["content"].encode()) for message in request.messages)
        prompt = size // draw.choice([1, 4])
        count = request.n if self.honours_n else 1
        written = [self._write(request.max_tokens, fault) for _ in range(count)]
        completion = sum(length for _, length in written)
        arrival[1] = prompt + completion
        self.billed[request.affinity][0] += prompt
        self.billed[request.affinity][1] += completion

        await asyncio.sleep(1e6 if fault == "hang" else draw.lognormvariate(0, 0.8))
        if fault == "broken":
            raise BackendUnavailable("the stream broke", maybe_billed=True)
        choices = [choice for choice, _ in written]
        self.delivered[request.affinity] += sum(
            c.finish == "stop" and c.text != "" for c in choices
        )
        return Reply(choices, Tokens(prompt, completion))

    def _write(self, cap, fault):
        length = int(self.draw.lognormvariate(3.5, 0.8)) + 1
        if fault == "cut" or (cap and length > cap):
            return Choice(f"The answer is {POISON}.", "length"), min(length, cap or length)
        if fault == "refused":
            return Choice(f"The answer is {POISON}.", "refused"), length
        if fault == "null":
            return Choice(""), length
        answer = self.draw.choice([7, 7, 7, 7, 8, 9])
        text = f"{'so ' * length}#{next(self.serial)}\nBest attempt: 1\nThe answer is {answer}."
        return Choice(text), length


class World:
    def __init__(self, seed, questions):
        self.draw = draw = random.Random(seed)
        random.seed(seed)  # The runtime's jitter.
        self.questions = [f"Question {n}: {'é' * draw.randrange(80)}" for n in range(questions)]
        self.backend = Backend(draw)
        self.limits = {
            "rpm": draw.choice([None, 200, 2000]),
            "tpm": draw.choice([None, None, 200_000]),
            "concurrency": draw.choice([4, 64]),
        }
        self.model = Model(
            self.backend,
            price=PRICE,
            max_tokens=draw.choice([None, 100, 400]),
            n=draw.choice([1, 1, 4]),
            timeout=60,
            **self.limits,
        )
        self.strategies = draw.sample(
            [*STRATEGIES, "tree_of_thoughts(depth=2)"], draw.choice([1, 2])
        )
        settings = draw.choice([{}, {}, {"hurry": True}, {"controller": Fixed()}])
        self.results = {}
        self.solver = Solver(
            [Arm(self.model, strategy) for strategy in self.strategies],
            kind="number",
            on_result=self._keep,
            **settings,
        )

    def _keep(self, result):
        self.results[asyncio.current_task()] = result

    def budget(self, scale=1):
        draw = self.draw
        return Budget(
            samples=draw.randint(1, 8) * scale,
            tokens=draw.choice([None, draw.randint(300, 40_000) * scale]),
            usd=draw.choice([None, None, draw.uniform(0.001, 0.05) * scale]),
            seconds=draw.choice([None, None, draw.uniform(0.5, 60) * scale]),
        )

    async def ask_separately(self):
        async def ask(question):
            await asyncio.sleep(self.draw.uniform(0, 60))
            budget = self.budget()
            task = asyncio.create_task(self.solver.solve(question, budget))
            if self.draw.random() < 0.15:
                await asyncio.sleep(self.draw.expovariate(0.3))
                task.cancel()
            await asyncio.wait([task])
            if not task.cancelled() and not isinstance(task.exception(), BackendUnavailable):
                task.result()
            self.check_question(question, budget, self.results[task])

        await asyncio.gather(*map(ask, self.questions))
        return len(self.questions)

    async def ask_as_a_batch(self):
        budget, total = self.budget(), self.budget(len(self.questions) // 2)
        stop_after = self.draw.choice([None, None, None, len(self.questions) // 2])
        done = 0
        try:
            async with aclosing(self.solver.solve_many(self.questions, budget, total=total)) as run:
                async for result in run:
                    require(
                        result.stop_reason != "error" or "No call" in result.error, result.error
                    )
                    self.check_question(self.questions[done], budget, result)
                    done += 1
                    if done == stop_after:
                        break
            require(done in (stop_after, len(self.questions)), "a question was lost")
        except BackendUnavailable:
            require(self.backend.outage or self.backend.faults, "a sound backend was given up")
        except HopelessBatch:
            voteless = sum(not result.votes for result in self.results.values())
            require(voteless >= 32, "a batch that had votes was given up")
        prompt, completion = map(sum, zip([0, 0], *self.backend.billed.values(), strict=True))
        self.check_spending(total, self.solver.usage, prompt, completion)
        require(now() <= (total.seconds or now()) + 1e-6, "the batch outlasted its deadline")
        return done

    def check_question(self, question, budget, result):
        self.check_spending(budget, result.usage, *self.backend.billed[question])
        require(result.usage.seconds <= (budget.seconds or 1e5) + 1e-6, "past the deadline")
        require(POISON not in result.votes, "a failed reply voted")
        voted = sum(sample.outcome == "voted" for sample in result.samples)
        require(sum(result.votes.values()) == voted, "the votes aren't the samples'")
        require((result.answer is None) == (voted == 0), "the answer isn't the votes'")
        delivered = self.backend.delivered[question]
        require(voted <= delivered, "a vote came from nowhere")
        # A reply that lands in the very turn of a cancellation is not yet a vote.
        if set(self.strategies) <= SINGLE_CALL and result.stop_reason != "cancelled":
            in_the_air = sum(s.outcome == "cancelled" for s in result.samples) * (self.model.n > 1)
            require(voted + in_the_air >= delivered, "a good vote was lost")

    def check_spending(self, budget, usage, prompt, completion):
        usd = (prompt * PRICE[0] + completion * PRICE[1]) / 1e6
        require(usage.samples <= budget.samples, "too many samples")
        require(max(usage.tokens, prompt + completion) <= (budget.tokens or 1e99), "over tokens")
        require(max(usage.usd, usd) <= (budget.usd or 1e99), "over dollars")
        # Without any cap, nothing bounds a call that was lost, so its booking is only a guess.
        if self.model.max_tokens or budget.tokens or budget.usd or not usage.estimated:
            require(usage.tokens >= prompt + completion, "usage is below the bill")
            require(usage.usd >= usd - 1e-12, "dollars are below the bill")

    def check_limits(self):
        times = [at for at, _ in self.backend.arrivals]
        tokens = [0, *itertools.accumulate(used for _, used in self.backend.arrivals)]
        for first, at in enumerate(times):
            end = bisect_right(times, at + 60)
            require(end - first <= (self.limits["rpm"] or 1e99), "over rpm")
            require(tokens[end] - tokens[first] <= (self.limits["tpm"] or 1e99), "over tpm")
        require(self.backend.most_active <= self.limits["concurrency"], "over concurrency")


def simulate(seed, questions=50):
    """Run one world, and count its questions, calls and stop reasons."""
    reservations = Counter()

    class CountedReservation(Reservation):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            reservations["open"] += 1

        def close(self):
            super().close()
            reservations["open"] -= 1

    async def main():
        world = World(seed, questions)
        ask = world.ask_as_a_batch if world.draw.random() < 0.4 else world.ask_separately
        asked = await ask()
        limiter = world.model.account.limiter
        require(asyncio.all_tasks() == {asyncio.current_task()}, "a task leaked")
        require(
            not (limiter.in_flight or limiter._waiters or world.backend.active), "a slot leaked"
        )
        require(reservations["open"] == 0, "a reservation leaked")
        world.check_limits()
        stops = Counter(result.stop_reason for result in world.results.values())
        return stops + Counter(questions=asked, calls=len(world.backend.arrivals))

    with patch("suffice._runtime.meter.Reservation", CountedReservation):
        return run(main())
