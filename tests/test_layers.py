"""Imports point one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import pytest

import suffice

ROOT = Path(suffice.__file__).parent
PARTS = sorted(path.stem for path in [*ROOT.glob("*.py"), *ROOT.glob("[!_]*/")])

OUTER_RING = {"store", "datasets", "cluster", "telemetry", "bench", "server", "cli"}
DOORS = {"solver": {"store", "datasets"}, "__main__": {"cli"}}
NEVER = {
    "theory": set(PARTS) - {"errors"},
    "answers": set(PARTS) - {"errors"},
    "control": {"asyncio", "time", "answers", "backends", "strategies", "model", "runtime"},
    "backends": {"answers", "control", "strategies", "model", "runtime"},
    "limits": set(PARTS) - {"backends"},
    "model": {"arm", "control", "strategies", "runtime"},
    "strategies": {"arm", "control", "limits", "runtime"},
}
FRONT = {"solver", "blocking"}
MAY_USE_THE_FRONT = {"__init__", "blocking", "server", "cli"}


def imports_of(part):
    """Other parts and outside packages, wherever in a file they are imported."""
    names = []
    for file in [*ROOT.glob(f"{part}.py"), *ROOT.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.removeprefix("suffice.").partition(".")[0] for name in names} - {part}


@pytest.mark.parametrize("part", PARTS)
def test_imports_point_inwards(part):
    forbidden = NEVER.get(part, set()) | (set() if part in MAY_USE_THE_FRONT else FRONT)
    if part not in OUTER_RING:
        forbidden |= OUTER_RING - DOORS.get(part, set())
    elif part != "cli":
        forbidden |= {"cli", "server"}
    assert not imports_of(part) & forbidden
