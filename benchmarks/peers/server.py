"""A chat server in its own process. Each client has an account, with its own limit and bill."""

import asyncio
import gc
import math
import multiprocessing
import re
import socket
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import aiohttp
import orjson
from aiohttp import web

from benchmarks.peers.deck import BUDGET, Deck, Draw, prose
from benchmarks.rate_limits import Bucket, Sliding

FORK = multiprocessing.get_context("fork")
_NUMBER = re.compile(rb"Question (\d+):")
_WORKINGS = [prose(seed, 950) for seed in range(1009)]


@dataclass
class Account:
    mean_reply: float
    """Seconds. Each reply takes time in proportion to its tokens."""
    limit: Bucket | Sliding | None = None
    calls: Counter[int] = field(default_factory=Counter)
    """Admitted calls by question. One that the client abandons still counts."""
    refused: int = 0
    in_flight: int = 0
    most_in_flight: int = 0
    late: float = 0
    """Seconds by which replies overran, in all. It grows when the machine is overloaded."""


@dataclass(frozen=True)
class Bill:
    calls: Counter[int]
    refused: int
    most_in_flight: int
    late: float

    @property
    def refused_share(self) -> float:
        return self.refused / (self.refused + self.calls.total())


@contextmanager
def serving(deck: Deck, accounts: Sequence[Account]) -> Iterator[list[str]]:
    """A base URL for each account."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        process = FORK.Process(target=_serve, args=(listener, deck, accounts), daemon=True)
        process.start()
        port = listener.getsockname()[1]
    try:
        yield [f"http://127.0.0.1:{port}/{place}/v1" for place in range(len(accounts))]
    finally:
        process.kill()
        process.join()


async def take_bill(url: str) -> Bill:
    """What an account has done since its last bill."""
    async with aiohttp.request("POST", f"{url}/bill", raise_for_status=True) as response:
        calls, *figures = await response.json()
    return Bill(Counter(dict(calls)), *figures)


def _serve(listener: socket.socket, deck: Deck, accounts: Sequence[Account]) -> None:
    gc.freeze()  # A pause to scan the recordings would bunch up evenly paced calls.
    draws = lru_cache(4096)(deck.draws)

    async def complete(request: web.Request) -> web.Response:
        account = accounts[int(request.match_info["account"])]
        try:
            [number] = map(int, _NUMBER.findall(await request.read()))
        except ConnectionError:  # The client cancelled the call while sending it.
            return web.Response(status=400)
        if wait := account.limit and account.limit.wait():  # type: ignore[no-untyped-call]
            account.refused += 1
            error = {"message": "Rate limit reached.", "code": "rate_limit_exceeded"}
            return _json({"error": error}, 429, {"Retry-After": str(math.ceil(wait))})
        turn = account.calls[number]
        account.calls[number] += 1
        draw = draws(number)[turn % BUDGET]
        account.in_flight += 1
        account.most_in_flight = max(account.most_in_flight, account.in_flight)
        seconds, started = account.mean_reply * draw.length, time.monotonic()
        await asyncio.sleep(seconds)
        account.late += time.monotonic() - started - seconds
        account.in_flight -= 1
        return _json(_completion(draw, number * BUDGET + turn))

    async def bill(request: web.Request) -> web.Response:
        account = accounts[int(request.match_info["account"])]
        figures = [
            list(account.calls.items()),
            account.refused,
            account.most_in_flight,
            account.late,
        ]
        account.calls, account.refused, account.most_in_flight, account.late = Counter(), 0, 0, 0
        return _json(figures)

    app = web.Application()
    app.router.add_post("/{account}/v1/chat/completions", complete)
    app.router.add_post("/{account}/v1/bill", bill)
    web.run_app(app, sock=listener, backlog=4096, access_log=None, print=None)


def _completion(draw: Draw, serial: int) -> dict[str, Any]:
    text = "I could not work this out."
    if draw.answer:
        text = f"{_WORKINGS[serial % len(_WORKINGS)]}\n\nThe answer is \\boxed{{{draw.answer}}}."
    message = {"role": "assistant", "content": text, "refusal": None}
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": draw.prompt_tokens,
            "completion_tokens": draw.completion_tokens,
            "total_tokens": draw.prompt_tokens + draw.completion_tokens,
        },
    }


def _json(body: object, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(
        body=orjson.dumps(body), status=status, headers=headers, content_type="application/json"
    )
