"""Client CPU a call. The clients take turns in one process, and each figure is a median."""

import asyncio
import gc
import itertools
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from statistics import median
from typing import NamedTuple

import its_hub

from benchmarks.peers import clients
from benchmarks.peers.clients import Ask, Client, Setup
from benchmarks.peers.deck import BUDGET, Deck
from benchmarks.peers.markdown import table
from benchmarks.peers.race import work
from benchmarks.peers.server import Account, serving, take_bill

MEAN_REPLY = 0.01
CALLS_A_TURN = 1024
FLOOR, OURS = "raw aiohttp", "suffice, everything on"
CLIENTS: dict[str, tuple[Client, int]] = {
    # Each with the calls that a question starts with.
    FLOOR: (clients.raw_aiohttp, BUDGET),
    "suffice's HTTP backend alone": (clients.suffice_backend, BUDGET),
    OURS: (partial(clients.suffice_solver, every_limit=True), 2),
    "the same, with `kind=auto`": (
        partial(clients.suffice_solver, every_limit=True, kind="auto"),
        2,
    ),
    "suffice, default settings": (partial(clients.suffice_solver, kind="auto"), 2),
    "its-hub, fixed vote": (clients.its_hub_vote, BUDGET),
    "its-hub, doubling rule": (
        partial(clients.its_hub_vote, rule=its_hub.AdaptiveSelfConsistency),
        2,
    ),
    "openai SDK on aiohttp": (partial(clients.openai_sdk, on_aiohttp=True), BUDGET),
    "openai SDK": (clients.openai_sdk, BUDGET),
    "dspy": (clients.dspy_lm, BUDGET),
}


class Turn(NamedTuple):
    a_call: float
    a_question: float
    most_in_flight: int


def report(rounds: int) -> None:
    for in_flight in (64, 512):
        with serving(Deck.made_up(), [Account(MEAN_REPLY) for _ in CLIENTS]) as urls:
            turns = asyncio.run(_measure(urls, in_flight, rounds))
        table(
            f"Client CPU at {in_flight} in flight, medians of {rounds} rounds",
            [
                "client", "µs a call", "range", "times the floor", "times suffice",
                "µs a question", "most calls at the server",
            ],
            (
                [
                    name,
                    f"{median(turn.a_call for turn in own):,.0f}",
                    f"{min(own).a_call:,.0f} to {max(own).a_call:,.0f}",
                    _ratio(own, turns[FLOOR]),
                    _ratio(own, turns[OURS]),
                    f"{median(turn.a_question for turn in own):,.0f}",
                    max(turn.most_in_flight for turn in own),
                ]
                for name, own in turns.items()
            ),
        )  # fmt: skip


def _ratio(turns: Sequence[Turn], others: Sequence[Turn]) -> str:
    return f"{median(a.a_call / b.a_call for a, b in zip(turns, others, strict=True)):.2f}"


async def _measure(urls: Sequence[str], in_flight: int, rounds: int) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {name: [] for name in CLIENTS}
    in_a_row = max(3, CALLS_A_TURN // in_flight)
    async with AsyncExitStack() as stack:
        ready = []
        for (name, (client, wave)), url in zip(CLIENTS.items(), urls, strict=True):
            ask = await stack.enter_async_context(client(Setup(url, in_flight)))
            at_once = in_flight // wave
            await _turn(ask, url, range(at_once), at_once)  # Fills the pool.
            ready.append((name, ask, url, at_once))
        for lap, (name, ask, url, at_once) in itertools.product(range(1, rounds + 1), ready):
            first = lap * 10_000
            numbers = range(first, first + at_once * in_a_row)
            turns[name].append(await _turn(ask, url, numbers, at_once))
    return turns


async def _turn(ask: Ask, url: str, numbers: range, at_once: int) -> Turn:
    gc.collect()
    gc.freeze()  # No client pays for scanning the others' objects.
    started = time.process_time()
    answers = await work(ask, numbers, at_once)
    spent = (time.process_time() - started) * 1e6
    if answers.failed or not all(answers.given.values()):
        raise RuntimeError(f"Some questions got no answer: {set(answers.failed.values())}")
    bill = await take_bill(url)
    return Turn(spent / bill.calls.total(), spent / len(numbers), bill.most_in_flight)
