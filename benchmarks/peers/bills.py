"""Dollars at equal accuracy on long prompts, against a mock that keeps its own books.

Everything runs in one process on a virtual clock, and every client gets the same replies in the
same order. The peers never look at the bill, so each is run once, and its requests are then billed
under every cell's rules. suffice does look, so it starts cold in each cell.
"""

import asyncio
import math
import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import httpx2
import its_hub
import openai
import orjson

from benchmarks.peers.clients import AllAtOnce, OneAtATime, answer_in, its_hub_asker
from benchmarks.peers.deck import BUDGET, GOLD, Deck, Draw
from benchmarks.peers.markdown import table
from suffice import Model, Solver
from suffice.backends import Choice, Reply, Request, Tokens
from suffice.bench.replay import cost_at_accuracy
from tests.billing import prose
from tests.clock import now, run

PRICE = 1, 5, 0.1
SIZES = (1500, 10), (8000, 200), (200, 3000), (20_000, 150), (3000, 300)
SERVERS = {"`n` and cache": (True, True), "`n` only": (True, False), "cache only": (False, True)}
CACHED_AFTER, FIRST_TOKEN, TOKENS_A_SECOND = 0.1, 0.3, 100
AT_ONCE = 16
_NUMBER = re.compile(r"Question (\d+):")

Ask = Callable[[str], Awaitable[str | None]]


class Cell(NamedTuple):
    prompt: int
    reply: int
    has_n: bool
    has_cache: bool

    def seconds(self, draws: Sequence[Draw]) -> float:
        return FIRST_TOKEN + max(draw.length for draw in draws) * self.reply / TOKENS_A_SECOND

    def tokens(self, since_first: float, draws: Sequence[Draw]) -> Tokens:
        is_cached = self.has_cache and self.prompt >= 1024 and since_first >= CACHED_AFTER
        written = sum(max(1, round(draw.length * self.reply)) for draw in draws)
        return Tokens(self.prompt, written, cached=self.prompt * is_cached)


@dataclass
class Mock:
    """Serves each question's replies in turn, and writes down every request."""

    replies: Sequence[Sequence[Draw]]
    cell: Cell
    requests: defaultdict[int, list[tuple[float, Sequence[Draw]]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    async def serve(self, prompt: str, n: int = 1) -> tuple[list[str], Tokens]:
        number = int(_NUMBER.findall(prompt[:40])[0])
        before = self.requests[number]
        turn = sum(len(draws) for _, draws in before)
        draws = self.replies[number][turn : turn + (n if self.cell.has_n else 1)]
        before.append((now(), draws))
        tokens = self.cell.tokens(now() - before[0][0], draws)
        await asyncio.sleep(self.cell.seconds(draws))
        texts = [
            f"Try {turn + place}. " + (f"\\boxed{{{draw.answer}}}" if draw.answer else "")
            for place, draw in enumerate(draws)
        ]
        return texts, tokens

    async def complete(self, request: Request) -> Reply:
        texts, tokens = await self.serve(request.messages[0]["content"], request.n)
        return Reply([Choice(text) for text in texts], tokens)

    def dollars(self, cell: Cell) -> float:
        """A question's mean bill, had these requests been made in that cell."""
        used = [
            cell.tokens(at - requests[0][0], draws)
            for requests in self.requests.values()
            for at, draws in requests
        ]
        bill = sum(t.prompt * PRICE[0] - t.cached * (PRICE[0] - PRICE[2]) for t in used)
        return (bill + sum(t.completion for t in used) * PRICE[1]) / 1e6 / len(self.replies)


class Outcome(NamedTuple):
    mock: Mock
    accuracy: float
    seconds: float


def report(deck: Deck, questions: int) -> None:
    replies = [deck.draws(number) for number in range(questions)]
    play = partial(_play, replies, Cell(1500, 100, has_n=True, has_cache=True))
    serial = [play(partial(_lead_by, k)) for k in range(1, 6)]
    with_n = [play(partial(_one_request, n)) for n in (1, 3, 5, 8, 12, BUDGET)]
    beta = partial(_its_hub, its_hub.BetaSelfConsistency)
    shipped = [
        play(partial(_its_hub, its_hub.SelfConsistency, AllAtOnce)),
        play(partial(_its_hub, its_hub.AdaptiveSelfConsistency, AllAtOnce)),
        play(partial(beta, AllAtOnce)),
    ]
    tuned = [play(partial(beta, OneAtATime, confidence_threshold=t)) for t in (0.85, 0.89, 0.95)]
    sdk = [play(_openai_sdk)]
    print(f"\nA vote of {BUDGET} is right on {with_n[-1].accuracy:.2%} of {questions:,} questions.")

    rows, figures = [], []
    for prompt, reply in SIZES:
        for server, offers in SERVERS.items():
            cell = Cell(prompt, reply, *offers)
            ours = _play(replies, cell, _suffice, padding=prose(prompt)[: 4 * prompt - 200])

            def saving(rivals: Iterable[Outcome], cell: Cell = cell, ours: Outcome = ours) -> float:
                curve = [(rival.mock.dollars(cell), rival.accuracy) for rival in rivals]
                return _at(curve, ours.accuracy) / ours.mock.dollars(cell)

            loop = [(_serial_seconds(rival.mock, cell), rival.accuracy) for rival in serial]
            ratios = [
                min(saving(serial), saving(with_n) if cell.has_n else math.inf),
                saving(shipped),
                saving(tuned),
                saving(sdk),
                _at(loop, ours.accuracy) / ours.seconds,
            ]
            figures.append((prompt, ratios))
            rows.append(
                [f"{prompt:,} / {reply:,}", server, f"{ours.accuracy:.2%}", *_shown(ratios)]
            )
    everything = [ratios for _, ratios in figures]
    long = [ratios for prompt, ratios in figures if prompt >= 1024]
    table(
        "Times cheaper and sooner at equal accuracy",
        [
            "prompt / reply", "server", "accuracy", "than the better of `n` and a serial loop",
            "than its-hub's best rule", "than its-hub, one call at a time",
            "than a fixed vote on the openai SDK", "sooner than the serial loop",
        ],
        [
            *rows,
            ["worst", "", "", *_shown(map(min, zip(*everything, strict=True)))],
            ["geometric mean", "", "", *_shown(map(geometric_mean, zip(*everything, strict=True)))],
            ["long prompts", "", "", *_shown(map(geometric_mean, zip(*long, strict=True)))],
        ],
    )  # fmt: skip


def _shown(ratios: Iterable[float]) -> list[str]:
    return [f"{ratio:.2f}" for ratio in ratios]


def _at(curve: Sequence[tuple[float, float]], accuracy: float) -> float:
    """A rival that never gets that far pays for its most accurate setting."""
    return cost_at_accuracy(curve, min(accuracy, max(reached for _, reached in curve))) or 0


def _serial_seconds(mock: Mock, cell: Cell) -> float:
    return fmean(sum(cell.seconds(draws) for _, draws in each) for each in mock.requests.values())


def _play(
    replies: Sequence[Sequence[Draw]], cell: Cell, client: Callable[[Mock], Any], padding: str = ""
) -> Outcome:
    """A client gives an answer, or the votes, whose ties then fall evenly."""
    mock, scores, seconds = Mock(replies, cell), [], []

    async def work(ask: Any, numbers: Iterable[int]) -> None:
        for number in numbers:
            started = now()
            answer = await ask(f"Question {number}: {padding}")
            seconds.append(now() - started)
            scores.append(_score(answer) if isinstance(answer, Counter) else answer == GOLD)

    async def main() -> None:
        ask, numbers = client(mock), iter(range(len(replies)))
        await asyncio.gather(*(work(ask, numbers) for _ in range(AT_ONCE)))

    run(main())
    return Outcome(mock, fmean(scores), fmean(seconds))


def _score(votes: Counter[str | None]) -> float:
    counts = [count for answer, count in votes.items() if answer]
    return 1 / counts.count(votes[GOLD]) if counts and votes[GOLD] == max(counts) else 0


def _suffice(mock: Mock) -> Ask:
    solver = Solver(Model(mock, price=PRICE, concurrency=1024), kind="number")

    async def ask(question: str) -> str | None:
        return (await solver.solve(question, BUDGET)).answer

    return ask


def _lead_by(k: int, mock: Mock) -> Any:
    async def ask(question: str) -> Counter[str | None]:
        votes: Counter[str | None] = Counter()
        for _ in range(BUDGET):
            votes.update(map(answer_in, (await mock.serve(question))[0]))
            first, second, *_ = *sorted((n for a, n in votes.items() if a), reverse=True), 0, 0
            if first - second >= k:
                break
        return votes

    return ask


def _one_request(n: int, mock: Mock) -> Any:
    async def ask(question: str) -> Counter[str | None]:
        return Counter(map(answer_in, (await mock.serve(question, n))[0]))

    return ask


def _its_hub(rule: Any, orchestrator: type[AllAtOnce], mock: Mock, **settings: float) -> Ask:
    class LM(its_hub.OpenAICompatibleLanguageModel):  # type: ignore[misc]
        async def agenerate_single(self, messages: Any, *_: Any, **__: Any) -> Any:
            (text,), _tokens = await mock.serve(messages[0].content)
            return {"role": "assistant", "content": text}

    return its_hub_asker(LM("http://127.0.0.1", "k", "m"), rule, orchestrator, **settings)


def _openai_sdk(mock: Mock) -> Any:
    async def respond(request: httpx2.Request) -> httpx2.Response:
        (text,), _ = await mock.serve(orjson.loads(request.content)["messages"][0]["content"])
        return httpx2.Response(200, json={"choices": [{"message": {"content": text}}]})

    transport = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    client = openai.AsyncOpenAI(base_url="http://127.0.0.1", api_key="k", http_client=transport)
    client._platform = "Linux"  # Else it asks in a thread, which a virtual clock can't wait for.

    async def ask(question: str) -> Counter[str | None]:
        messages: Any = [{"role": "user", "content": question}]
        calls = (
            client.chat.completions.create(model="m", messages=messages) for _ in range(BUDGET)
        )
        replies = await asyncio.gather(*calls)
        return Counter(answer_in(reply.choices[0].message.content or "") for reply in replies)

    return ask
