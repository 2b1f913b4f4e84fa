"""Accuracy at one total of samples: `solve_many(total=)` against two other ways to share it.

    python -m benchmarks.allocation FOLDER

suffice runs whole, on a virtual clock. Every method sees the same draws, and ties are split.
"""

import argparse
import asyncio
import itertools
from collections import Counter
from functools import cache, partial
from math import comb
from pathlib import Path

import numpy as np

from suffice import Model, Solver
from suffice.backends import Choice, Reply, Tokens
from suffice.bench.replay import draws
from suffice.control.rivals import chance_of_lead
from suffice.recording import read_recording
from tests.clock import run

CAP = 40
EFFORTS = 1, 100


def score(votes, gold):
    top = max(votes.values(), default=0)
    return (votes.get(gold) == top) / list(votes.values()).count(top) if top else 0


def tally(stream):
    return Counter(answer for answer, _ in stream if answer is not None)


def even_split(streams, each):
    return [tally(stream[:each]) for stream in streams], each * len(streams)


@cache
def doubts(first, second, answers):
    density = (first + second + 1) * comb(first + second, first) / 2 ** (first + second)
    return 1 - chance_of_lead(first, second), max(1, answers - 1) * density


def after_blend_asc(streams, each, opening):
    """Each sample goes to the least settled question, by a rank that moves from ASC's to PPR-1v1's.

    Every question first gets `opening` samples. No code is published for arXiv 2511.12309, so
    this follows second-hand descriptions.
    """
    count, total = len(streams), each * len(streams)
    taken, doubt = np.zeros(count, int), np.zeros((2, count))
    for step in range(total):
        chosen = step % count
        if step >= count * opening:
            asc, ppr = (np.searchsorted(np.sort(row), row) for row in doubt)
            blend = (1 - step / total) * asc + step / total * ppr
            chosen = int(np.argmax(np.where(taken < min(CAP, 16 * each), blend, -1)))
        taken[chosen] += 1
        votes = tally(streams[chosen][: taken[chosen]])
        first, second = [*sorted(votes.values(), reverse=True), 0, 0][:2]
        doubt[:, chosen] = doubts(first, second, len(votes))
    return [tally(stream[:n]) for stream, n in zip(streams, taken, strict=True)], total


def ours(streams, each, effort):
    class Backend:
        async def complete(self, request):
            answer, length = next(unread[int(request.affinity)])
            await asyncio.sleep(length / 100)
            return Reply([Choice("" if answer is None else f"={answer}")], Tokens(1, length))

    async def main():
        solver = Solver(Model(Backend(), timeout=1e6), kind=lambda text: text[1:], effort=effort)
        questions = map(str, range(len(streams)))
        results = solver.solve_many(questions, CAP, total=each * len(streams))
        return [result.votes async for result in results], solver.usage.samples

    unread = [iter(stream) for stream in streams]
    return run(main())


METHODS = [
    *(partial(ours, effort=effort) for effort in EFFORTS),
    even_split,
    *(partial(after_blend_asc, opening=opening) for opening in (1, 2, 3)),
]


def measure(path, totals, seed):
    questions = read_recording(path)
    (name,) = questions[0].arms
    streams = [
        [(q.arms[name].answers[i], round(q.arms[name].completion_tokens[i])) for i in picks]
        for q, (picks,) in zip(questions, draws(questions, name, CAP, 1, seed), strict=True)
    ]
    rows = []
    for each, method in itertools.product(totals, METHODS):
        votes, spent = method(streams, each)
        accuracy = np.mean([score(v, q.gold) for v, q in zip(votes, questions, strict=True)])
        rows.append((100 * accuracy, spent / len(questions)))
    return np.reshape(rows, (len(totals), len(METHODS), 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--totals", type=int, nargs="+", default=[3, 5, 8, 16])
    parser.add_argument("--questions", type=int, default=500, help="redraw a set up to this many")
    args = parser.parse_args()
    sets = []
    for path in sorted(args.folder.glob("*.jsonl")):
        seeds = range(max(1, args.questions // len(read_recording(path))))
        sets.append(np.mean([measure(path, args.totals, seed) for seed in seeds], axis=0))
    print("| total, a question | effort | accuracy | used | over even split | over Blend-ASC |")
    print("|---" * 6 + "|")
    for each, results in zip(args.totals, np.swapaxes(sets, 0, 1), strict=True):
        even, *blends = results[:, len(EFFORTS) :, 0].T
        best_blend = max(blends, key=np.mean)  # Tuned on the sets that it is scored on.
        for effort, (accuracy, used) in zip(EFFORTS, results.transpose(1, 2, 0), strict=False):
            cells = [
                f"{gain.mean():+.2f} ± {1.96 * gain.std(ddof=1) / len(gain) ** 0.5:.2f}"
                for gain in (accuracy - even, accuracy - best_blend)
            ]
            figures = f"{accuracy.mean():.2f}% | {used.mean():.1f}"
            print(f"| {each} | {effort} | {figures} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
