"""How much of a server's rate limit a batch uses, and how many of its calls are refused.

    python -m benchmarks.rate_limits

The servers are simulated on a virtual clock. Each run lasts ten minutes from a cold start.
"""

import argparse
import asyncio
import itertools
import math
import random
from collections import deque
from contextlib import aclosing, suppress

from suffice import Model, Solver
from suffice.errors import RateLimited
from tests.clock import now, run


class Sliding:
    def __init__(self, rpm, seconds):
        self.most, self.seconds, self.admitted = rpm * seconds / 60, seconds, deque()

    def wait(self):
        while self.admitted and self.admitted[0] <= now() - self.seconds:
            self.admitted.popleft()
        if len(self.admitted) >= self.most:
            return self.admitted[0] + self.seconds - now()
        self.admitted.append(now())
        return 0


class Fixed:
    def __init__(self, rpm, seconds):
        self.most, self.seconds, self.window, self.count = rpm * seconds / 60, seconds, 0, 0

    def wait(self):
        if (window := now() // self.seconds) != self.window:
            self.window, self.count = window, 0
        self.count += 1
        return (window + 1) * self.seconds - now() if self.count > self.most else 0


class Bucket:
    def __init__(self, rpm, seconds):
        self.rate, self.size = rpm / 60, rpm * seconds / 60
        self.level, self.at = self.size, 0

    def wait(self):
        self.level, self.at = min(self.size, self.level + (now() - self.at) * self.rate), now()
        if self.level < 1:
            return (1 - self.level) / self.rate
        self.level -= 1
        return 0


class LimitedServer:
    def __init__(self, limit, hint, latency, seed):
        self.limit, self.hint, self.latency = limit, hint, latency
        self.random = random.Random(seed)
        self.admitted = self.refused = 0

    async def complete(self, request):
        await asyncio.sleep(self.random.uniform(0.01, 0.04))
        if wait := self.limit.wait():
            self.refused += 1
            await asyncio.sleep(0.02)
            raise RateLimited("429", retry_after=math.ceil(wait) if self.hint else None)
        self.admitted += 1
        await asyncio.sleep(self.latency * self.random.lognormvariate(0, 0.4))
        return f"The answer is {self.random.choice([7, 7, 7, 8])}."


async def measure(limit, rpm, *, stated, hint, latency, seconds, seed=0):
    """The share of the limit used, the share of calls refused, and questions without an answer."""
    server = LimitedServer(limit, hint, latency, seed)
    solver = Solver(Model(server, rpm=rpm if stated else None), kind="number")
    lost = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            async with aclosing(solver.solve_many(map(str, itertools.count()))) as results:
                async for result in results:
                    lost += result.answer is None
    allowed = rpm * seconds / 60
    return server.admitted / allowed, server.refused / (server.admitted + server.refused), lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    loads = [(120, 5.0), (600, 2.0), (3000, 0.5)]
    cases = {"stated": (True, True), "learnt": (False, True), "no Retry-After": (False, False)}
    print("Used / refused, in percent, at each of " + ", ".join(f"{r} rpm" for r, _ in loads))
    print("| server's limit | " + " | ".join(cases) + " |\n" + "|---" * (len(cases) + 1) + "|")
    for kind, span in [(Sliding, 60), (Fixed, 60), (Bucket, 60), (Sliding, 1), (Bucket, 1)]:
        row = [f"{kind.__name__.lower()}, {span} s"]
        for stated, hint in cases.values():
            cells = []
            for rpm, latency in loads:
                settings = {"stated": stated, "hint": hint, "latency": latency, **vars(args)}
                used, refused, lost = run(measure(kind(rpm, span), rpm, **settings))
                cells.append(f"{used:.1%} / {refused:.1%}" + (f" ({lost} lost)" if lost else ""))
            row.append(", ".join(cells).replace("%", ""))
        print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
