"""Files as each format version wrote them. Never regenerate one: add the next beside it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import orjson
import pytest

from suffice import Profile, Solver
from suffice._formats import Format
from suffice._question import Question
from suffice.control import Adaptive, Fixed, profile
from suffice.errors import InputError
from suffice.recording import format, read_recording, write_recording
from suffice.store import export_recording
from suffice.strategies import STRATEGIES, Ask
from suffice.testing import FakeModel
from tests.formats import runs

FORMATS = Path(__file__).parent / "formats"


async def run(model, store):
    strategy = Ask("{question}", "plain")
    solver = Solver(model, strategies=strategy, kind=str.strip, controller=Fixed())
    return [result async for result in solver.solve_many(["a", "b", "a"], 2, store=store)]


def restored(name, folder):
    with closing(sqlite3.connect(store := folder / "run.db")) as connection:
        connection.executescript((FORMATS / name).read_text())
    return store


async def test_a_version_1_store_resumes_and_exports(tmp_path):
    store = restored("store-1.sql", tmp_path)
    model = FakeModel("new", temperature=0.5)
    results = await run(model, store)
    assert [sorted(result.votes) for result in results] == [["1", "2"], ["3", "4"], ["5", "6"]]
    assert not model.requests
    assert [question.question for question in export_recording(store)] == ["a", "b", "a"]


def test_a_version_1_profile_does_not_trust_an_arm_that_only_seems_as_accurate():
    saved = orjson.loads((FORMATS / "profile-1.json").read_bytes())
    saved["profile"] |= {"accuracy": [0.6, 0.6], "agreement": [[0.95, 0.5], [0.5, 0.95]]}
    rule = Adaptive(profile=Profile.from_json(orjson.dumps(saved)))
    assert not rule.within(16).plan.steps


async def test_a_version_1_profile_routes():
    arms = [FakeModel("7", name=name) for name in ("dear", "cheap")]
    result = await Solver(arms, profile=Profile.load(FORMATS / "profile-1.json")).solve("q")
    assert {sample.arm for sample in result.samples} == {"cheap/cot"}
    assert result.p_correct > 0.9


@pytest.mark.parametrize("reworded", [False, True])
@pytest.mark.parametrize("question", runs.RUNS)
async def test_a_version_1_store_is_not_paid_for_again(question, reworded, tmp_path, monkeypatch):
    if reworded and question.partition("(")[0] in (*STRATEGIES, "deep tree"):
        framing = Question.framing
        monkeypatch.setattr(
            Question, "framing", lambda *given: [*framing(*given), {"role": "user", "content": "!"}]
        )
    store, model = restored("store-1-strategies.sql", tmp_path), FakeModel("new")
    votes = json.loads((FORMATS / "store-1-strategies.json").read_text())[question]
    for _ in range(2):  # The second run opens the store as migrated.
        assert (await runs.run(question, model, store)).votes == votes
    assert not model.requests


def test_an_unversioned_recording_is_read_and_written_again(tmp_path):
    first, second = questions = read_recording(FORMATS / "recording-1.jsonl")
    assert (first.question, second.arms["fake/cot"].vote(1)) == ("direct", ("13", 17, 7, None))
    write_recording(path := tmp_path / "again.jsonl", questions)
    assert read_recording(path) == questions


def test_a_new_version_brings_old_files_up_to_date(monkeypatch):
    monkeypatch.setattr(format, "FORMAT", Format([lambda row: row | {"gold": "added"}]))
    monkeypatch.setattr(profile, "FORMAT", Format([lambda fields: fields | {"questions": 5}]))
    assert read_recording(FORMATS / "recording-1.jsonl")[0].gold == "added"
    assert Profile.load(FORMATS / "profile-1.json").questions == 5


@pytest.mark.parametrize("read", [read_recording, Profile.load])
def test_a_file_from_a_later_release_is_refused(read, tmp_path):
    (path := tmp_path / "later.json").write_text('{"format": 99, "profile": {}}')
    with pytest.raises(InputError, match="Upgrade suffice"):
        read(path)
