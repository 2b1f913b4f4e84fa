"""Where a command keeps the calls that it pays for, and what it says of those already there."""

import argparse
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from suffice._solver import Solver
from suffice.cli.display import cost, say
from suffice.datasets import Row, check_not_input
from suffice.errors import InputError
from suffice.store import Store


def chosen_store(
    args: argparse.Namespace, out: str | Path, default: Path | None = None
) -> Path | None:
    """The store for a command that writes the file `out`."""
    if args.no_store:
        return None
    store = Path(args.store or default or f"{out}.suffice.db")
    check_not_input(out, store, "the store")
    return store


def store_without_output(
    args: argparse.Namespace, solver: Solver, rows: Iterable[Row]
) -> Path | None:
    """Each input and set of arms has its own, so that other runs share no lock and no total."""
    if args.no_store or args.store:
        return None if args.no_store else Path(args.store)
    source = Path(args.source).resolve()
    arms = [(arm.name, [model.identity for model in arm.models]) for arm in solver.arms]
    digest = blake2b(ascii((arms, args.kind, args.system)).encode(), digest_size=8)
    if source.is_file():
        digest.update(bytes(source))
    else:  # A pipe's name says nothing of what comes through it.
        for row in rows:
            digest.update(ascii(row.question).encode())
    return private_folder() / f"{digest.hexdigest()}.db"


async def announce(store: Path | None, total_option: str | None) -> None:
    """Name the store, and what it holds. `total_option` is the limit that this counts against."""
    if store is None:
        return
    async with Store(store) as opened:
        spent = opened.spent
    if not spent.calls:
        say(f"Every call is kept in {store}, so the same command resumes.")
        return
    say(f"Resuming from {store}, which holds {cost(spent)}.")
    counted = f", and all its spending counts against {total_option}" if total_option else ""
    say(f"Its samples are reused{counted}. To start afresh, delete it or name another --store.")


def private_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    user = os.getuid() if hasattr(os, "getuid") else "user"
    for folder in (Path(state, "suffice"), Path(tempfile.gettempdir(), f"suffice-{user}")):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o700)  # This also fails if the folder is another user's.
            return folder
    raise InputError(f"No store can be kept in {state}. Give --store, --out or --no-store.")
