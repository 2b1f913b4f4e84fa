"""Files as each format version wrote them. Never regenerate one: add the next beside it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from suffice import Profile, Solver
from suffice.control import Fixed
from suffice.store import export_recording
from suffice.strategies import Ask
from suffice.testing import FakeModel

FORMATS = Path(__file__).parent / "formats"


async def run(model, store):
    strategy = Ask("{question}", "plain")
    solver = Solver(model, strategies=strategy, kind=str.strip, controller=Fixed())
    return [result async for result in solver.solve_many(["a", "b", "a"], 2, store=store)]


async def test_a_version_1_store_resumes_and_exports(tmp_path):
    with closing(sqlite3.connect(store := tmp_path / "run.db")) as connection:
        connection.executescript((FORMATS / "store-1.sql").read_text())
    model = FakeModel("new", temperature=0.5)
    results = await run(model, store)
    assert [sorted(result.votes) for result in results] == [["1", "2"], ["3", "4"], ["5", "6"]]
    assert not model.requests
    assert [question.question for question in export_recording(store)] == ["a", "b", "a"]


async def test_a_version_1_profile_routes():
    arms = [FakeModel("7", name=name) for name in ("dear", "cheap")]
    result = await Solver(arms, profile=Profile.load(FORMATS / "profile-1.json")).solve("q")
    assert {sample.arm for sample in result.samples} == {"cheap/cot"}
    assert result.p_correct > 0.9
