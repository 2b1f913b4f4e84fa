"""suffice against a real llama-server, a real `vllm serve` and real in-process vLLM."""

import asyncio

import pytest

from suffice import Budget, solve
from suffice.errors import PromptTooLong, UnknownModel
from tests.backends.contract import CHECKS, opened
from tests.real.conftest import CONTEXT

pytestmark = pytest.mark.timeout(900)  # a first test starts its server

QUESTION = "What is 2 + 2?"


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def make(request, server):
    if request.param and server.kind == "vllm-in-process":
        pytest.skip("there is no connection to stream over")
    return lambda name=server.name, **settings: server.model(name, stream=request.param, **settings)


async def vote(model, budget=16, question=QUESTION):
    return await solve(question, budget, model=model, kind="number", strategies="direct")


def calls_of(result):
    return [call for sample in result.samples for call in sample.calls]


@pytest.mark.parametrize("check", CHECKS)
async def test_contract(make, check):
    async with opened(make(temperature=0.7).backend) as backend:
        await check(backend)


async def test_a_vote(make):
    result = await vote(make(max_tokens=48, temperature=0.3))
    assert result.answer == "4"
    assert result.votes["4"] > 1
    assert result.usage.completion_tokens > result.usage.samples
    assert not any(call.estimated for call in calls_of(result) if call.replied)


@pytest.mark.parametrize("n", [4, 8])  # llama-server has 4 slots, and refuses more
async def test_several_choices_in_a_request(make, n):
    model = make(n=n, max_tokens=12, temperature=1.0, params={"ignore_eos": True})
    result = await vote(model, 8, "Tell me a story.")
    replies = [call for call in calls_of(result) if call.replied]
    assert len(replies) == result.usage.samples > 1
    assert len({call.text for call in replies}) > 1
    assert result.usage.completion_tokens == 12 * len(replies)


async def test_a_prompt_that_is_too_long(make):
    with pytest.raises(PromptTooLong):
        await vote(make(), question="fox " * (CONTEXT + 1))


async def test_an_unknown_model(make, server, tmp_path):
    model = make(str(tmp_path), max_tokens=2)
    if server.kind == "llama-server":  # it ignores the name
        assert (await vote(model, 1)).usage.completion_tokens > 0
    else:
        with pytest.raises(UnknownModel):
            await vote(model)


async def test_a_budget_whose_cap_is_larger_than_the_context(make):
    result = await vote(make(temperature=0), Budget(samples=1, tokens=100 * CONTEXT))
    assert result.answer == "4"


async def test_cancelling_stops_the_work(make, server):
    async def until(condition, seconds):
        async with asyncio.timeout(seconds):
            while not condition(await asyncio.to_thread(server.running)):  # noqa: ASYNC110
                await asyncio.sleep(2.5)  # llama-server checks its clients after an idle second

    await vote(make(max_tokens=1), 1)
    await until(lambda running: running == 0, 120)
    # Left alone, these replies would take minutes on a CPU.
    endless = make(max_tokens=CONTEXT - 100, params={"ignore_eos": True})
    task = asyncio.create_task(vote(endless, 4))
    await until(lambda running: running > 1, 60)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda running: running == 0, 20)
