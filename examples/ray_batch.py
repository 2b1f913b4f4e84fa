"""Spread a batch over two Ray workers, and kill one half way. Needs no key and no network.

The cluster here is a throwaway on loopback. For a real one, drop `private_cluster` and write
`Model("vllm:NAME", workers=RayWorkers("auto", gpus=1))`.
"""

import asyncio
import os
import random
import re
import signal
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from suffice import Model, Solver
from suffice.backends import Request
from suffice.cluster import RayWorkers


class Adder:
    """A toy backend, which signs its replies with its process id."""

    async def complete(self, request: Request) -> str:
        a, b = map(int, re.findall(r"(\d+) \+ (\d+)", request.messages[-1]["content"])[0])
        await asyncio.sleep(random.uniform(0.02, 0.06))
        slip = random.randint(1, 9) if random.random() < 0.1 else 0
        return f"{os.getpid()} here. The answer is {a + b + slip}."


async def main() -> None:
    model = Model(Adder(), workers=RayWorkers(workers=2), concurrency=16)
    questions = [f"What is {number} + 17?" for number in range(120)]
    served: Counter[int] = Counter()
    done = answered = 0
    async for result in Solver(model, kind="number").solve_many(questions, budget=8):
        done += 1
        answered += result.answer is not None
        served.update(int(s.text.split()[0]) for s in result.samples if s.answer and s.text)
        if done == len(questions) // 2:
            os.kill(victim := min(served), signal.SIGKILL)
            print(f"Killed worker {victim}. Votes by process so far: {dict(served)}")
    print(f"Answered {answered} of {len(questions)}. Votes by process: {dict(served)}")


@contextmanager
def private_cluster() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        # Ray asks cloud metadata services unless this file is in HOME, and finds its own address
        # by way of a public DNS server unless clusters of many machines are switched off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(HOME=folder, RAY_TMPDIR=folder, RAY_USAGE_STATS_ENABLED="0")
        os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_REPORT_URL="none")
        import ray

        size = {"num_cpus": 2, "resources": {"TPU": 0}, "object_store_memory": 80 * 2**20}
        ray.init("local", include_dashboard=False, logging_level="error", **size)
        try:
            yield
        finally:
            ray.shutdown()


if __name__ == "__main__":
    with private_cluster():
        asyncio.run(main())
