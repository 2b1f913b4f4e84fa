"""`suffice quota`."""

import argparse
import os

import orjson

from suffice.cluster import SharedQuota


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("url", nargs="?", default=os.getenv("SUFFICE_SHARED", ""), help="(default: SUFFICE_SHARED)")
    add("--name", default="default", help="which quota on that server")
    add("--new-period", action="store_true", help="count spending from zero")


async def run(args: argparse.Namespace) -> int:
    quota = SharedQuota(args.url, name=args.name)
    spending = await (quota.new_period() if args.new_period else quota.spending())
    print(orjson.dumps(spending._asdict()).decode())
    return 0
