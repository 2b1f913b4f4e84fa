"""Providers' prefixes and keys, and what a tool loop needs from each provider."""

import json

import pytest

from suffice import Model, solve
from suffice.backends import Choice, Request
from suffice.backends.exchange import Exchange
from suffice.errors import BackendUnavailable, BadKey
from tests.backends.contract import STORY, ask
from tests.backends.gemini_server import GeminiServer
from tests.backends.protocol_servers import MessagesServer
from tests.backends.test_chat import failure, protocol, streamed
from tests.backends.tool_loop import ANSWER, QUESTION, RESULTS, TOOLS, UPSTREAMS, ToolLoop
from tests.servers import ChatServer, Say, chunk, error, sse

KEYED = ["openai", "anthropic", "openrouter", "deepseek", "groq", "together", "fireworks"]
KEYED += ["xai", "mistral"]


@pytest.mark.parametrize("prefix", KEYED)
async def test_a_key_goes_only_to_its_own_provider(prefix, monkeypatch):
    for name in KEYED:
        monkeypatch.setenv(f"{name.upper()}_API_KEY", f"secret-of-{name}")
    monkeypatch.setenv("OPENAI_ORG_ID", "secret-of-openai")
    # Nothing is sent to the provider's own address, so its headers are read from the backend.
    held = " ".join(Model(f"{prefix}:m").backend._headers.values())
    assert [name for name in KEYED if f"secret-of-{name}" in held] == [prefix]
    async with (MessagesServer if prefix == "anthropic" else ChatServer)() as server:
        await ask(Model(f"{prefix}:m", base_url=server.url).backend)
    assert "secret" not in " ".join(server.headers[0].values())


async def test_the_environments_address_gets_its_key(monkeypatch):
    async with MessagesServer(error(401, "No.")) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "secret")
        with pytest.raises(BadKey, match="ANTHROPIC_API_KEY"):
            await ask(Model("anthropic:m").backend)
    assert (server.paths, server.headers[0]["x-api-key"]) == (["/v1/messages"], "secret")


async def test_a_services_quirks():
    async with ChatServer() as server:
        backend = Model("mistral:m", base_url=server.url).backend
        await ask(backend, params={"seed": 5, "store": False})
    assert server.requests == [{"model": "m", "messages": STORY, "random_seed": 5, "max_tokens": 8}]


def test_openai_gets_no_other_protocols_fields():
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    marked = {"type": "text", "text": "Here.", "cache_control": {"type": "ephemeral"}}
    result = {"role": "tool", "tool_call_id": "a", "content": [marked, image], "is_error": True}
    body = json.loads(Exchange(protocol(official=True), Request([result])).content)
    assert body["messages"] == [
        {"role": "tool", "tool_call_id": "a", "content": "Here."},
        {"role": "user", "content": [image]},
    ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prefix", UPSTREAMS)
async def test_the_librarys_tool_loop(prefix, stream):
    params = {"tools": [{"type": "function", "function": tool} for tool in TOOLS]}
    messages = [{"role": "user", "content": QUESTION}]
    async with UPSTREAMS[prefix](ToolLoop(prefix)) as server:
        model = Model(f"{prefix}:m", base_url=server.url, api_key="k", params=params, stream=stream)
        for name, outcome in RESULTS.items():
            message = json.loads((await solve(messages, model=model, kind="tool_call")).text)
            (call,) = message["tool_calls"]
            assert call["function"]["name"] == name
            messages.append({"role": "assistant", **message})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": outcome})
        assert (await solve(messages, model=model)).text == ANSWER


def piece(index, call_id=None, name=None, arguments=None):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, "a", "clock", ""), piece(0, "b", "stock", '{"item":'), piece(0, arguments="1}")],
        [piece(0, "a", "clock"), piece(1, "b", "stock", '{"item":'), piece(2, arguments="1}")],
        [piece(0, "a", "clock"), piece(1, "b", "stock", {"item": 1})],
        [piece(0, "a", "clock"), piece(1, "b", "stock", '{"item":'), piece(1, "c", None, "1}")],
        [piece(0, "a", "clock"), piece(1, "b", "stock", '{"item":'), piece(1, "b", "stock", "1}")],
    ],
)
def test_streamed_calls_are_told_apart(pieces):
    events = [chunk({"tool_calls": [each]}) for each in pieces]
    (choice,) = streamed(sse(*events, chunk({}, "tool_calls"))).choices
    calls = [call[:3] for call in choice.tool_calls]
    assert calls == [("a", "clock", ""), ("b", "stock", '{"item":1}')]


def test_streamed_reasoning_details_and_signatures_are_kept():
    head, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted"}
    details = [{**head, "text": "a"}, {**head, "text": "b"}, {**head, "signature": "s"}, sealed]
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    events = [chunk({"reasoning_details": [each]}) for each in details]
    events.append(chunk({"tool_calls": [piece(0, "a", "f", "{}") | signed]}, "tool_calls"))
    (choice,) = streamed(sse(*events)).choices
    assert choice.opaque == {
        "reasoning_details": [{**head, "text": "ab", "signature": "s"}, sealed]
    }
    assert choice.tool_calls[0].opaque == signed


async def test_gemini_gets_results_by_id_and_in_order():
    calls = [{"id": name, "function": {"name": "stock", "arguments": "{}"}} for name in "ab"]
    results = [{"role": "tool", "tool_call_id": name, "content": name} for name in "ba"]
    messages = [*STORY, {"role": "assistant", "tool_calls": calls}, *results]
    async with GeminiServer() as server:
        backend = Model("gemini:m", base_url=server.url, api_key="k").backend
        await ask(
            backend, messages, params={"user": "u", "store": False, "parallel_tool_calls": True}
        )
    given = [part["functionResponse"] for part in server.requests[0]["contents"][2]["parts"]]
    assert [(each["id"], each["response"]["output"]) for each in given] == [("a", "a"), ("b", "b")]


@pytest.mark.parametrize(
    ("prefix", "bad"),
    [
        ("groq", error(400, "Failed to call a function.", code="tool_use_failed")),
        ("groq", error(400, "Failed to generate JSON.", code="json_validate_failed")),
        ("gemini", Say(None, "MALFORMED_FUNCTION_CALL")),
    ],
)
async def test_a_malformed_sample_is_one_lost_vote(prefix, bad):
    async with (GeminiServer if prefix == "gemini" else ChatServer)([bad, bad, Say()]) as server:
        model = Model(f"{prefix}:m", base_url=server.url, api_key="k")
        assert (await ask(model.backend)).choices == [Choice("")]
        result = await solve("What is 3 + 4?", model=model)
    assert result.answer == "7"
    assert [sample.outcome for sample in result.samples].count("no_answer") == 1


def test_groqs_lack_of_capacity_passes():
    assert type(failure(498, "Flex tier capacity exceeded")) is BackendUnavailable
