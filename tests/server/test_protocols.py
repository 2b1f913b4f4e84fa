"""Every caller's protocol over every upstream's, through the official SDKs."""

import asyncio
import json
from contextlib import AsyncExitStack
from functools import partial

import aiohttp
import anthropic
import openai
import pytest
from hypothesis import given

from suffice import Budget, Model
from suffice.errors import InputError
from suffice.protocols.anthropic.caller import MessagesCaller
from suffice.protocols.openai_responses.caller import ResponsesCaller
from suffice.server import serve
from suffice.server.errors import ApiError
from suffice.server.request import PASSED_ON, ChatRequest
from tests.backends.protocol_servers import blocks_of
from tests.backends.test_fuzz import damaged, seeded
from tests.backends.tool_loop import ANSWER, UPSTREAMS, ToolLoop
from tests.clients.loops import SDKS
from tests.servers import Break, Say, error

KEY = "proxy-key"
ASKED = [{"role": "user", "content": "What is 3 + 4?"}]
BODIES = {
    "/v1/chat/completions": {"model": "m", "messages": ASKED},
    "/v1/responses": {"model": "m", "input": ASKED},
    "/v1/messages": {"model": "m", "messages": ASKED, "max_tokens": 100},
}
THOUGHTS = {
    "anthropic": {"type": "thinking", "thinking": "Hm, well.", "signature": "c2ln"},
    "openai-responses": {
        "type": "reasoning",
        "id": "rs_1",
        "summary": [],
        "encrypted_content": "x",
    },
}
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
IMAGE = "data:image/png;base64,AAAA"


class Rig:
    def __init__(self, upstream, url, http, results):
        self.upstream, self.url, self.http, self.results = upstream, url, http, results
        self.root = url.removesuffix("/v1")

    def post(self, path, **fields):
        return self.http.post(path, json={**BODIES[path], **fields})

    def anthropic(self):
        return anthropic.AsyncAnthropic(base_url=self.root, api_key=KEY, max_retries=0)

    def openai(self):
        return openai.AsyncOpenAI(base_url=self.url, api_key=KEY, max_retries=0)


@pytest.fixture
async def start():
    async with AsyncExitStack() as stack:

        async def start(prefix, script="The answer is 7.", stream=False, **settings):
            enter, results = stack.enter_async_context, []
            upstream = await enter(UPSTREAMS[prefix](script))
            address = {"base_url": upstream.url, "api_key": "upstream-key", "stream": stream}
            model = Model(f"{prefix}:m", **address, price=(1, 5), retry_seconds=1)
            url = await enter(serve(model, api_key=KEY, on_result=results.append, **settings))
            http = aiohttp.ClientSession(url.removesuffix("v1"), headers={"x-api-key": KEY})
            return Rig(upstream, url, await enter(http), results)

        yield start


@pytest.mark.parametrize(("stream", "budget"), [(False, 8), (True, 8), (True, 1)])
@pytest.mark.parametrize("caller", SDKS)
@pytest.mark.parametrize("prefix", UPSTREAMS)
async def test_a_tool_loop_keeps_its_reasoning(start, prefix, caller, stream, budget):
    rig = await start(prefix, ToolLoop(prefix), stream, budget=budget)
    address = {"base_url": rig.root if caller == "anthropic" else rig.url, "api_key": KEY}
    assert await asyncio.to_thread(SDKS[caller], "m", stream, **address) == ANSWER
    assert len(rig.upstream.requests) >= (3 if budget == 1 else 6)


@pytest.mark.parametrize("budget", [1, 8])
async def test_a_providers_own_clients_get_its_reasoning_untouched(start, budget):
    thought = THOUGHTS["anthropic"]
    rig = await start("anthropic", Say(extra={"thoughts": [thought]}), budget=budget)
    asked = {**BODIES["/v1/messages"], "thinking": {"type": "adaptive"}}
    async with rig.anthropic() as client, client.messages.stream(**asked) as events:
        first, text = (await events.get_final_message()).content
    assert (first.to_dict(), text.text) == (thought, "The answer is 7.")
    assert rig.upstream.requests[0]["thinking"] == {"type": "adaptive"}

    thought = THOUGHTS["openai-responses"]
    rig = await start("openai-responses", Say(extra={"thoughts": [thought]}), budget=budget)
    async with rig.openai() as client, client.responses.stream(**BODIES["/v1/responses"]) as events:
        response = await events.get_final_response()
    assert (response.output[0].to_dict(), response.output_text) == (thought, "The answer is 7.")
    assert rig.upstream.requests[0]["store"] is False


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/responses"])
async def test_foreign_reasoning_returns_with_a_reply_that_calls_no_tool(start, path):
    rig = await start("deepseek", Say(extra={"reasoning_content": "Hm."}), budget=1)
    reply = await (await rig.post(path)).json()
    if path == "/v1/messages":
        anthropic.types.Message.model_validate(reply)
        turn = {"messages": [*ASKED, {"role": "assistant", "content": reply["content"]}, *ASKED]}
    else:
        openai.types.responses.Response.model_validate(reply)
        turn = {"input": [*ASKED, *reply["output"], *ASKED]}
    await rig.post(path, **turn)
    said = {"role": "assistant", "content": "The answer is 7.", "reasoning_content": "Hm."}
    assert rig.upstream.requests[1]["messages"] == [*ASKED, said, *ASKED]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", BODIES)
async def test_the_vote_is_in_the_headers(start, path, stream):
    rig = await start("anthropic")
    headers = (await rig.post(path, stream=stream)).headers
    (result,) = rig.results
    assert headers["x-suffice-stop-reason"] == "settled"
    assert float(headers["x-suffice-confidence"]) == round(result.confidence, 4)
    assert float(headers["x-suffice-usd"]) == result.usage.usd > 0


@pytest.mark.parametrize("settings", [{"suffice": {"budget": 1}}, {"temperature": 0}])
@pytest.mark.parametrize("path", BODIES)
@pytest.mark.parametrize("prefix", list(UPSTREAMS)[:4])
async def test_an_unvoted_request_streams_as_it_is_written(start, prefix, path, settings):
    rig = await start(prefix, "Marker\n\ndata: [DONE] and the answer is 7.", budget=Budget(usd=1))
    rig.upstream.pause = "answer", (go_on := asyncio.Event())
    response = await rig.post(path, stream=True, **settings)
    while b"Marker" not in await response.content.readline():
        pass
    assert not rig.results
    go_on.set()
    lines = (await response.read()).splitlines()
    assert lines.count(b"data: [DONE]") == (path == "/v1/chat/completions")
    (result,) = rig.results
    bill = (rig.upstream.prompt_tokens + 5 * rig.upstream.completion_tokens) / 1e6
    assert (result.answer, result.usage.usd) == ("7", pytest.approx(bill))


async def test_a_stream_that_breaks_is_an_error_and_is_not_begun_again(start):
    rig = await start("deepseek", [Break(), Say()], budget=1)
    async with rig.anthropic() as client:
        with pytest.raises(anthropic.APIStatusError, match="api_error"):
            [_ async for _ in await client.messages.create(**BODIES["/v1/messages"], stream=True)]
    rig.upstream.play([Break(), Say()])
    async with rig.openai() as client:
        with pytest.raises(openai.APIError, match="upstream"):
            [_ async for _ in await client.responses.create(**BODIES["/v1/responses"], stream=True)]
    assert len(rig.upstream.requests) == 2
    assert all(result.usage.usd > 0 for result in rig.results)


async def test_images_and_structured_output(start):
    rig = await start("deepseek", '{"n": 7}')
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"},
    }
    form = {"type": "json_schema", "schema": SCHEMA}
    as_messages = {
        "messages": [{"role": "user", "content": [image]}],
        "output_config": {"format": form},
    }
    as_responses = {
        "input": [{"role": "user", "content": [{"type": "input_image", "image_url": IMAGE}]}],
        "text": {"format": {**form, "name": "reply"}},
    }
    for path, fields in ("/v1/messages", as_messages), ("/v1/responses", as_responses):
        reply = await (await rig.post(path, **fields)).json()
        assert json.loads(reply["suffice"]["answer"]) == {"n": 7}
        sent = rig.upstream.requests[-1]
        assert sent["messages"][0]["content"] == [
            {"type": "image_url", "image_url": {"url": IMAGE}}
        ]
        assert sent["response_format"]["json_schema"] == {"name": "reply", "schema": SCHEMA}


async def test_a_callers_cache_marks_and_usage(start):
    rig = await start("anthropic")
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    system = [{"type": "text", "text": "word " * 2000, **mark}]
    tools = [{"name": "f", "input_schema": {"type": "object"}, **mark}]
    usage = (await (await rig.post("/v1/messages", system=system, tools=tools)).json())["usage"]
    assert blocks_of(rig.upstream.requests[0])[:2] == tools + system
    names = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
    assert [usage[name] for name in names] == [0, 2005, 2005 * (len(rig.upstream.requests) - 1)]
    assert len(rig.upstream.requests) > 1


@pytest.mark.parametrize(
    ("prefix", "counts"), [("anthropic", True), ("anthropic", False), ("gemini", False)]
)
async def test_counting_tokens(start, prefix, counts):
    rig = await start(prefix)
    rig.upstream.counts = counts
    async with rig.anthropic() as client:
        raw = await client.messages.with_raw_response.count_tokens(model="m", messages=ASKED)
        tokens = (await raw.parse()).input_tokens
    async with rig.openai() as client:
        assert (
            await client.responses.input_tokens.count(model="m", input=ASKED)
        ).input_tokens == tokens
    assert raw.headers["x-suffice-estimated"] == ("false" if counts else "true")
    assert tokens == 5 if counts else 5 < tokens < 25
    assert not rig.upstream.requests


@pytest.mark.parametrize(
    ("path", "fields", "named"),
    [
        ("/v1/responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("/v1/responses", {"conversation": "c"}, "conversation"),
        ("/v1/responses", {"background": True}, "background"),
        ("/v1/responses", {"input": [{"type": "item_reference", "id": "x"}]}, "item_reference"),
        ("/v1/responses", {"tools": [{"type": "web_search"}]}, "hosted"),
        ("/v1/responses", {"reasoning": {"mode": "pro"}}, "reasoning"),
        ("/v1/responses", {"service_tier": "priority"}, "service_tier"),
        ("/v1/messages", {"tools": [{"type": "web_search_20260209", "name": "w"}]}, "built-in"),
        ("/v1/messages", {"container": "c"}, "container"),
        ("/v1/messages", {"speed": "fast"}, "speed"),
        ("/v1/messages", {"native": {"anthropic": {"speed": "fast"}}}, "native"),
        ("/v1/messages", {"messages": [{"role": "user", "content": [{}]}]}, "'type' is missing"),
    ],
)
async def test_what_needs_state_or_hides_cost_gets_a_400(start, path, fields, named):
    rig = await start("anthropic")
    response = await rig.post(path, **fields)
    body = await response.json()
    assert (response.status, body["error"]["type"]) == (400, "invalid_request_error")
    assert named in body["error"]["message"]
    assert ("type" in body) is (path == "/v1/messages")
    assert not rig.upstream.requests


async def test_anthropics_errors_have_its_shape(start):
    rig = await start("deepseek", error(401, "Bad key upstream-key."))
    post = partial(rig.http.post, json=BODIES["/v1/messages"])
    for response, status, kind in [
        (await post("/v1/messages", headers={"x-api-key": "no"}), 401, "authentication_error"),
        (
            await post("/v1/messages/count_tokens", headers={"x-api-key": ""}),
            401,
            "authentication_error",
        ),
        (await post("/v1/messages/batches"), 404, "not_found_error"),
        (await rig.post("/v1/messages", model="other"), 404, "not_found_error"),
        (await post("/v1/messages"), 502, "api_error"),
    ]:
        body = await response.json()
        assert (response.status, body["type"], body["error"]["type"]) == (status, "error", kind)
        assert "upstream-key" not in body["error"]["message"]


async def test_a_malformed_first_sample_does_not_end_the_vote(start):
    call = {"id": "a", "function": {"name": "f", "arguments": "{}"}}
    bad = error(400, "Failed to call a function.", code="tool_use_failed")
    rig = await start("deepseek", [bad, Say(None, "tool_calls", tool_calls=[call])])
    tools = [{"name": "f", "input_schema": {"type": "object"}}]
    reply = await (await rig.post("/v1/messages", tools=tools)).json()
    assert reply["content"] == [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]


def read_or_refuse(codec):
    try:
        request = ChatRequest.parse(codec, Budget(samples=4), PASSED_ON)
    except (ApiError, InputError):
        return
    assert request.messages


@seeded
@given(
    damaged(
        {
            **BODIES["/v1/messages"],
            "system": [{"type": "text", "text": "a"}],
            "tools": [{"name": "f", "input_schema": {}}],
            "tool_choice": {"type": "tool", "name": "f"},
            "output_config": {"effort": "low", "format": {"schema": {}}},
            "messages": [
                *ASKED,
                {"role": "assistant", "content": [THOUGHTS["anthropic"]]},
                {
                    "role": "assistant",
                    "content": [
                        {
                            "type": "tool_use",
                            "id": "a__suffice__W3t9LHt9XQ",
                            "name": "f",
                            "input": {},
                        }
                    ],
                },
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]},
            ],
        }
    ).filter(lambda body: isinstance(body, dict))
)
def test_damaged_messages_requests(body):
    read_or_refuse(MessagesCaller(body))


@seeded
@given(
    damaged(
        {
            "model": "m",
            "tools": [{"type": "function", "name": "f", "parameters": {}}],
            "text": {"format": {"type": "json_schema", "schema": {}}},
            "reasoning": {"effort": "low", "summary": "auto"},
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "a"}]},
                THOUGHTS["openai-responses"],
                {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "a", "output": "b"},
            ],
        }
    ).filter(lambda body: isinstance(body, dict))
)
def test_damaged_responses_requests(body):
    read_or_refuse(ResponsesCaller(body))
