"""Three processes spend one dollar between them. Needs redis-server on the PATH, and no key.

The Redis here is a throwaway. For a real one, give its URL to `SharedQuota`.
"""

import asyncio
import multiprocessing
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from suffice import Solver
from suffice.cluster import SharedQuota
from suffice.testing import FakeModel


async def answer_all(quota: SharedQuota) -> Counter[str]:
    model = FakeModel(
        "The answer is 7.", delay=0.05, price=(100, 400), max_tokens=50, rpm=1000, shared=quota
    )
    questions = [f"What is {n} + {7 - n}?" for n in range(100)]
    return Counter([result.stop_reason async for result in Solver(model).solve_many(questions)])


def work(quota: SharedQuota) -> None:
    stops = asyncio.run(answer_all(quota))
    print(f"{multiprocessing.current_process().name} stopped for: {dict(stops)}")


def main(url: str) -> None:
    quota = SharedQuota(url, usd=1.00)
    asyncio.run(quota.new_period())
    start = multiprocessing.get_context("spawn").Process
    workers = [start(target=work, args=[quota], name=f"Worker {name}") for name in "abc"]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    print(f"Together they spent ${asyncio.run(quota.spending()).spent:.2f} of ${quota.usd:.2f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "redis.sock")
        command = ["redis-server", "--port", "0", "--unixsocket", str(socket), "--save", ""]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as redis:
            try:
                while not socket.exists() and redis.poll() is None:
                    time.sleep(0.01)
                main(f"unix://{socket}")
            finally:
                redis.terminate()
