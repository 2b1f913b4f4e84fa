"""What every backend must do, whatever it says. Run each of CHECKS on an open backend."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from suffice.backends import Reply, Request

STORY = [{"role": "user", "content": "Tell me a long story about a fox."}]
"""The backend's reply to this must run to more than three tokens."""


@asynccontextmanager
async def opened(backend):
    if hasattr(backend, "open"):
        await backend.open()
    try:
        yield backend
    finally:
        if hasattr(backend, "close"):
            await backend.close()


async def ask(backend, messages=STORY, max_tokens=8, **fields):
    request = Request(messages, max_tokens, **fields)
    reply = await backend.complete(request)
    assert isinstance(reply, Reply)
    assert 1 <= len(reply.choices) <= request.n
    for text, finish, *_ in reply.choices:
        assert isinstance(text, str)
        assert finish in ("stop", "tool_calls", "length", "refused")
    if tokens := reply.tokens:
        assert all(type(count) is int and count >= 0 for count in tokens)
        assert tokens.reasoning <= tokens.completion
        assert tokens.cached + tokens.cache_write <= tokens.prompt
        assert max_tokens is None or tokens.completion <= max_tokens * request.n
    return reply


async def counts_its_tokens(backend):
    reply = await ask(backend)
    assert reply.choices[0].text
    assert reply.tokens.prompt > 0
    assert reply.tokens.completion > 0


async def stops_at_the_cap(backend):
    reply = await ask(backend, max_tokens=3)
    assert reply.choices[0].finish == "length"
    assert reply.tokens.completion == 3


async def counts_every_choice(backend):
    reply = await ask(backend, max_tokens=3, n=3)
    assert reply.tokens is None or reply.tokens.completion == 3 * len(reply.choices)


async def takes_a_conversation_and_leaves_it_unchanged(backend):
    turns = [("system", "Be kind {{x}}."), ("user", "Héllo 你好"), ("assistant", "Hi.")]
    messages = [{"role": role, "content": text} for role, text in turns] + STORY
    before = [dict(message) for message in messages]
    assert (await ask(backend, messages)).choices[0].text
    assert messages == before


async def serves_concurrent_calls(backend):
    replies = await asyncio.gather(*(ask(backend, max_tokens=cap) for cap in (1, 2, 3, 2)))
    assert [reply.tokens.completion for reply in replies] == [1, 2, 3, 2]


async def lets_cancellation_through(backend):
    task = asyncio.create_task(ask(backend))
    await asyncio.sleep(0)
    if task.cancel():  # A backend that never waits has finished already.
        with pytest.raises(asyncio.CancelledError):
            await task
    assert (await ask(backend)).choices[0].text


async def counts_its_openers(backend):
    async with opened(backend):
        await ask(backend)
    assert (await ask(backend)).choices[0].text


CHECKS = [
    counts_its_tokens,
    stops_at_the_cap,
    counts_every_choice,
    takes_a_conversation_and_leaves_it_unchanged,
    serves_concurrent_calls,
    lets_cancellation_through,
    counts_its_openers,
]
