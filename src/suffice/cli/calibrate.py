"""`suffice calibrate`."""

import argparse
import os
from pathlib import Path

from suffice.cli import options
from suffice.cli.display import cost, say, with_sample_progress
from suffice.control import Profile
from suffice.datasets import check_not_input
from suffice.errors import InputError
from suffice.recording import read_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("source", metavar="IN", nargs="?", help="questions with gold answers")
    source("--recording", metavar="FILE", help="learn from recorded answers instead, for free")
    add("--out", default="profile.json", help="where the profile goes (default: profile.json)")
    add("--samples", type=int, default=10, help="from each arm on each question (default: 10)")
    add("--budget", type=options.budget, help=f"for the whole calibration: {options.BUDGET_FORM}")
    options.add_data_options(parser)
    options.add_model_options(parser)


async def run(args: argparse.Namespace) -> int:
    _check_output(args)
    if args.recording and not args.model:
        profile = _fit_every_arm(Path(args.recording))
    elif args.recording:
        profile = await options.solver_from(args).calibrate(recording=args.recording)
    else:
        solver = options.solver_from(args)
        rows = list(options.rows_from(args, args.source))
        work = solver.calibrate(rows, args.samples, budget=args.budget, store=args.store)
        planned = len(rows) * len(solver.arms) * args.samples
        profile = await with_sample_progress(work, solver, planned)
        say(f"Spent: {cost(solver.usage)}.")
    profile.save(args.out)
    say(f"Wrote {args.out}, for {len(profile.arms)} arms.")
    return 0


def _fit_every_arm(path: Path) -> Profile:
    from suffice.bench.names import split_name
    from suffice.bench.sources import prices_beside

    recording, listed = read_recording(path), prices_beside(path)
    models = {arm: split_name(arm)[0] for question in recording for arm in question.arms}
    prices = {arm: listed[model] for arm, model in models.items() if model in listed}
    return Profile.fit(recording, prices if len(prices) == len(models) else None)


def _check_output(args: argparse.Namespace) -> None:
    """Before anything is spent."""
    for kept in filter(None, (args.source, args.recording, args.store)):
        check_not_input(args.out, kept)
    out = Path(args.out)
    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{out} can't be written. Name a file in a folder that exists.")
