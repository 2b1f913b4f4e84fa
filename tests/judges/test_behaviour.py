import asyncio
import runpy
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from suffice import Budget, solve
from suffice.backends import Choice
from suffice.control import FirstToPass
from suffice.errors import InputError
from suffice.testing import FakeModel
from tests.runtime.helpers import says

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/text_to_sql.py"))


async def total_of(reply):
    await asyncio.sleep(0)
    terms = reply.split("+")
    return sum(map(int, terms)) if all(map(str.isdigit, terms)) else None


@pytest.mark.parametrize("kind", [total_of, partial(total_of), lambda reply: total_of(reply)])
async def test_programs_vote_by_what_they_do(kind):
    model = FakeModel(["1+1", "oops", "<think>9</think>0+0", "0", "0+0+0"])
    result = await solve("Make nothing.", 5, model=model, kind=kind)
    assert (result.answer, result.votes) == ("0", {"0": 2, "2": 1})
    assert result.text.endswith("0+0")


async def test_a_strategy_that_compares_replies_works_with_an_async_kind():
    model = FakeModel(["1+2", "2+1", "3"])
    result = await solve("Make 3.", model=model, kind=total_of, strategies="debate")
    assert result.votes == {"3": 2}


async def test_equal_sets_are_one_vote():
    async def members(reply):
        return set(map(int, reply.split()))

    result = await solve("Which?", model=FakeModel(["0 8 16", "16 8 0"]), kind=members)
    assert list(result.votes.values()) == [2]


async def test_a_result_that_prints_as_its_address_is_refused():
    async def rows(reply):
        return [object()]

    with pytest.raises(InputError, match="doesn't show its value"):
        await solve("Which?", model=FakeModel("a"), kind=rows)


async def test_the_deadline_stops_a_program_that_hangs():
    async def hang(reply):
        await asyncio.Event().wait()

    result = await solve("Loop.", Budget(seconds=0.05), model=FakeModel("a"), kind=hang)
    assert (result.answer, result.stop_reason) == (None, "deadline")


async def test_the_first_to_pass_ends_the_question():
    model = FakeModel([says(3), Choice("Let me", "length"), says(7), says(13)])
    result = await solve(
        "A factor of 91?", model=model, check=lambda a, _: a != "3", controller=FirstToPass()
    )
    assert (result.answer, result.stop_reason, len(model.requests)) == ("7", "settled", 3)


async def test_models_take_turns_until_the_budget_is_spent():
    models = [FakeModel(says(1), name="a"), FakeModel(says(2), name="b")]
    result = await solve("?", 5, model=models, check=lambda *_: False, controller=FirstToPass(2))
    assert (result.answer, result.stop_reason) == (None, "rejected")
    assert [len(model.requests) for model in models] == [3, 2]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders RETURNING id",
        "SELECT 1; DROP TABLE orders",
        "ATTACH '{other}' AS other",
        "VACUUM INTO '{other}'",
        "PRAGMA table_info(orders)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n",
        "SELECT zeroblob(1e9)",
        "SELECT id FROM orders WHERE 0",
        "I can't help with that.",
    ],
)
async def test_the_sql_example_only_reads(query, tmp_path):
    EXAMPLE["make_database"](path := tmp_path / "shop.db")
    assert await EXAMPLE["rows_in"](path)(query.format(other=tmp_path / "other.db")) is None
    assert list(tmp_path.iterdir()) == [path]
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM orders").fetchone() == (4,)
