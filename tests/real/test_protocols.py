"""The Messages and Responses backends against a real llama-server, which serves both."""

import anthropic
import pytest

from suffice import Model
from suffice.backends import Request
from suffice.errors import PromptTooLong
from suffice.server import serve
from tests.backends.contract import CHECKS, STORY, ask, opened
from tests.real.conftest import CONTEXT, llama_server
from tests.real.test_servers import vote

pytestmark = pytest.mark.timeout(900)  # a first test starts its server


@pytest.fixture(scope="module")
def url(folder):
    with llama_server(folder) as (name, model, _):
        yield model(name).traits.url


@pytest.fixture(params=["anthropic", "openai-responses"])
def make(request, url):
    return lambda **settings: Model(f"{request.param}:smol", base_url=url, **settings)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("check", CHECKS)
async def test_contract(make, check, stream):
    async with opened(make(stream=stream).backend) as backend:
        await check(backend)


async def test_a_vote(make):
    result = await vote(make(max_tokens=48, temperature=0.3), 4)
    assert result.answer == "4"


async def test_a_prompt_that_is_too_long(make):
    with pytest.raises(PromptTooLong):
        await vote(make(), question="fox " * (CONTEXT + 1))


async def test_a_count_is_what_a_call_is_billed(url):
    backend = Model("anthropic:smol", base_url=url).backend
    assert await backend.count_tokens(Request(STORY)) == (await ask(backend)).tokens.prompt


async def test_a_tool_loops_history_is_accepted(make):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    turns = [
        {"role": "assistant", "content": "Let me see.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "7"},
    ]
    tools = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
    assert (await ask(make().backend, STORY + turns, params={"tools": tools})).tokens.prompt > 20


async def test_text_streams_through_the_proxy(make):
    async with serve(make(), budget=1) as address:
        client = anthropic.AsyncAnthropic(base_url=address.removesuffix("/v1"), api_key="unused")
        async with client, client.messages.stream(model="smol", messages=STORY, max_tokens=8) as s:
            pieces = [piece async for piece in s.text_stream]
            message = await s.get_final_message()
    assert len(pieces) > 1
    assert (message.content[0].text, message.stop_reason) == ("".join(pieces), "max_tokens")
