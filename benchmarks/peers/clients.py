"""Each client at its best: pools as wide as the load, no caches, and a cheap regex for answers.

A client opens on a base URL and gives a function from a question to its answer.
"""

import asyncio
import os
import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import aiohttp
import dspy
import httpx2
import its_hub
import openai
import orjson
from aiolimiter import AsyncLimiter
from dspy.clients.engines.lm15_engine import AsyncLM15Engine
from dspy.lm15 import RouterConfig

from benchmarks.peers.deck import BUDGET
from suffice import Budget, Model, Solver
from suffice.backends import Request
from suffice.backends.openai import OpenAIBackend

Ask = Callable[[str], Awaitable[str | None]]
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}")
_INSTRUCTION = "\n\nWork through this step by step. Put the final answer in \\boxed{}."
_KEEP_ALIVE = 600

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Else dspy may download a price list.
dspy.configure(disable_history=True)


@dataclass(frozen=True)
class Setup:
    url: str
    in_flight: int
    rpm: int | None = None
    """The limit, if the client is told of it."""

    def throttle(self) -> AbstractAsyncContextManager[None]:
        """What a peer's user has to add: an even pace just under the limit."""
        return AsyncLimiter(0.99 * self.rpm / 240, 0.25) if self.rpm else nullcontext()

    def session(self, **options: Any) -> aiohttp.ClientSession:
        pool = aiohttp.TCPConnector(limit=self.in_flight, keepalive_timeout=_KEEP_ALIVE)
        return aiohttp.ClientSession(connector=pool, **options)


Client = Callable[[Setup], AbstractAsyncContextManager[Ask]]


@asynccontextmanager
async def suffice_solver(
    setup: Setup, *, every_limit: bool = False, **settings: Any
) -> AsyncIterator[Ask]:
    """`every_limit` turns on each budget and limiter, set too high to hold a call back."""
    budget, limits = Budget(BUDGET), dict[str, Any](rpm=setup.rpm)
    if every_limit:
        budget, limits = Budget(BUDGET, tokens=10**6, usd=5), {"rpm": 10**7, "tpm": 10**11}
    model = Model(
        "openai:m",
        base_url=setup.url,
        api_key="k",
        price=(1, 4),
        concurrency=setup.in_flight,
        **limits,
    )
    async with Solver(model, **{"kind": "number", **settings}) as solver:

        async def ask(question: str) -> str | None:
            return (await solver.solve(question, budget)).answer

        yield ask


@asynccontextmanager
async def suffice_backend(setup: Setup) -> AsyncIterator[Ask]:
    backend = OpenAIBackend("m", base_url=setup.url, api_key="k")

    async def call(messages: Any) -> Any:
        return (await backend.complete(Request(messages, None))).choices[0].text

    await backend.open()
    try:
        yield _fixed_vote(call, setup)
    finally:
        await backend.close()


@asynccontextmanager
async def raw_aiohttp(setup: Setup) -> AsyncIterator[Ask]:
    headers = {"Authorization": "Bearer k", "Content-Type": "application/json"}
    async with setup.session(headers=headers) as session:

        async def call(messages: Any) -> Any:
            body = orjson.dumps({"model": "m", "messages": messages})
            async with session.post(f"{setup.url}/chat/completions", data=body) as response:
                return orjson.loads(await response.read())["choices"][0]["message"]["content"]

        yield _fixed_vote(call, setup)


@asynccontextmanager
async def openai_sdk(setup: Setup, *, on_aiohttp: bool = False) -> AsyncIterator[Ask]:
    transport = openai.DefaultAioHttpClient if on_aiohttp else openai.DefaultAsyncHttpxClient
    limits = httpx2.Limits(
        max_connections=setup.in_flight,
        max_keepalive_connections=setup.in_flight,
        keepalive_expiry=_KEEP_ALIVE,
    )
    http = transport(limits=limits)
    async with openai.AsyncOpenAI(base_url=setup.url, api_key="k", http_client=http) as client:

        async def call(messages: Any) -> Any:
            completion = await client.chat.completions.create(model="m", messages=messages)
            return completion.choices[0].message.content

        yield _fixed_vote(call, setup)


@asynccontextmanager
async def dspy_lm(setup: Setup) -> AsyncIterator[Ask]:
    """The LM alone, which spares dspy its modules, adapters and history."""
    config = RouterConfig(
        env={},
        api_keys={"openai-chat": "k"},
        base_urls={"openai-chat": setup.url},
        max_connections=setup.in_flight,
    )
    engine = AsyncLM15Engine(config)
    lm = dspy.LM("openai/m", model_type="chat", cache=False, engine=None, async_engine=engine)

    async def call(messages: Any) -> Any:
        return (await lm.acall(messages[0]["content"]))[0]

    try:
        yield _fixed_vote(call, setup)
    finally:
        await engine.aclose()


class AllAtOnce(its_hub.LMOrchestrator):  # type: ignore[misc]
    """The default cap costs a thread hop a call, and leaks permits when calls are cancelled."""

    def __init__(self) -> None:
        super().__init__(max_concurrency=-1)


class OneAtATime(AllAtOnce):
    """Holds back a question's other calls, so that the Beta rule cancels them unsent."""

    def __init__(self) -> None:
        super().__init__()
        self._turn = asyncio.Lock()

    async def agenerate(self, *args: Any, **options: Any) -> Any:
        async with self._turn:
            for _ in range(4):  # The rule needs these turns of the loop to see the last reply.
                await asyncio.sleep(0)
            return await super().agenerate(*args, **options)


@asynccontextmanager
async def its_hub_vote(
    setup: Setup,
    rule: Any = its_hub.SelfConsistency,
    orchestrator: type[AllAtOnce] = AllAtOnce,
    **settings: float,
) -> AsyncIterator[Ask]:
    throttle = setup.throttle()

    class WideLM(its_hub.OpenAICompatibleLanguageModel):  # type: ignore[misc]
        def _get_session(self, loop: object) -> aiohttp.ClientSession:
            return session  # Its own stops at 100 connections, and has no setting.

    class ThrottledLM(WideLM):
        async def agenerate_single(self, *args: Any, **options: Any) -> Any:
            async with throttle:
                return await super().agenerate_single(*args, **options)

    lm = (ThrottledLM if setup.rpm else WideLM)(setup.url, "k", "m")

    async with setup.session() as session:
        yield its_hub_asker(lm, rule, orchestrator, **settings)


def its_hub_asker(lm: Any, rule: Any, orchestrator: type[AllAtOnce], **settings: float) -> Ask:
    async def ask(question: str) -> str | None:
        voter = rule(
            # Replies without an answer must not agree with each other.
            consistency_space_projection_func=lambda text: answer_in(text) or object(),
            orchestrator=orchestrator(),
            **settings,
        )
        return answer_in((await voter.ainfer(lm, question + _INSTRUCTION, BUDGET))["content"])

    return ask


def _fixed_vote(call: Callable[[Any], Awaitable[str]], setup: Setup) -> Ask:
    throttle = setup.throttle()

    async def throttled(messages: Any) -> str:
        async with throttle:
            return await call(messages)

    send = throttled if setup.rpm else call

    async def ask(question: str) -> str | None:
        messages = [{"role": "user", "content": question + _INSTRUCTION}]
        calls = (send(messages) for _ in range(BUDGET))
        replies = await asyncio.gather(*calls, return_exceptions=True)
        texts = [reply for reply in replies if isinstance(reply, str)]
        if not texts and isinstance(replies[0], Exception):
            raise replies[0]
        votes = Counter(filter(None, map(answer_in, texts)))
        return max(votes, key=votes.__getitem__, default=None)

    return ask


def answer_in(text: str) -> str | None:
    return found[1] if (found := _BOXED.search(text)) else None
