"""`suffice predict`."""

import argparse
import math

import orjson

from suffice._budget import check_positive
from suffice.cli.recordings import add_source_options, recordings_from
from suffice.cli.signals import interruptible
from suffice.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to aim for").add_argument
    add("--target", type=share, metavar="P", help="the accuracy wanted, as 0.9 or 90%%")
    add("--max-samples", type=int, default=40, metavar="N", help="a question (default: 40)")
    add("--max-usd", type=float, metavar="USD", help="a question")
    parser.add_argument("--json", action="store_true", help="print a line of JSON instead")
    add_source_options(parser, samples=8, limit=100)


def share(text: str) -> float:
    value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 < value <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not an accuracy such as 0.9 or 90%")
    return value


async def run(args: argparse.Namespace) -> int:
    from suffice.bench.advice import advise
    from suffice.bench.decision import save_profile
    from suffice.bench.graded import grade
    from suffice.bench.pages import advice_page, savings_page
    from suffice.bench.terminal import print_page
    from suffice.bench.unlabelled import has_gold, savings
    from suffice.theory.predictor import LARGEST_VOTE

    check_positive("--max-usd", args.max_usd, whole=False)
    if not 1 <= args.max_samples <= LARGEST_VOTE:
        raise InputError(f"--max-samples must be from 1 to {LARGEST_VOTE}.")
    pilots = await recordings_from(args)
    with interruptible():
        for pilot in pilots:
            if has_gold(pilot):
                graded, limits = grade(pilot), (args.max_samples, args.max_usd or math.inf)
                advice = advise(graded, args.controller, *limits, target=args.target)
                save_profile(advice.decision, graded)
                figures, page = orjson.dumps(advice), advice_page(advice)
            elif args.target:
                raise InputError(f"--target needs gold answers, and {pilot.name} has none.")
            else:
                saved = savings(pilot, args.controller)
                figures, page = orjson.dumps(saved), savings_page(saved)
            if args.json:
                print(figures.decode())
            else:
                print_page(page)
    return 0
