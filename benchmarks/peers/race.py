"""Clients at work: several questions at once, and several clients side by side."""

import asyncio
import gc
import itertools
import logging
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field

from benchmarks.peers.clients import Ask, Client, Setup
from benchmarks.peers.deck import Deck, prompt
from benchmarks.peers.server import FORK, Account, Bill, serving, take_bill

IN_FLIGHT = 64
"""suffice's default."""
_OVERLOADED = 0.01


@dataclass
class Answers:
    """By question number."""

    given: dict[int, str | None] = field(default_factory=dict)
    seconds: dict[int, float] = field(default_factory=dict)
    failed: dict[int, str] = field(default_factory=dict)


async def work(
    ask: Ask, numbers: Iterable[int], at_once: int, seconds: float | None = None
) -> Answers:
    """Questions that are unfinished after `seconds` are left out."""
    answers, queue = Answers(), iter(numbers)

    async def worker() -> None:
        for number in queue:
            started = time.monotonic()
            try:
                answers.given[number] = await ask(prompt(number))
            except Exception as error:
                answers.failed[number] = repr(error)
            else:
                answers.seconds[number] = time.monotonic() - started
            if clock.expired():  # A client may turn its cancellation into an error.
                return

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds) as clock, asyncio.TaskGroup() as workers:
            for _ in range(at_once):
                workers.create_task(worker())
    return answers


@dataclass(frozen=True)
class Entrant:
    client: Client
    account: Account
    at_once: int
    stated_rpm: int | None = None
    in_flight: int = IN_FLIGHT


def race(
    deck: Deck,
    entrants: Sequence[Entrant],
    *,
    seconds: float | None = None,
    questions: int | None = None,
) -> list[tuple[Answers, Bill]]:
    """All run at the same time, each in its own process, so that all meet the same noise."""
    accounts = [Account(0), *(entrant.account for entrant in entrants)]
    with (
        serving(deck, accounts) as (practice, *urls),
        ProcessPoolExecutor(len(entrants), FORK) as pool,
    ):
        runs = [
            pool.submit(_run, entrant, practice, url, seconds, questions)
            for entrant, url in zip(entrants, urls, strict=True)
        ]
        results = [run.result() for run in runs]
    late = sum(bill.late for _, bill in results) / sum(bill.calls.total() for _, bill in results)
    if late > _OVERLOADED:
        print(f"\n**Overloaded: the replies below were {late * 1e3:.0f} ms late on average.**")
    return results


def _run(
    entrant: Entrant, practice: str, url: str, seconds: float | None, questions: int | None
) -> tuple[Answers, Bill]:
    async def run() -> tuple[Answers, Bill]:
        async with entrant.client(Setup(practice, entrant.in_flight)) as ask:
            await ask(prompt(0))  # Lazy imports stay out of the timing.
        async with entrant.client(Setup(url, entrant.in_flight, entrant.stated_rpm)) as ask:
            numbers = itertools.islice(itertools.count(), questions)
            return await work(ask, numbers, entrant.at_once, seconds), await take_bill(url)

    gc.freeze()
    logging.disable()
    with redirect_stdout(None):  # its-hub prints each retry.
        return asyncio.run(run())
