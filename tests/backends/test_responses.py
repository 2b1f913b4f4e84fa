"""The Responses protocol, and when it is chosen."""

import json

import pytest
from yarl import URL

from suffice import Model, solve
from suffice.backends import Request
from suffice.backends.exchange import Exchange
from suffice.errors import RateLimited
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.openai_chat.codec import ChatCodec
from tests.backends.contract import STORY
from tests.backends.protocol_servers import ResponsesServer
from tests.backends.test_chat import receive
from tests.servers import Say, error, sse

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]


def chat(model="m", official=False, stream=False):
    endpoint = Endpoint(model, URL("http://127.0.0.1/v1"), None, "")
    return ChatCodec(endpoint, official=official, stream=stream)


def test_a_request():
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": [image]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "7"},
    ]
    form = {"type": "json_schema", "json_schema": {"name": "n", "schema": {}}}
    params = {"tools": TOOLS, "reasoning_effort": "low", "response_format": form, "seed": 1}
    params["tool_choice"] = {"type": "function", "function": {"name": "f"}}
    shown = {"type": "input_image", "image_url": "https://example.com/a.png", "detail": "auto"}
    assert json.loads(Exchange(chat().responses, Request(messages, 50, params, n=3)).content) == {
        "model": "m",
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": 50,
        "reasoning": {"effort": "low"},
        "text": {"format": {"type": "json_schema", "name": "n", "schema": {}}},
        "tools": [
            {"type": "function", "name": "f", "parameters": {"type": "object"}, "strict": False}
        ],
        "tool_choice": {"type": "function", "name": "f"},
        "input": [
            {"type": "message", "role": "user", "content": [shown]},
            {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": "7"},
        ],
    }


@pytest.mark.parametrize(
    ("model", "params", "is_chosen"),
    [
        ("gpt-6-luna", {}, False),
        ("gpt-6-luna", {"tools": TOOLS}, True),
        ("gpt-6-luna", {"tools": TOOLS, "reasoning_effort": "none"}, False),
        ("gpt-6-luna", {"reasoning_effort": "max"}, True),
        ("gpt-5.4", {"tools": TOOLS}, False),
        ("gpt-5.4", {"tools": TOOLS, "reasoning_effort": "low"}, True),
        ("gpt-5.5-pro", {}, True),
        ("gpt-5.1-codex-max", {}, True),
    ],
)
def test_openais_limits_are_known_by_name(model, params, is_chosen):
    request = Request(STORY, params=params)
    assert (Exchange(chat(model, official=True), request).path == "/responses") is is_chosen
    assert Exchange(chat(model), request).path == "/chat/completions"


@pytest.mark.parametrize(
    ("refusal", "plain_path"),
    [
        (error(404, "This model is only supported in v1/responses."), "/v1/responses"),
        (
            error(400, "Function tools are not supported here. Please use /v1/responses instead."),
            "/v1/chat/completions",
        ),
    ],
)
async def test_any_servers_limits_are_learnt(refusal, plain_path):
    async with ResponsesServer(lambda body: refusal if "messages" in body else Say()) as server:
        model = Model("openai:m", base_url=server.url)
        result = await solve("3 + 4?", 1, model=model.replace(params={"tools": TOOLS}))
        assert (result.answer, server.paths) == ("7", ["/v1/chat/completions", "/v1/responses"])
        await solve("3 + 4?", 1, model=model)
        assert server.paths[2] == plain_path


@pytest.mark.parametrize(
    "event",
    [
        {"type": "error", "code": "rate_limit_exceeded", "message": "Slow."},
        {"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded"}}},
    ],
)
def test_a_failure_in_a_stream(event):
    with pytest.raises(RateLimited):
        receive(sse(event), chat=chat(stream=True).responses)
