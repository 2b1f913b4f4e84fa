"""`Solver.solve_sync`, as a web framework's threads and processes use it."""

import asyncio
import gc
import subprocess
import sys
import threading
from contextvars import ContextVar

import pytest

from suffice import Model, Solver
from suffice.errors import InputError
from suffice.testing import FakeModel
from tests.runtime.helpers import until
from tests.servers import ChatServer


async def test_threads_share_connections_until_it_is_closed():
    async with ChatServer() as server:
        solver = Solver(Model("openai:m", base_url=server.url, concurrency=2), kind=int)
        calls = [asyncio.to_thread(solver.solve_sync, f"Question {n}?") for n in range(12)]
        assert [result.value for result in await asyncio.gather(*calls)] == [7] * 12
        assert len(set(server.peers)) <= 2
        assert solver.usage.calls == len(server.requests)
        await asyncio.to_thread(solver.close)
        await until(lambda: not server.connections)
        assert (await asyncio.to_thread(solver.solve_sync, "Again?", kind=float)).value == 7.0
        await asyncio.to_thread(solver.close)


def test_its_thread_ends_with_the_solver():
    before = set(threading.enumerate())
    solver = Solver(FakeModel("Answer: 7"))
    solver.solve_sync("What?")
    (thread,) = set(threading.enumerate()) - before
    del solver
    gc.collect()
    thread.join(10)
    assert not thread.is_alive()


def test_errors_and_context_cross_the_threads():
    user, seen = ContextVar("user"), []
    solver = Solver(FakeModel("Answer: 7"), on_result=lambda _: seen.append(user.get()))
    for name in "ab":
        user.set(name)
        solver.solve_sync("What?")
    assert seen == ["a", "b"]
    with pytest.raises(InputError, match="empty"):
        solver.solve_sync("")


def test_a_check_cannot_block_on_its_own_solver():
    solver = Solver(FakeModel("Answer: 7"), check=lambda *_: solver.solve_sync("What?"))
    with pytest.raises(InputError, match="wait for itself"):
        solver.solve_sync("What?")


FORKS = """
import os, sys
from suffice import Model, Solver

solver = Solver(Model("openai:m", base_url=sys.argv[1]))
print(solver.solve_sync("First?").value, flush=True)
if child := os.fork():
    os.waitpid(child, 0)
print(solver.solve_sync("Next?").value, flush=True)
"""


async def test_it_survives_a_fork_and_exits_quietly():
    async with ChatServer() as server:
        command = [sys.executable, "-W", "ignore:This process", "-c", FORKS, server.url]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == ([b"7"] * 3, b"")
