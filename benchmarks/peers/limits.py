"""The share of a rate limit that each client uses, and the share of its calls refused."""

import itertools
from collections.abc import Callable
from functools import partial

from benchmarks.peers import clients
from benchmarks.peers.clients import Client
from benchmarks.peers.deck import BUDGET, Deck
from benchmarks.peers.markdown import table
from benchmarks.peers.race import IN_FLIGHT, Entrant, race
from benchmarks.peers.server import Account
from benchmarks.rate_limits import Bucket, Sliding

MEAN_REPLY = 0.3
CLIENTS: dict[str, tuple[Client, int]] = {
    # Each with the questions at once that fill IN_FLIGHT.
    "suffice": (clients.suffice_solver, IN_FLIGHT),
    "its-hub": (clients.its_hub_vote, IN_FLIGHT // BUDGET),
    "openai SDK on aiohttp": (partial(clients.openai_sdk, on_aiohttp=True), IN_FLIGHT // BUDGET),
    "dspy": (clients.dspy_lm, IN_FLIGHT // BUDGET),
}


def report(rpm: int, minutes: int) -> None:
    servers: dict[str, tuple[Callable[[], Bucket | Sliding], float]] = {
        # Each with the most that it can admit. A bucket starts full.
        "sliding minute": (partial(Sliding, rpm, 60), rpm * minutes),
        "bucket of one second": (partial(Bucket, rpm, 1), rpm * minutes + rpm / 60),
    }
    cases = list(itertools.product(servers, (rpm, None), CLIENTS))
    entrants = [
        Entrant(client, Account(MEAN_REPLY, servers[server][0]()), at_once, stated)
        for server, stated, name in cases
        for client, at_once in [CLIENTS[name]]
    ]
    runs = race(Deck.made_up(), entrants, seconds=60 * minutes)
    table(
        f"A limit of {rpm:,} calls a minute, for {minutes} min from a cold start",
        ["server", "limit stated", "client", "limit used", "calls refused", "questions failed"],
        (
            [
                server,
                "yes" if stated else "no",
                name,
                f"{bill.calls.total() / servers[server][1]:.1%}",
                f"{bill.refused_share:.1%}",
                f"{failed} of {len(answers.failed) + len(answers.given):,}",
            ]
            for (server, stated, name), (answers, bill) in zip(cases, runs, strict=True)
            for failed in [len(answers.failed) + list(answers.given.values()).count(None)]
        ),
    )
