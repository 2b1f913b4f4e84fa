"""`suffice export`."""

import argparse
import sys
from pathlib import Path

from suffice.bench.sources import save_prices_beside
from suffice.datasets import check_not_input
from suffice.errors import SufficeError
from suffice.recording import write_recording
from suffice.store.export import export_recording, stored_prices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="DB")
    parser.add_argument("--out", required=True, help="the recording, as JSONL")


async def run(args: argparse.Namespace) -> int:
    check_not_input(args.out, args.store, "the store")
    questions = list(export_recording(args.store))
    if not questions:
        raise SufficeError(f"{args.store} holds no finished sample, so nothing was written.")
    write_recording(args.out, questions)
    if not args.out.startswith("/dev/"):
        save_prices_beside(Path(args.out), stored_prices(args.store))
    print(f"Wrote {len(questions):,} questions to {args.out}.", file=sys.stderr)
    return 0
