"""`suffice calibrate`."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from suffice._pricing import in_dollars
from suffice.bench.names import split_name
from suffice.cli import options
from suffice.cli.display import say, with_sample_progress
from suffice.cli.recordings import ask_to_spend, show_bill
from suffice.cli.samples import Found, add_log_options, find_samples, prices_by_prefix
from suffice.cli.signals import interruptible
from suffice.cli.stores import announce, chosen_store
from suffice.control import Adaptive, Profile
from suffice.control.planning import forecast
from suffice.datasets import Row, check_not_input
from suffice.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("source", metavar="IN", nargs="?", help="questions, with gold answers or without")
    source("--recording", metavar="FILE", help="learn from recorded answers instead, for free")
    add("--out", default="profile.json", help="where the profile goes (default: profile.json)")
    add("--samples", type=int, default=10, help="from each arm on each question (default: 10)")
    add("--budget", type=options.budget, help=f"for the whole calibration: {options.BUDGET_FORM}")
    add_log_options(parser)
    options.add_data_options(parser)
    options.add_model_options(parser)


async def run(args: argparse.Namespace) -> int:
    _check_output(args)
    with interruptible():
        found = find_samples([args.source or args.recording], args)
    rows = found.data_sets.get(args.source)
    profile = _recorded(args, found) if rows is None else await _sampled(args, rows)
    profile.save(args.out)
    say(f"Wrote {args.out}, from {profile.questions:,} questions, for {', '.join(profile.arms)}.")
    say(_expectation(profile))
    return 0


def _expectation(profile: Profile) -> str:
    forecasts, home = forecast(profile), profile.arms[profile.home]
    vote = f"a vote of {' and '.join(profile.arms[arm] for arm in forecasts[0].plan.voters)}"
    alone, chosen = forecasts[0], Adaptive().choose(forecasts, profile).safe
    if chosen is alone:
        return f"On this evidence nothing beats {vote}, so expect no saving yet."
    steps = [profile.arms[arm] for arm in chosen.plan.steps]
    first = f"ask {', '.join(steps)}, and unless they agree, " if steps else ""
    loss = chosen.loss.cautious
    change = "lose" if loss >= 0 else "gain"
    return (
        f"The plan: {first}take {f'one sample of {home}' if chosen.plan.once else vote}. "
        f"Against {vote} every time, expect to pay {chosen.cost / alone.cost:.0%} as much, "
        f"and to {change} about {100 * abs(loss):.1f} points of accuracy"
        f"{'' if profile.accuracy else ', which is a guess without gold answers'}."
    )


async def _sampled(args: argparse.Namespace, rows: Sequence[Row]) -> Profile:
    solver = options.solver_from(args)
    store = chosen_store(args, args.out)
    estimate = await solver.estimate(rows, args.samples)
    show_bill(estimate, args.budget)
    if estimate.usd != 0 and not args.budget and sys.stdin.isatty():
        ask_to_spend()
    await announce(store, args.budget and "--budget")
    work = solver.calibrate(rows, args.samples, budget=args.budget, store=store)
    return await with_sample_progress(work, solver, estimate.samples)


def _recorded(args: argparse.Namespace, found: Found) -> Profile:
    """--model and --strategy pick arms. A model with a prefix has its listed price."""
    _, questions, listed, *_ = found.only(args)
    listed = {**prices_by_prefix(args.model or ()), **listed}
    models = {arm: split_name(arm)[0] for question in questions for arm in question.arms}
    prices = {arm: listed[model] for arm, model in models.items() if model in listed}
    priced = in_dollars(map(prices.get, models))
    return Profile.fit([q for q in questions if q.arms], prices if priced else None)


def _check_output(args: argparse.Namespace) -> None:
    """Before anything is spent."""
    for kept in filter(None, (args.source, args.recording)):
        check_not_input(args.out, kept)
    out = Path(args.out)
    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{out} can't be written. Name a file in a folder that exists.")
