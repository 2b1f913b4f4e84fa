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


@pytest.mark.parametrize(
    "checker", [["mypy", "--config-file="], ["pyright", "--pythonpath", sys.executable]]
)
def test_mistaken_settings_are_rejected(checker, tmp_path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # Or it looks for a newer release.
    wrong = [f"    {call.format(mistake)}\n" for call in CALLS for mistake in MISTAKES]
    (tmp_path / "program.py").write_text(PROGRAM + "".join(wrong))
    command = [sys.executable, "-m", *checker, "program.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    flagged = {int(line) for line in re.findall(r"program\.py:(\d+):.*error", report)}
    first = PROGRAM.count("\n") + 1
    assert flagged == set(range(first, first + len(wrong))), report
