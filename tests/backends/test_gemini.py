"""The real google-genai SDK against a loopback server."""

import json
import random
import sys
from copy import deepcopy

import pytest

from suffice.backends import Choice, Tokens
from suffice.backends.gemini import GeminiBackend
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    BadKey,
    ChoicesRefused,
    InputError,
    MissingExtra,
    NoCapacity,
    PromptTooLong,
    QuotaExhausted,
    RateLimited,
)
from tests.backends.contract import ask, opened
from tests.backends.gemini_server import GeminiServer, candidate, google_error
from tests.backends.test_fuzz import places
from tests.servers import Say, Status, sse

SCHEMA = {"type": "object", "properties": {"snake_case": {"type": "integer"}}}
WAIT = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "36.5s"}


def showing(url):
    parts = [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {"url": url}}]
    return [{"role": "user", "content": parts}]


@pytest.fixture
async def server():
    async with GeminiServer() as server:
        yield server


@pytest.fixture(params=[False, True], ids=["plain", "stream"])
def stream(request):
    return request.param


@pytest.fixture
async def backend(server, stream):
    backend = GeminiBackend("m", base_url=server.url, api_key="k", stream=stream)
    async with opened(backend):
        yield backend


@pytest.fixture
def respond(server, stream):
    return lambda body: server.play(Status(200, sse(body) if stream else body))


async def test_messages_and_parameters(backend, server):
    turns = [("system", "Be brief."), ("user", "a"), ("assistant", "b"), ("user", "c")]
    params = {
        "temperature": 0,
        "top_p": 0.5,
        "stop": "END",
        "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}},
    }
    await ask(backend, [{"role": role, "content": text} for role, text in turns], params=params)
    (body,) = server.requests
    assert body["systemInstruction"]["parts"] == [{"text": "Be brief."}]
    said = [(turn["role"], turn["parts"][0]["text"]) for turn in body["contents"]]
    assert said == [("user", "a"), ("model", "b"), ("user", "c")]
    assert list(body["generationConfig"].pop("thinkingConfig").values()) == ["LOW"]
    assert body["generationConfig"] == {
        "temperature": 0,
        "topP": 0.5,
        "stopSequences": ["END"],
        "maxOutputTokens": 8,
        "responseMimeType": "application/json",
        "responseJsonSchema": SCHEMA,
    }


async def test_images(backend, server):
    link = f"{server.url}/cat.jpg?size=2"
    for url in ("data:image/png;base64,iVBORw0K", link):
        await ask(backend, showing(url))
    inline, linked = (body["contents"][0]["parts"][1] for body in server.requests)
    assert set(inline["inlineData"].values()) == {"image/png", "iVBORw0K"}
    assert set(linked["fileData"].values()) == {"image/jpeg", link}


async def test_a_tool_call_and_its_result(backend, server, respond):
    part = {"functionCall": {"name": "f", "args": {"snake_case": 1}}, "thoughtSignature": "c2ln"}
    respond({"candidates": [candidate([part], "STOP")]})
    tools = [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]
    params = {"tools": tools, "tool_choice": "required"}
    message = json.loads((await ask(backend, params=params)).choices[0].to_text())
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "2"}
    question = {"role": "user", "content": "a"}
    await ask(backend, [question, {"role": "assistant", **message}, result])
    first, second = server.requests
    assert SCHEMA in first["tools"][0]["functionDeclarations"][0].values()
    assert first["toolConfig"] == {"functionCallingConfig": {"mode": "ANY"}}
    answered = {"functionResponse": {"name": "f", "response": {"output": "2"}}}
    assert [turn["parts"] for turn in second["contents"][1:]] == [[part], [answered]]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"params": {"logit_bias": {}}}, "logit_bias"),
        ({"params": {"reasoning_effort": "max"}}, "reasoning_effort"),
        ({"params": {"temperature": "hot"}}, "temperature"),
        ({"params": {"tools": [1]}}, "tools"),
        ({"messages": [{"role": "system", "content": "a"}]}, "user"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "image_url"),
        ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "input_audio"),
        ({"messages": showing("data:application/pdf;base64,AAAA")}, "data:image"),
        ({"messages": showing("data:image/png;base64,?")}, "base64"),
        ({"messages": showing("cat.png")}, "link"),
    ],
)
async def test_what_gemini_cannot_take(backend, server, fields, named):
    with pytest.raises(InputError, match=named):
        await ask(backend, **fields)
    assert not server.requests


async def test_no_automatic_continuation(backend, server, respond):
    cut = candidate([{"text": "So"}], "CONTINUATION") | {"continuationToken": "bW9yZQ=="}
    respond({"candidates": [cut]})
    assert (await ask(backend)).choices == [Choice("So", "length")]
    assert len(server.requests) == 1


async def test_a_blocked_prompt(backend, respond):
    usage = {"promptTokenCount": 9, "totalTokenCount": 9}
    respond({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": usage})
    reply = await ask(backend)
    assert (reply.choices, reply.tokens) == ([Choice("", "refused")], Tokens(9, 0))


@pytest.mark.filterwarnings("ignore:NEW is not a valid")
async def test_an_unknown_finish_is_cut_off(backend, server):
    server.play(Say("7", "NEW"))
    assert (await ask(backend)).choices == [Choice("7", "length")]


@pytest.mark.parametrize(("candidates", "total"), [(2, 17), (7, 17), (2, None)])
async def test_thoughts_are_counted_once(backend, respond, candidates, total):
    counts = {"prompt": 10, "candidates": candidates, "thoughts": 5, "total": total}
    usage = {f"{name}TokenCount": count for name, count in counts.items()}
    respond({"candidates": [candidate([{"text": "7"}], "STOP")], "usageMetadata": usage})
    assert (await ask(backend)).tokens == Tokens(10, 7, 5)


def over_quota(quota):
    violations = {"violations": [{"quotaId": quota}]}
    return google_error(429, "RESOURCE_EXHAUSTED", "Check your quota and billing", violations, WAIT)


def invalid(message, *details):
    return google_error(400, "INVALID_ARGUMENT", message, *details)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (over_quota("GenerateRequestsPerMinutePerProjectPerModel"), RateLimited),
        (over_quota("GenerateRequestsPerDayPerProjectPerModel"), QuotaExhausted),
        (google_error(402, "RESOURCE_EXHAUSTED", "Credits are depleted."), QuotaExhausted),
        (invalid("Expired.", {"reason": "API_KEY_INVALID"}), BadKey),
        (invalid("The input token count (9) exceeds the maximum allowed (8)."), PromptTooLong),
        (invalid("Multiple candidates is not enabled for this model"), ChoicesRefused),
    ],
)
async def test_errors(backend, server, fault, expected):
    server.play(fault)
    with pytest.raises(expected) as raised:
        await ask(backend, n=2)
    assert expected is not RateLimited or raised.value.retry_after == 36.5


@pytest.mark.parametrize(("asked", "sent"), [("flex", "flex"), ("default", "standard")])
async def test_tiers(backend, server, respond, stream, asked, sent):
    body = {"candidates": [candidate([{"text": "7"}], "STOP")]}
    respond(body | {"usageMetadata": {"serviceTier": sent}})
    assert (
        await ask(backend, params={"service_tier": asked, "prompt_cache_key": "a"})
    ).tier == sent
    assert server.requests[0]["serviceTier"] == sent
    server.play(Status(200, sse(body) if stream else body, {"X-Gemini-Service-Tier": "priority"}))
    assert (await ask(backend)).tier == "priority"


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (google_error(503, "UNAVAILABLE", "High demand."), NoCapacity),
        (google_error(429, "RESOURCE_EXHAUSTED", "Resource has been exhausted."), NoCapacity),
        (over_quota("GenerateRequestsPerMinutePerProjectPerModel"), RateLimited),
    ],
)
async def test_flex_refusals(backend, server, fault, expected):
    server.play(fault)
    with pytest.raises(expected):
        await ask(backend, params={"service_tier": "flex"})


async def test_an_error_in_a_stream(server):
    first = {"candidates": [candidate([{"text": "So"}])]}
    server.play(Status(200, sse(first, google_error(503, "UNAVAILABLE", "Overloaded.").body)))
    with pytest.raises(BackendUnavailable, match="Overloaded") as raised:
        await ask(GeminiBackend("m", base_url=server.url, api_key="k", stream=True))
    assert raised.value.maybe_billed


@pytest.mark.filterwarnings("ignore::UserWarning")
async def test_any_field_may_be_malformed(backend, server, respond):
    whole = server.document({}, [Say("7", reasoning=2, cached=1)], 4, 3)
    draw = random.Random(0)
    for spot in range(len(list(places(whole)))):
        for junk in draw.sample([None, -1, "x", [], [1], {"a": 1}, 0.5], 3):
            body = deepcopy(whole)
            container, key = list(places(body))[spot]
            container[key] = junk
            respond(body)
            try:
                tokens = (await ask(backend)).tokens
            except BackendError as error:
                assert error.maybe_billed
            else:
                assert tokens is None or tokens.completion == 3


async def test_the_environments_key_goes_only_to_its_own_url(server, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "second")
    monkeypatch.setenv("GOOGLE_API_KEY", "first")
    with pytest.raises(BadKey, match="api_key"):
        await ask(GeminiBackend("m", base_url=server.url))
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url + "/v1beta")
    await ask(GeminiBackend("m"))
    assert [headers["x-goog-api-key"] for headers in server.headers] == ["first"]


@pytest.mark.parametrize("name", ["", "../files", "m?x=1", "m#"])
def test_a_name_stays_a_name(name):
    with pytest.raises(InputError, match="name"):
        GeminiBackend(name, base_url="http://127.0.0.1", api_key="k")


async def test_a_missing_sdk(server, monkeypatch):
    monkeypatch.delitem(sys.modules, "suffice.backends.gemini.client", raising=False)
    monkeypatch.setitem(sys.modules, "google.genai", None)
    with pytest.raises(MissingExtra, match="gemini"):
        await GeminiBackend("m", base_url=server.url, api_key="k").open()
