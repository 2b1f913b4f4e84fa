import argparse
import os
import platform
import resource
from importlib.metadata import version
from pathlib import Path

from benchmarks import peers
from benchmarks.peers import bills, cpu, limits, votes
from benchmarks.peers.deck import Deck

PARTS = ("cpu", "votes", "bills", "limits")
OPEN_FILES = 8192


def main() -> None:
    parser = argparse.ArgumentParser(
        description=peers.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}; all by default")
    add("--recordings", type=Path, help="votes, bills: a folder of recordings to replay")
    add("--rounds", type=int, default=5, help="cpu: turns for each client")
    add("--votes-rpm", type=int, default=6000, help="votes: the server's limit")
    add("--seconds", type=float, default=240, help="votes: time under the limit")
    add("--questions", type=int, default=144, help="votes: questions without a limit")
    add("--bill-questions", type=int, default=7200, help="bills: questions in each cell")
    add("--limits-rpm", type=int, default=3000, help="limits: the server's limit")
    add("--minutes", type=int, default=2, help="limits: time under the limit")
    args = parser.parse_args()
    if unknown := set(args.parts).difference(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}: choose from {', '.join(PARTS)}")
    if {"votes", "bills"} & set(args.parts) and not (
        args.recordings and (deck := Deck.recorded(args.recordings)).sets
    ):
        parser.error("votes and bills need --recordings, a folder of recordings with one arm")

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES), hard))
    packages = ("suffice", "its-hub", "dspy", "openai", "aiohttp")
    print(
        ", ".join(f"{name} {version(name)}" for name in packages),
        f"on Python {platform.python_version()}; {os.cpu_count()} cores,",
        f"load average {os.getloadavg()[0]:.1f}.",
        flush=True,
    )
    if "cpu" in args.parts:
        cpu.report(args.rounds)
    if "votes" in args.parts:
        votes.under_a_limit(deck, args.votes_rpm, args.seconds)
        votes.without_a_limit(deck, args.questions)
    if "bills" in args.parts:
        bills.report(deck, args.bill_questions)
    if "limits" in args.parts:
        limits.report(args.limits_rpm, args.minutes)


if __name__ == "__main__":
    main()
