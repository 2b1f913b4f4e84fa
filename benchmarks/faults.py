"""The fault simulation at full size.

python -m benchmarks.faults [--questions 100000] [--first-seed 1000]
"""

import argparse
import itertools
from collections import Counter

from tests.simulation import simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=1000)
    args = parser.parse_args()
    totals = Counter()
    for seed in itertools.count(args.first_seed):
        try:
            totals += simulate(seed) + Counter(worlds=1)
        except BaseException as error:
            error.add_note(f"in the world of seed {seed}")
            raise
        if totals["questions"] >= args.questions:
            break
    print("No violation.", ", ".join(f"{name} {count:,}" for name, count in totals.most_common()))


if __name__ == "__main__":
    main()
