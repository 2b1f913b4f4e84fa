"""`suffice quota`."""

import argparse
import os

import orjson

from suffice.cluster import SharedQuota
from suffice.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", nargs="?", default=os.getenv("SUFFICE_SHARED", ""), help="(default: SUFFICE_SHARED)")
    add("--name", default="default", help="which quota on that server")
    add("--new-period", action="store_true", help="count spending from zero")
    add("--spent", type=float, metavar="USD", help="with --new-period, count from this instead")


async def run(args: argparse.Namespace) -> int:
    if args.spent is not None and not args.new_period:
        raise InputError("--spent needs --new-period.")
    quota = SharedQuota(args.url, name=args.name)
    spending = await (
        quota.new_period(spent=args.spent or 0) if args.new_period else quota.spending()
    )
    print(orjson.dumps(spending._asdict()).decode())
    await quota.check()
    return 0
