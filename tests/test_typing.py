"""What users' type checkers make of the public API."""

import re
import subprocess
import sys

import pytest

PROGRAM = """
from suffice import Solver, solve, solve_sync
from suffice.server import serve


async def main() -> None:
    await solve("q", kind="number", effort=2, hurry=True, strategies=["cot"])
    solve_sync("q", 8, model="local:", kind=str.strip)
    async with serve("local:", port=0, kind="choice", effort=0.5) as url:
        url.upper()
"""
CALLS = ['await solve("q", {})', 'solve_sync("q", {})', "serve({})", "Solver({})"]
MISTAKES = ['knd="number"', 'kind="numbr"', 'effort="high"']
CHECKERS = [["mypy", "--config-file="], ["pyright", "--pythonpath", sys.executable]]


@pytest.fixture
def flagged(tmp_path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # Or it looks for a newer release.

    def check(checker, program):
        (tmp_path / "program.py").write_text(program)
        command = [sys.executable, "-m", *checker, "program.py"]
        report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        return {int(line) for line in re.findall(r"program\.py:(\d+):.*error", report)}, report

    return check


@pytest.mark.parametrize("checker", CHECKERS)
def test_mistaken_settings_are_rejected(checker, flagged):
    wrong = [f"    {call.format(mistake)}\n" for call in CALLS for mistake in MISTAKES]
    lines, report = flagged(checker, PROGRAM + "".join(wrong))
    first = PROGRAM.count("\n") + 1
    assert lines == set(range(first, first + len(wrong))), report


TYPED = """
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Literal, assert_type

from pydantic import BaseModel

from suffice import Result, Solver, Structured, extract_answer, solve, solve_sync

Topic = Literal["billing", "bug"]


class Team(Enum):
    SALES = "sales"
    LEGAL = "legal"


class Invoice(BaseModel):
    total: Decimal


async def main() -> None:
    assert_type((await solve("q", kind=Literal["a", "b"])).value, Literal["a", "b"] | None)
    assert_type(await solve("q", kind=set[Topic], effort=2), Result[set[Topic]])
    assert_type(solve_sync("q", kind=Team), Result[Team])
    assert_type(solve_sync("q", kind=bool), Result[bool])
    assert_type(solve_sync("q", kind=Structured(Invoice, ["total"])), Result[Invoice])
    assert_type(Solver(kind=Topic).solve_sync("q"), Result[Topic])
    async with Solver(kind=Invoice) as solver:
        assert_type(await solver.solve("q"), Result[Invoice])
        assert_type(await solver.solve("q", kind=date), Result[date])
        assert_type(solver.solve_sync("q", kind=Topic), Result[Topic])
        async for result in solver.solve_many(["q"]):
            assert_type(result.value, Invoice | None)
    plain: Result = await Solver(kind="number").solve("q", kind="text")
    extract_answer(plain.text or "", Topic)
    extract_answer(plain.text or "", "number")
"""


@pytest.mark.parametrize("checker", CHECKERS)
def test_a_result_has_its_kinds_type(checker, flagged):
    lines, report = flagged(checker, TYPED + "    wrong: int = solve_sync('q', kind=date).value\n")
    assert lines == {TYPED.count("\n") + 1}, report
