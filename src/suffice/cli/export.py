"""`suffice export`."""

import argparse
import sys

from suffice.datasets import check_not_input
from suffice.errors import SufficeError
from suffice.recording import write_recording
from suffice.store import export_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="DB")
    parser.add_argument("--out", required=True, help="the recording, as JSONL")


async def run(args: argparse.Namespace) -> int:
    check_not_input(args.out, args.store, "the store")
    questions = list(export_recording(args.store))
    if not questions:
        raise SufficeError(f"{args.store} holds no finished sample, so nothing was written.")
    write_recording(args.out, questions)
    print(f"Wrote {len(questions):,} questions to {args.out}.", file=sys.stderr)
    return 0
