import asyncio
import re
from collections import Counter

import pytest

from suffice import Model, Solver
from suffice.backends import Request, replicas
from suffice.backends.replicas import Replicas
from suffice.errors import BackendUnavailable, InputError, PromptTooLong
from tests.servers import ChatServer, Hang, until


class Stub:
    def __init__(self, name):
        self.name = name
        self.fault = None
        self.calls = self.opened = 0
        self.free = asyncio.Event()
        self.free.set()

    async def open(self):
        if self.fault:
            raise self.fault
        self.opened += 1

    async def close(self):
        self.opened -= 1

    async def complete(self, request):
        self.calls += 1
        await self.free.wait()
        await asyncio.sleep(0)
        if self.fault:
            raise self.fault
        return self.name


@pytest.fixture
def stubs():
    return [Stub(name) for name in "abc"]


@pytest.fixture
def pool(stubs):
    return Replicas(stubs)


@pytest.fixture
async def skip(monkeypatch):
    """Move the loop's clock on."""
    loop = asyncio.get_running_loop()

    def skip(seconds):
        clock = loop.time
        monkeypatch.setattr(loop, "time", lambda: clock() + seconds)

    return skip


async def call(pool, question=None):
    try:
        return (await pool.complete(Request([], affinity=question))).choices[0].text
    except BackendUnavailable:
        return "failed"


async def wave(pool, size):
    return Counter(await asyncio.gather(*(call(pool) for _ in range(size))))


async def test_calls_go_to_the_least_loaded(pool, stubs):
    stubs[0].free.clear()
    slow = asyncio.create_task(call(pool))
    await asyncio.sleep(0)
    assert {await call(pool) for _ in range(6)} == {"b", "c"}
    stubs[0].free.set()
    assert await slow == "a"
    assert await wave(pool, 9) == {"a": 3, "b": 3, "c": 3}


async def test_a_question_stays_on_its_replica(pool):
    assert await asyncio.gather(*(call(pool, q) for q in [0, 1, 0, 0, 1])) == list("abaab")


async def test_old_questions_are_forgotten(pool, monkeypatch):
    monkeypatch.setattr(replicas, "_REMEMBERED_QUESTIONS", 2)
    assert [await call(pool, q) for q in [0, 1, 0, 2, 0, 1]] == list("abacaa")


async def test_a_dead_replica_rests_and_is_probed_by_one_call(pool, stubs, skip):
    stubs[0].fault = BackendUnavailable("down")
    assert [await call(pool, "q") for _ in range(3)] == ["failed", "b", "b"]
    assert "failed" not in await wave(pool, 20)
    skip(1)
    assert await call(pool, "q") == "b"
    assert (await wave(pool, 20))["failed"] == 1
    stubs[0].fault = None
    skip(1)
    assert "a" not in await wave(pool, 20)
    skip(1)
    assert (await wave(pool, 20))["a"] == 1
    assert (await wave(pool, 21))["a"] == 7


async def test_when_all_are_down_each_is_tried_in_turn(pool, stubs):
    for stub in stubs:
        stub.fault = BackendUnavailable("down")
    assert {await call(pool, "q") for _ in range(6)} == {"failed"}
    assert [stub.calls for stub in stubs] == [2, 2, 2]
    stubs[2].fault = None
    assert [await call(pool, "q") for _ in range(5)] == ["failed", "failed", "c", "c", "c"]


async def test_one_replicas_wait_does_not_hold_up_the_rest(pool, stubs, skip):
    stubs[0].fault = BackendUnavailable("loading", retry_after=60)
    with pytest.raises(BackendUnavailable) as raised:
        await pool.complete(Request([]))
    assert raised.value.retry_after is None
    skip(50)
    assert "failed" not in await wave(pool, 9)


async def test_a_hung_replica_is_left(pool, stubs, skip):
    stubs[0].free.clear()
    hung = asyncio.create_task(call(pool, "q"))
    await asyncio.sleep(0)
    skip(60)
    hung.cancel()
    await asyncio.wait([hung])
    assert await call(pool, "q") == "b"
    assert await wave(pool, 8) == {"b": 4, "c": 4}


async def test_a_bad_request_is_not_the_replicas_fault(pool, stubs):
    stubs[0].fault = PromptTooLong("long")
    with pytest.raises(PromptTooLong):
        await call(pool, "q")
    stubs[0].fault = None
    assert await call(pool, "q") == "a"


async def test_opening_is_all_or_nothing(pool, stubs):
    await pool.open()
    stubs[2].fault = InputError("no")
    with pytest.raises(InputError):
        await pool.open()
    assert [stub.opened for stub in stubs] == [1, 1, 1]
    await pool.close()
    assert [stub.opened for stub in stubs] == [0, 0, 0]


async def test_killing_a_replica_mid_run_loses_no_question():
    def echo(body):
        return "The answer is " + re.search(r"Say (\d+)", body["messages"][-1]["content"])[1]

    def stall_after_ten(body):
        return Hang() if len(doomed.requests) > 10 else echo(body)

    async def kill_with_calls_in_flight():
        await until(lambda: len(doomed.requests) > 10)
        await doomed.kill()

    async with ChatServer(stall_after_ten) as doomed, ChatServer(echo) as survivor:
        model = Model("openai:m", base_url=[doomed.url, survivor.url], concurrency=8)
        killer = asyncio.create_task(kill_with_calls_in_flight())
        async with Solver(model, kind="number") as solver:
            questions = [f"Say {number}." for number in range(40)]
            answers = [result.answer async for result in solver.solve_many(questions, budget=4)]
        await killer
    assert Counter(answers) == Counter(map(str, range(40)))


def test_no_replicas():
    with pytest.raises(InputError):
        Replicas([])
