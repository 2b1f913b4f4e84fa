"""`python -m suffice.cluster`: read a shared quota's spending, or start a new period."""

import argparse
import asyncio
import os
import sys

import orjson

from suffice.cluster import SharedQuota
from suffice.errors import SufficeError


def main() -> None:
    parser = argparse.ArgumentParser("python -m suffice.cluster", description=__doc__)
    parser.add_argument(
        "url", nargs="?", default=os.getenv("SUFFICE_SHARED", ""), help="(default: SUFFICE_SHARED)"
    )
    parser.add_argument("--name", default="default", help="which quota on that server")
    parser.add_argument("--new-period", action="store_true", help="count spending from zero")
    args = parser.parse_args()
    try:
        quota = SharedQuota(args.url, name=args.name)
        spending = asyncio.run(quota.new_period() if args.new_period else quota.spending())
    except SufficeError as error:
        sys.exit(f"suffice: {error}")
    print(orjson.dumps(spending._asdict()).decode())


if __name__ == "__main__":
    main()
