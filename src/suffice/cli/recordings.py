"""Where `bench`, `predict` and `calibrate` get their recordings: from files, or by a live run."""

import argparse
import os
import sys
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from random import Random
from zlib import crc32

from suffice._budget import Budget, check_positive
from suffice._model import Model
from suffice._runtime.survey import Estimate
from suffice.bench import sources
from suffice.cli import options
from suffice.cli.display import dollars, say, with_sample_progress
from suffice.cli.signals import interruptible
from suffice.cli.stores import announce, chosen_store
from suffice.datasets import Row
from suffice.errors import InputError
from suffice.recording import read_recording, write_recording

_HEADROOM = 4
"""With no --budget, a live run may spend this many times its estimate."""
_SMALLEST_ALLOWANCE = 100_000
"""Tokens. Replies are capped to fit the budget, so a tinier one would cut them short."""


def add_source_options(
    parser: argparse.ArgumentParser, *, samples: int, limit: int | None
) -> "argparse._ArgumentGroup":
    parser.add_argument(
        "source",
        metavar="SOURCE",
        nargs="+",
        help="recordings (files or folders), from which --model and --strategy pick arms; "
        "or one data set with gold answers, to run live",
    )
    parser.add_argument(
        "--out", type=Path, default="bench-results", metavar="DIR", help="default: %(default)s"
    )
    live = parser.add_argument_group("a live run")
    add = live.add_argument
    add(
        "--samples",
        type=int,
        default=samples,
        metavar="N",
        help="of each arm (default: %(default)s)",
    )
    add(
        "--limit",
        type=int,
        default=limit,
        metavar="N",
        help=f"questions, picked at random (default: {limit or 'all'})",
    )
    add(
        "--budget",
        type=options.budget,
        help=f"for the whole run, such as usd=5 (default: {_HEADROOM} times the estimate, or more "
        "for a very small run)",
    )
    add("--yes", action="store_true", help="spend without asking")
    options.add_data_options(parser)
    options.add_model_options(parser)
    return live


async def recordings_from(
    args: argparse.Namespace, only_one: str | None = None
) -> Iterable[sources.Recording]:
    """Read one at a time, or made by a live run. `only_one` names what can't take several."""
    found = [sources.find_recordings(source) for source in args.source]
    if found == [[]]:
        return [await _record(args)]
    if [] in found:
        raise InputError(
            f"{args.source[found.index([])]} is not a recording. "
            "Give recordings, or one data set alone to run live."
        )
    paths = [path for paths in found for path in paths]
    if only_one and len(paths) > 1:
        raise InputError(f"{only_one} takes one recording, and these are {len(paths)}.")
    if args.budget:
        raise InputError("--budget limits a live run, and a recording costs nothing. See --help.")
    return (read_selected(path, args) for path in paths)


def read_selected(path: Path, args: argparse.Namespace) -> sources.Recording:
    recording = sources.Recording(path.stem, read_recording(path), sources.prices_beside(path))
    selected = sources.select(recording, args.model or [], args.strategy or [], args.price or [])
    if any(arm.estimated for question in selected.questions for arm in question.arms.values()):
        say(f"{path} lacks token counts, so its costs are guesses that only count samples.")
    return _as_billed(selected, args)


def _as_billed(recording: sources.Recording, args: argparse.Namespace) -> sources.Recording:
    return sources.with_choices(recording) if (args.choices or 1) > 1 else recording


async def _record(args: argparse.Namespace) -> sources.Recording:
    check_positive("--samples", args.samples)
    check_positive("--limit", args.limit)
    with interruptible():
        rows = _labelled_rows(args)
    solver = options.solver_from(args)
    estimate = await solver.estimate(rows, args.samples)
    budget = args.budget or _default_budget(estimate)
    say(f"Questions × arms × samples: {len(rows):,} × {len(solver.arms)} × {args.samples}.")
    show_bill(estimate, budget)
    if estimate.usd != 0 and not args.yes:
        ask_to_spend()

    # Runs of other arms get other files, and so don't use up each other's budgets.
    name = Path(args.source[0]).stem.replace(":", "-")
    arms = " ".join(sorted(arm.name for arm in solver.arms))
    path = args.out / f"{name}-{crc32(arms.encode()):08x}.jsonl"
    store = chosen_store(args, path, default=path.with_suffix(".db"))
    make_folder(args.out)
    prices = listed_prices(arm.model for arm in solver.arms)
    sources.save_prices_beside(path, prices)
    await announce(store, "--budget")
    work = solver.record(rows, args.samples, budget=budget, store=store)
    questions = await with_sample_progress(work, solver, estimate.samples)
    write_recording(path, questions)
    say(f"Wrote the recording {path}.")
    taken = sum(len(arm.answers) for question in questions for arm in question.arms.values())
    if taken < estimate.samples:
        say(
            f"It has only {taken:,} of {estimate.samples:,} samples. If the budget ran out, a "
            "larger --budget adds the rest. Sampling also stops when calls fail, or when the model "
            "repeats one text."
        )
    return _as_billed(sources.Recording(name, questions, prices), args)


def listed_prices(models: Iterable[Model]) -> sources.Prices:
    return {model.name: price.with_cached for model in models if (price := model.price)}


def _labelled_rows(args: argparse.Namespace) -> list[Row]:
    rows = list(options.rows_from(args, args.source[0]))
    usable = [replace(row, columns={}) for row in rows if row.gold is not None and not row.error]
    if not usable:
        raise InputError(f"{args.source[0]} has no gold answers. Name them with --gold-column.")
    if len(usable) < len(rows):
        cause = next((row.error for row in rows if row.error), "no gold answer")
        say(f"Skipping {len(rows) - len(usable):,} of {len(rows):,} rows ({cause}).")
    # A larger limit keeps a smaller one's questions, whose samples are in the store.
    order = Random(0).sample(range(len(usable)), len(usable))
    return [usable[index] for index in sorted(order[: args.limit])]


def _default_budget(estimate: Estimate) -> Budget:
    if estimate.usd == 0:
        return Budget(samples=estimate.samples)
    tokens = max(_HEADROOM * estimate.tokens, _SMALLEST_ALLOWANCE)
    if estimate.usd is None:
        return Budget(tokens=tokens)
    return Budget(usd=float(f"{estimate.usd * tokens / estimate.tokens:.2g}"))


def show_bill(estimate: Estimate, budget: Budget | None) -> None:
    most = f" (at most {dollars(estimate.most_usd)})" if estimate.most_usd else ""
    likely = dollars(estimate.usd and float(f"{estimate.usd:.2g}"))
    say(f"Estimate: {estimate.calls:,} calls, about {estimate.tokens:,} tokens, {likely}{most}.")
    say("It assumes short replies. A reasoning model may write ten times as much.")
    if budget is None:
        return
    limits = {name: limit for name, limit in asdict(budget).items() if limit is not None}
    say(f"Hard limit: --budget {','.join(f'{name}={limit}' for name, limit in limits.items())}")
    if any(limit < (getattr(estimate, name, 0) or 0) for name, limit in limits.items()):
        say("That is below the estimate, so expect fewer samples than planned.")


def ask_to_spend() -> None:
    if not sys.stdin.isatty():
        raise InputError("This run may cost money, and nothing was sent. Add --yes to go ahead.")
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    with interruptible():
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("Stopped. Nothing was sent.")


def make_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"The folder {folder} can't be written.")
