import asyncio
import itertools
import sqlite3
from contextlib import closing

import pytest

from suffice import Budget, Model, Solver
from suffice.control import Fixed
from suffice.datasets import Row
from suffice.errors import BackendUnavailable, BadKey, StoreError
from suffice.recording import write_recording
from suffice.store import database, export_recording
from suffice.strategies import Ask
from suffice.testing import FakeModel
from tests.runtime.helpers import says, scattered, served, until
from tests.servers import ChatServer


@pytest.fixture
def store(tmp_path):
    return tmp_path / "run.db"


async def batch(model, store, questions=("a", "b"), budget=3, total=None, **settings):
    solver = Solver(model, **{"controller": Fixed(), **settings})
    return [r async for r in solver.solve_many(questions, budget, total=total, store=store)]


async def test_a_rerun_pays_nothing_and_a_larger_budget_builds_on_it(store):
    model = FakeModel(scattered(), price=(1, 2))
    first = await batch(model, store)
    again = await batch(model, store)
    assert len(model.requests) == 6
    assert [(r.votes, r.usage.usd) for r in again] == [(r.votes, r.usage.usd) for r in first]

    larger = await batch(model, store, budget=5)
    assert len(model.requests) == 10
    for before, after in zip(first, larger, strict=True):
        assert set(before.votes) < set(after.votes)
        assert list(after.votes.values()) == [1] * 5
    assert [r.usage.samples for r in await batch(model, store, budget=2)] == [2, 2]


async def test_a_repeated_question_has_samples_of_its_own(store):
    model = FakeModel(scattered())
    for _ in range(2):
        one, other = await batch(model, store, ["a", "a"])
        assert not set(one.votes) & set(other.votes)
    assert len(model.requests) == 6


@pytest.mark.parametrize(
    ("model", "run"),
    [
        ({"name": "other"}, {}),
        ({"temperature": 0.3}, {}),
        ({"max_tokens": 99}, {}),
        ({}, {"questions": ["a?", "b?"]}),
        ({}, {"system": "Be brief."}),
        ({}, {"kind": "choice"}),
        ({}, {"strategies": Ask("{question}!", "cot")}),
    ],
)
async def test_a_change_never_reuses_the_wrong_samples(store, model, run):
    await batch(FakeModel(says(1)), store)
    changed = FakeModel(says("B"), **model)
    assert [r.votes for r in await batch(changed, store, **run)] == [{"B": 3}] * 2
    assert [r.votes for r in await batch(FakeModel(says(9)), store)] == [{"1": 3}] * 2


async def test_an_edited_function_of_the_same_name_is_not_mistaken_for_the_old(store):
    def strategy_saying(word):
        async def mine(chat, question):
            return await chat(f"{word} {question}")

        return mine

    await batch(FakeModel(says(1)), store, strategies=strategy_saying("old"))
    results = await batch(FakeModel(says(2)), store, strategies=strategy_saying("new"))
    assert [(r.votes, r.usage.calls) for r in results] == [({"2": 3}, 3)] * 2
    assert [q.arms["fake/mine"].answers for q in export_recording(store)] == [["2"] * 3] * 2
    results = await batch(again := FakeModel(says(3)), store, strategies=strategy_saying("old"))
    assert (results[0].votes, again.requests) == ({"1": 3}, [])
    assert [q.arms["fake/mine"].answers for q in export_recording(store)] == [["1"] * 3] * 2
    results = await batch(again, store, strategies=strategy_saying("new"))
    assert (results[0].votes, again.requests) == ({"2": 3}, [])
    assert [q.arms["fake/mine"].answers for q in export_recording(store)] == [["2"] * 3] * 2


async def test_a_debate_resumes_in_the_middle_of_a_round(store):
    numbers = itertools.count()

    async def script(_):
        if (number := next(numbers)) == 4:
            await asyncio.Event().wait()
        return says(number)

    model = FakeModel(script, max_tokens=50)
    work = asyncio.create_task(batch(model, store, ["a"], 1, strategies="debate"))
    await until(lambda: len(model.requests) == 6 and model.account.limiter.in_flight == 1)
    work.cancel()
    await asyncio.wait([work])

    (result,) = await batch(model, store, ["a"], 1, strategies="debate")
    assert len(model.requests) == 7
    assert model.requests[6].messages == model.requests[4].messages
    assert (result.usage.samples, result.usage.calls, result.usage.estimated) == (1, 7, True)


async def test_a_solvers_usage_leaves_out_the_stored_part_of_a_resumed_sample(store):
    with pytest.raises(BadKey):
        await batch(FakeModel(["Addition.", BadKey("no")]), store, ["a"], 1, strategies="step_back")
    solver = Solver(FakeModel(says(7)), strategies="step_back")
    (result,) = [result async for result in solver.solve_many(["a"], 1, store=store)]
    assert (result.usage.completion_tokens, result.usage.calls) == (5, 3)
    assert (solver.usage.completion_tokens, solver.usage.calls) == (4, 1)


async def test_a_debate_that_lost_an_agent_is_not_paid_for_again(store):
    lines = itertools.chain([BackendUnavailable("500")], map(says, itertools.count()))
    model = FakeModel(lambda _: next(lines), retry_seconds=0)
    for _ in range(2):
        await batch(model, store, ["a"], 1, strategies="debate")
    assert len(model.requests) == 5


@pytest.mark.parametrize("total", [Budget(samples=30), Budget(tokens=900), Budget(usd=1e-3)])
async def test_a_total_counts_what_was_spent_before(store, total):
    model, spent = FakeModel(scattered(), price=(1, 2), max_tokens=8), []
    for questions in ["abcde", "abcde", "vwxyz"]:
        solver = Solver(model, controller=Fixed())
        async for _ in solver.solve_many(list(questions), 40, total=total, store=store):
            pass
        spent.append(solver.usage)
    usage = sum(spent[1:], spent[0])
    for limit in ("samples", "tokens", "usd"):
        assert getattr(usage, limit) <= (getattr(total, limit) or float("inf"))
    assert spent[0].samples > 20
    assert spent[1].samples + spent[2].samples <= 1


async def test_a_second_run_on_one_store_is_refused(store):
    model = FakeModel(says(7), delay=3600)
    first = asyncio.create_task(batch(model, store))
    await until(lambda: model.requests)
    with pytest.raises(StoreError, match="another run"):
        await batch(FakeModel(says(7)), store)
    first.cancel()
    await asyncio.wait([first])


async def test_a_full_disk_stops_the_spending_and_the_run_resumes(store, monkeypatch):
    def cramped(path):
        connection = connect(path)
        connection.execute("PRAGMA max_page_count = 40")
        return connection

    connect, numbers = database.connect, itertools.count()
    model = FakeModel(lambda _: "word " * 400 + says(next(numbers)), concurrency=2)
    questions = [str(n) for n in range(100)]
    with monkeypatch.context() as patch:
        patch.setattr(database, "connect", cramped)
        with pytest.raises(StoreError, match="full"):
            await batch(model, store, questions)
    assert 10 < len(model.requests) < 100
    assert all(r.usage.samples == 3 for r in await batch(model, store, questions))
    assert len(model.requests) <= 300 + 4


async def test_other_files_are_refused_and_left_alone(store, tmp_path):
    store.write_text("my notes, " * 50)
    with pytest.raises(StoreError, match="other kind"):
        await batch(FakeModel("7"), store)
    assert store.read_text() == "my notes, " * 50

    with closing(sqlite3.connect(foreign := tmp_path / "app.db")) as connection:
        connection.execute("CREATE TABLE mine (x)")
    with pytest.raises(StoreError, match="another program"):
        await batch(FakeModel("7"), foreign)
    with pytest.raises(StoreError, match="folder"):
        await batch(FakeModel("7"), tmp_path / "missing" / "run.db")


async def test_a_store_has_a_version_and_no_key(store):
    async with ChatServer() as server:
        await batch(served(server, api_key="hunter2-key"), store)
    assert b"hunter2" not in store.read_bytes()
    with closing(sqlite3.connect(store)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (2,)
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="Upgrade"):
        await batch(FakeModel("7"), store)


async def test_a_store_exports_to_a_recording_that_replays_as_a_model(store, tmp_path):
    rows = [Row("first", "half?", "1/2", "number", {}), Row(7, "none?", None, None, {})]
    model = FakeModel(lambda request: says(0.5) if request.affinity == "half?" else "")
    await batch(model, store, rows)
    half, none = recording = list(export_recording(store))
    assert (half.id, half.question, half.kind, none.id) == ("first", "half?", "number", 7)
    assert half.arms["fake/cot"].answers == [half.gold] * 3
    assert half.arms["fake/cot"].completion_tokens == [4] * 3
    assert none.arms["fake/cot"].answers == [None] * 3

    write_recording(path := tmp_path / "r.jsonl", recording)
    replayed = await batch(Model(f"replay:{path}"), None, ["half?", "first", "none?", "new?"])
    assert [result.answer for result in replayed] == [half.gold, half.gold, None, None]
    assert replayed[0].usage.completion_tokens == 12
    assert "doesn't hold" in replayed[3].error


async def test_a_larger_budget_asks_again_what_a_small_one_cut_off(store):
    model = FakeModel("think " * 3000 + says(7))
    (result,) = await batch(model, store, ["a"], Budget(samples=1, tokens=2500))
    assert (result.answer, result.stop_reason) == (None, "budget")
    (result,) = await batch(model, store, ["a"], Budget(samples=1, tokens=50_000))
    assert (result.answer, result.usage.samples, result.usage.calls) == ("7", 1, 2)


async def test_runs_with_a_bad_key_take_nothing_from_the_total(store):
    with pytest.raises(BadKey):
        await batch(FakeModel([BadKey("no")]), store, ["a"], total=3)
    assert [r.votes for r in await batch(FakeModel(says(7)), store, ["a"], total=3)] == [{"7": 3}]
