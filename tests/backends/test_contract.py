"""One suite for every remote backend. The SDKs are real; the servers are ours, on loopback."""

import asyncio
import json
import traceback
from contextlib import AsyncExitStack

import anthropic
import google.genai
import openai
import pytest

from suffice import Model, solve
from suffice.backends import Choice, Request, Tokens
from suffice.backends.gemini import GeminiBackend
from suffice.backends.openai import OpenAIBackend
from suffice.backends.openai_client import OpenAIClientBackend
from suffice.backends.replicas import Replicas
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    BadKey,
    QuotaExhausted,
    RateLimited,
    UnknownModel,
)
from suffice.testing import FakeModel
from tests.backends.contract import CHECKS, STORY, ask, opened
from tests.backends.gemini_server import GeminiServer
from tests.backends.protocol_servers import MessagesServer, ResponsesServer
from tests.backends.tool_loop import ANSWER, UPSTREAMS, ToolLoop
from tests.clients.loops import SDKS
from tests.servers import (
    Break,
    ChatServer,
    Drop,
    Flood,
    Garble,
    Hang,
    Say,
    Status,
    error,
    until,
    words,
)

KEY = "test-key-0123456789"
LONG = "Once upon a time a fox lived in a wood by the sea."
KINDS = ["http", "openai", "gemini", "messages", "messages-sdk", "responses"]
KINDS += [f"{kind}-stream" for kind in KINDS] + ["azure", "replicas", "responses-sdk"]
SERVERS = {"gemini": GeminiServer, "messages": MessagesServer, "responses": ResponsesServer}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
async def server(kind):
    async with SERVERS.get(kind.partition("-")[0], ChatServer)(LONG) as server:
        yield server


@pytest.fixture
async def backend(kind, server):
    stream = kind.endswith("-stream")
    remote = {"base_url": server.url, "api_key": KEY}
    async with AsyncExitStack() as stack:
        match kind.removesuffix("-stream"):
            case "http":
                backend = OpenAIBackend("m", **remote, stream=stream)
            case "gemini":
                backend = GeminiBackend("m", **remote, stream=stream)
            case "messages":
                backend = Model("anthropic:m", **remote, stream=stream).backend
            case "responses":
                backend = Model("openai-responses:m", **remote, stream=stream).backend
            case "messages-sdk":
                client = await stack.enter_async_context(anthropic.AsyncAnthropic(**remote))
                backend = Model("anthropic:m", client=client, stream=stream).backend
            case "responses-sdk":
                client = await stack.enter_async_context(openai.AsyncOpenAI(**remote))
                backend = Model("openai-responses:m", client=client).backend
            case "replicas":
                backend = Replicas([OpenAIBackend("m", **remote) for _ in range(2)])
            case "openai":
                client = await stack.enter_async_context(openai.AsyncOpenAI(**remote))
                backend = OpenAIClientBackend("m", client, stream=stream)
            case "azure":
                client = openai.AsyncAzureOpenAI(
                    azure_endpoint=server.url, api_key=KEY, api_version="2026-01-01"
                )
                backend = OpenAIClientBackend("m", await stack.enter_async_context(client))
        yield await stack.enter_async_context(opened(backend))
    await until(lambda: server.connections == 0)


@pytest.mark.parametrize("check", CHECKS)
async def test_generic_contract(backend, check):
    await check(backend)


@pytest.mark.parametrize("check", CHECKS)
async def test_the_fake_model(check):
    await check(FakeModel(LONG).backend)


async def test_a_vote_through_the_runtime(backend, server):
    server.play([Drop(), Say(None), "The answer is 7."])
    result = await solve("What is 3 + 4?", budget=16, model=Model(backend, max_tokens=50))
    assert result.answer == "7"
    assert result.usage.completion_tokens >= server.completion_tokens > 0


async def test_text_and_tokens(backend, server):
    server.play(Say("Ça fait\n7 \u2028🦊.", reasoning=5, cached=2))
    reply = await ask(backend, max_tokens=None)
    assert reply.choices == [Choice("Ça fait\n7 \u2028🦊.")]
    assert reply.tokens == Tokens(server.prompt_tokens, 9, reasoning=5, cached=2)


async def test_several_choices_are_one_request(backend, server):
    server.play(["one", "two", "three"])
    reply = await ask(backend, n=3)
    assert [choice.text for choice in reply.choices] == ["one", "two", "three"][
        : 3 if backend.traits.choices else 1
    ]
    assert len(server.requests) == 1


async def test_text_is_passed_on_as_it_comes(backend):
    pieces = []
    await ask(backend, max_tokens=50, on_text=pieces.append)
    assert [piece.text for piece in pieces] == words(LONG)


async def test_counting_tokens_is_exact_or_declined(backend, kind):
    if kind != "azure":  # Its counting route is a part of Responses, which this server lacks.
        counts = kind.startswith(("messages", "responses"))
        assert await backend.count_tokens(Request(STORY)) == (8 if counts else None)


@pytest.mark.parametrize(
    ("say", "finish"),
    [
        (Say(None), "stop"),
        (Say(None, refusal="No."), "refused"),
        (Say("It is 7", finish="content_filter"), "refused"),
        (Say("It is 7", reasoning=100), "length"),
    ],
)
async def test_unusable_replies_are_replies(backend, server, say, finish):
    server.play(say)
    (choice,) = (await ask(backend)).choices
    assert choice.finish == finish
    assert finish == "refused" or choice.text == ""


async def test_tool_calls(backend, server):
    function = {"name": "add", "arguments": '{"a": 1, "b": 2}'}
    server.play(Say(None, "tool_calls", tool_calls=[{"id": "c", "function": function}] * 2))
    (choice,) = (await ask(backend)).choices
    message = json.loads(choice.to_text())
    assert (choice.finish, message["content"]) == ("tool_calls", None)
    calls = [call["function"] for call in message["tool_calls"]]
    assert [(c["name"], json.loads(c["arguments"])) for c in calls] == [
        ("add", {"a": 1, "b": 2})
    ] * 2


@pytest.mark.parametrize(
    ("fault", "expected", "billed"),
    [
        (Status(401), BadKey, False),
        (Status(402), QuotaExhausted, False),
        (Status(404), UnknownModel, False),
        (Status(400), BackendError, False),
        (Status(429), RateLimited, False),
        (Status(500), BackendUnavailable, False),
        (Status(502, b"<html>\xff Bad gateway"), BackendUnavailable, False),
        (Status(403, b"<html>You have no permission."), BackendError, False),
        (Status(504, b"<html>Gateway Time-out"), BackendUnavailable, True),
        (Drop(), BackendUnavailable, True),
        (Break(), BackendUnavailable, True),
        (Garble(), BackendUnavailable, True),
        (Status(200, b""), BackendUnavailable, True),
        (Status(200, [1]), BackendUnavailable, True),
    ],
)
async def test_faults_are_classified_and_never_retried(backend, server, fault, expected, billed):
    server.play([fault, LONG])
    with pytest.raises(BackendError) as raised:
        await ask(backend)
    assert type(raised.value) is expected
    assert raised.value.maybe_billed is billed
    assert len(server.requests) == 1
    assert (await ask(backend)).choices[0].text


async def test_a_403_is_not_blamed_on_a_key_that_has_worked(backend, server):
    server.play([LONG, error(403, "Permission denied.")])
    await ask(backend, affinity="question")
    with pytest.raises(BackendError) as raised:
        await ask(backend, affinity="question")
    assert type(raised.value) is BackendError


async def test_a_dead_server_bills_nothing(backend, server):
    await server.kill()
    with pytest.raises(BackendUnavailable, match="Can't connect") as raised:
        await ask(backend)
    assert not raised.value.maybe_billed


@pytest.mark.parametrize(
    "fault",
    [
        error(401, f"Incorrect key {KEY}."),
        error(500, "x" * 490 + KEY),
        Status(400, {"sent": {"Authorization": f"Bearer {KEY}"}}),
        error(200, KEY),
        Status(200, KEY.encode()),
    ],
)
async def test_an_echoed_key_is_hidden(backend, server, fault):
    server.play(fault)
    with pytest.raises(BackendError) as raised:
        await ask(backend)
    assert KEY in " ".join(server.headers[0].values())
    shown = traceback.format_exception(raised.value)
    account = getattr(backend, "account", None)
    assert KEY[:8] not in repr([shown, raised.value.__context__, backend, account])


async def test_redirects_are_not_followed(backend, server):
    async with type(server)() as other:
        server.play(Status(307, headers={"Location": f"{other.url}/chat/completions"}))
        with pytest.raises(BackendError, match="redirects to"):
            await ask(backend)
        assert other.connections == 0
        assert not other.requests


async def test_cancelling_closes_the_connection(backend, server):
    server.play(Hang())
    call = asyncio.create_task(ask(backend))
    await until(lambda: server.active)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: server.connections == server.active == 0)


async def test_an_endless_reply_is_cut_off(backend, server):
    server.play(Flood())
    reply = await ask(backend)
    assert (reply.choices, reply.tokens) == ([Choice("", "length")], None)
    await until(lambda: server.connections == 0)


async def test_connections_are_used_again(backend, server):
    for _ in range(4):
        await ask(backend, affinity="question")
    assert len(set(server.peers)) < 4


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("caller", ["anthropic", "openai-responses"])
async def test_the_official_sdks_accept_our_servers(caller, stream):
    async with UPSTREAMS[caller](ToolLoop(caller)) as server:
        text = await asyncio.to_thread(SDKS[caller], "m", stream, base_url=server.url, api_key=KEY)
    assert text == ANSWER


@pytest.mark.parametrize("stream", [False, True])
async def test_a_gemini_client_for_vertex(stream):
    class Vertex(GeminiServer):
        route = "/{path:.*}"

    async with Vertex([LONG, Status(503)]) as server:
        options = {"base_url": server.url, "retry_options": {"attempts": 3}}
        client = google.genai.Client(vertexai=True, api_key=KEY, http_options=options)
        async with client.aio:
            backend = Model("gemini:m", client=client, stream=stream).backend
            assert (await ask(backend, max_tokens=50)).choices == [Choice(LONG)]
            with pytest.raises(BackendUnavailable):
                await ask(backend)
    assert len(server.requests) == 2
    assert "publishers/google/models/m:" in server.paths[0]
