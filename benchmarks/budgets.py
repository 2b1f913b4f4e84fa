"""How small a budget still buys an answer, and how much of a tokens-a-minute limit is used.

    python -m benchmarks.budgets

The backend is a mock that keeps its own books, on a virtual clock. Every model starts cold.
"""

import itertools
from statistics import fmean

from benchmarks.peers.markdown import table
from suffice import Budget, Model, Solver, solve
from suffice.strategies import STRATEGIES
from tests.billing import BillingBackend, prose
from tests.clock import now, run

PRICE = 1, 5, 0.1
WORDS, REPLIES = (30, 1000, 30_000), (20, 300, 3000)
TPM, MINUTES = 200_000, 10


async def least_multiple(strategy: str, words: int, reply: int) -> float:
    """The least dollar budget that gives an answer, as a multiple of one sample's real cost."""

    async def ask(budget):
        model = Model(BillingBackend(reply=reply), price=PRICE)
        return await solve(prose(words), budget, model=model, strategies=strategy)

    one = (await ask(1)).usage.usd
    for tenths in range(10, 100):
        if (await ask(Budget(usd=one * tenths / 10))).answer:
            return tenths / 10
    return float("inf")


async def minutes_used(words: int, max_tokens: int | None) -> list[float]:
    backend = BillingBackend(reply=300, seconds=5, spread=0.5)
    solver = Solver(Model(backend, tpm=TPM, max_tokens=max_tokens))
    count = MINUTES * TPM // (2 * (words * 4 // 3 + 300))
    async for _ in solver.solve_many(f"{n}. {prose(words)}" for n in range(count)):
        pass
    starts = range(int(now()) - 60)
    return [sum(n for at, n in backend.used if t <= at < t + 60) / TPM for t in starts]


def main() -> None:
    table(
        "The least budget that answers, in samples' real cost: the worst of three reply lengths",
        ["strategy", *(f"{words:,} words" for words in WORDS)],
        (
            [name, *(max(run(least_multiple(name, w, r)) for r in REPLIES) for w in WORDS)]
            for name in STRATEGIES
        ),
    )
    rows = []
    for words, max_tokens in itertools.product((20, 6000), (None, 4096)):
        used = run(minutes_used(words, max_tokens))
        rows.append([f"{words:,}", max_tokens, f"{fmean(used):.1%}", f"{max(used):.1%}"])
    table(f"Use of {TPM:,} tokens a minute", ["words", "`max_tokens`", "mean", "most"], rows)


if __name__ == "__main__":
    main()
