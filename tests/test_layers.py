"""Imports point one way, as docs/architecture.md says, and every outside one is declared."""

import ast
import graphlib
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import suffice

ROOT = Path(suffice.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}
PARTS = sorted({name.split(".")[1] for name in FILES if "." in name})

OUTER_RING = {"store", "datasets", "cluster", "telemetry", "bench", "server", "cli"}
MAY_REACH_OUT = {"_solver": {"store", "datasets"}, "__main__": {"cli"}}
NEVER = {
    "theory": set(PARTS) - {"errors"},
    "answers": set(PARTS) - {"errors"},
    "protocols": {"asyncio", "aiohttp", *PARTS} - {"errors", "_messages"},
    "control": {"asyncio", "time", "answers", "backends", "strategies", "_model", "_runtime"},
    "backends": {"answers", "control", "strategies", "_model", "_runtime"},
    "_account": set(PARTS) - {"_messages"},
    "strategies": {"control", "_account", "_runtime"},
}


def imports_in(module):
    """Modules of ours and outside packages, wherever in the file they are imported."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {name if name in FILES else node.module for name in names}
    return found


def imports_of(part):
    modules = [name for name in FILES if name.split(".")[1:2] == [part]]
    names = {name for module in modules for name in imports_in(module)}
    return {name.removeprefix("suffice.").partition(".")[0] for name in names} - {part}


@pytest.mark.parametrize("part", PARTS)
def test_imports_point_inwards(part):
    forbidden = NEVER.get(part, set())
    if part not in OUTER_RING:
        forbidden = forbidden | OUTER_RING - MAY_REACH_OUT.get(part, set())
    elif part != "cli":
        forbidden = forbidden | {"cli", "server"}
    assert not imports_of(part) & forbidden


@pytest.mark.parametrize(("names", "imports"), [(FILES, imports_in), (PARTS, imports_of)])
def test_there_is_no_circle(names, imports):
    graph = {name: imports(name) & set(names) for name in names}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(names)


def test_every_import_is_declared():
    def normal(name):
        return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT.parents[1] / "pyproject.toml").read_text())["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra != "dev"]
    declared = {normal(name) for names in (project["dependencies"], *extras) for name in names}
    imported = {name.partition(".")[0] for module in FILES for name in imports_in(module)}
    sources = packages_distributions()
    undeclared = {
        package
        for package in imported - sys.stdlib_module_names - {"suffice"}
        if not declared & set(map(normal, sources.get(package, [package])))
    }
    assert not undeclared
