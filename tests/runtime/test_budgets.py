import asyncio

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given, settings
from hypothesis import strategies as st

from suffice import Budget, Model, solve
from suffice._runtime.costs import worst_calls
from suffice._tokens import count_text
from suffice.backends import Choice, Reply, Tokens
from suffice.control import Fixed
from suffice.errors import BackendUnavailable, CapTooLarge, InputError, PromptTooLong
from suffice.strategies import STRATEGIES
from suffice.testing import FakeModel
from tests.clock import now, run, virtual
from tests.runtime.helpers import says, scattered, served
from tests.servers import ChatServer, Say


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    strategy=st.sampled_from(list(STRATEGIES)),
    tokens=st.integers(1, 60_000),
    usd=st.floats(1e-5, 0.2),
    max_tokens=st.none() | st.integers(20, 3000),
    lengths=st.lists(st.integers(1, 4000), min_size=1, max_size=5),
)
def test_the_worst_replies_stay_within_budget(strategy, tokens, usd, max_tokens, lengths):
    billed = []

    def script(request):
        prompt = sum(count_text(message["content"]).most for message in request.messages)
        wanted = lengths[len(billed) % len(lengths)]
        length = min(wanted, request.max_tokens)
        billed.append((prompt, length))
        text = "é" * length + says(len(billed))
        return Reply([Choice(text, "length" if wanted > length else "stop")], Tokens(*billed[-1]))

    model = FakeModel(script, delay=1, price=(1, 5), max_tokens=max_tokens)
    budget = Budget(samples=12, tokens=tokens, usd=usd)
    result = run(solve("q", budget, model=model, strategies=strategy, controller=Fixed()))
    assert sum(map(sum, billed)) == result.usage.tokens <= tokens
    assert sum(prompt + 5 * length for prompt, length in billed) / 1e6 <= usd
    assert result.usage.samples <= 12


async def test_running_out_keeps_the_best_answer():
    model = FakeModel([says(7), says(7), says(8)], max_tokens=20)
    result = await solve("q", Budget(samples=100, tokens=500), model=model, controller=Fixed())
    assert (result.answer, result.stop_reason) == ("7", "budget")
    assert 200 < result.usage.tokens <= 500


async def test_a_budget_too_small_for_one_sample_spends_nothing():
    model = FakeModel(says(7))
    result = await solve("q", Budget(tokens=10), model=model)
    assert (result.answer, result.stop_reason, model.requests) == (None, "budget", [])
    assert "one sample" in result.error


async def test_a_debate_goes_ahead_with_the_agents_that_it_can_pay_for():
    model = FakeModel(says(7), max_tokens=200)
    result = await solve("q", Budget(tokens=200), model=model, strategies="debate")
    assert result.answer == "7"
    assert result.usage.tokens <= 200


@virtual
async def test_a_deadline_keeps_the_votes_and_books_what_it_cancels():
    delays = iter([1, 1, 3, 3])

    async def script(_):
        await asyncio.sleep(next(delays))
        return says(7)

    model = FakeModel(script, max_tokens=100)
    result = await solve("q", Budget(samples=4, seconds=2), model=model, controller=Fixed())
    assert (result.votes, result.stop_reason, now()) == ({"7": 2}, "deadline", 2)
    assert result.usage.estimated
    assert result.usage.completion_tokens == 2 * 4 + 2 * 100


@virtual
async def test_a_call_that_never_left_the_queue_costs_nothing():
    model = FakeModel(says(7), delay=5, concurrency=1, max_tokens=100)
    result = await solve("q", Budget(samples=4, seconds=2), model=model, controller=Fixed())
    assert (result.usage.samples, result.usage.completion_tokens) == (1, 100)


async def test_a_budget_without_a_sample_cap_is_still_bounded():
    result = await solve("q", Budget(seconds=600), model=FakeModel(scattered()), controller=Fixed())
    assert result.usage.samples == 40


@pytest.mark.parametrize("budget", [16, Budget(tokens=100_000), Budget(usd=0.2)])
async def test_a_reasoning_model_is_not_cut_off(budget):
    async with ChatServer(Say(reasoning=12_000)) as server:
        result = await solve("q", budget, model=served(server))
    assert result.answer == "7"
    assert {sample.outcome for sample in result.samples} == {"voted"}
    assert result.usage.reasoning_tokens == 12_000 * result.usage.samples
    assert ("max_tokens" in server.requests[0]) == (budget != 16)


async def test_a_derived_cap_above_the_models_limit_is_dropped():
    def script(request):
        return CapTooLarge("too large", 1024) if request.max_tokens else says(7)

    model = FakeModel(script)
    result = await solve("q", Budget(tokens=100_000), model=model)
    assert result.answer == "7"
    refused = sum(request.max_tokens is not None for request in model.requests)
    await solve("q", Budget(tokens=100_000), model=model)
    assert sum(request.max_tokens is not None for request in model.requests) == refused


@virtual
async def test_a_lost_first_call_does_not_take_the_whole_budget():
    lines = iter([BackendUnavailable("dropped", maybe_billed=True)] + [says(7)] * 40)
    result = await solve("q", Budget(tokens=20_000), model=FakeModel(lambda _: next(lines)))
    assert result.answer == "7"
    assert result.usage.estimated


async def test_a_reply_without_usage_is_booked_from_its_text():
    async with ChatServer(usage=False) as server:
        result = await solve("q", 1, model=served(server, max_tokens=500))
    assert result.usage.estimated
    assert len(result.text.split()) <= result.usage.completion_tokens <= len(result.text)
    assert result.usage.prompt_tokens >= server.prompt_tokens


async def test_images_cannot_be_budgeted_in_tokens():
    parts = [{"type": "text", "text": "q"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    question, model = [{"role": "user", "content": parts}], FakeModel(says(7))
    with pytest.raises(InputError, match="samples"):
        await solve(question, Budget(tokens=10_000), model=model)
    assert (await solve(question, model=model)).answer == "7"
    assert parts[1] in model.requests[0].messages[0]["content"]


@pytest.mark.parametrize("prompt", [1000, 300_000])
@pytest.mark.parametrize("tier", [None, "priority"])
def test_listed_prices_match_the_table(prompt, tier):
    model = Model("openai:gpt-6-luna", api_key="k", params={"service_tier": tier} if tier else {})
    usage = Usage(
        input_tokens=prompt, output_tokens=500, cache_read_tokens=200, cache_write_tokens=100
    )
    context = {"service_tier": tier} if tier else None
    listed = calc_price(usage, "gpt-6-luna", provider_id="openai", price_context=context)
    cost = model.price.of(Tokens(prompt, 500, 50, 200, 100))
    assert cost == pytest.approx(float(listed.total_price))
    assert worst_calls(model, prompt).at(500)[1] >= cost


async def test_an_unknown_price_is_none_and_a_reported_cost_is_used():
    assert (await solve("q", 1, model=FakeModel(says(7)))).usage.usd is None
    reply = Reply([Choice(says(7))], Tokens(10, 10), usd=0.5)
    assert (await solve("q", 1, model=FakeModel([reply]))).usage.usd == 0.5


async def test_an_unconfirmed_limit_does_not_lift_anyones_cap():
    def script(request):
        return CapTooLarge("at most 1", 1) if request.affinity == "bad" else says(7)

    model = FakeModel(script, max_tokens=100)
    with pytest.raises(PromptTooLong):
        await solve("bad", 1, model=model)
    await solve("good", 1, model=model)
    assert model.requests[-1].max_tokens == 100


@virtual
async def test_a_refused_prompt_or_an_image_does_not_hold_up_others():
    def script(request):
        if request.affinity.startswith("long"):
            return PromptTooLong("too long")
        return Reply([Choice(says(7))], Tokens(10_000 if request.affinity == "image" else 9, 4))

    model = FakeModel(script, max_tokens=100, tpm=20_000)
    with pytest.raises(PromptTooLong):
        await solve("long " * 3900, 1, model=model)
    parts = [{"type": "text", "text": "image"}, {"type": "image_url", "image_url": {"url": "x"}}]
    await solve([{"role": "user", "content": parts}], 1, model=model)
    assert ((await solve("q", model=model)).answer, now()) == ("7", 0)


def reasoner(needs):
    def script(request):
        length = min(needs(request), request.max_tokens)
        finish = "stop" if length == needs(request) else "length"
        return Reply([Choice(says(7), finish)], Tokens(20, length))

    return script


@virtual
async def test_a_derived_cap_grows_when_it_cuts_a_reply_off():
    model = FakeModel(reasoner(lambda r: 8000 if r.affinity == "hard" else 50))
    for _ in range(10):
        await solve("easy", Budget(tokens=20_000), model=model)
    result = await solve("hard", Budget(tokens=20_000), model=model)
    assert (result.answer, result.samples[0].outcome) == ("7", "budget")


@virtual
async def test_a_small_budget_sends_a_round_at_once_when_the_model_is_known():
    model = FakeModel(says(7), delay=12, price=(0.1, 0.5))
    results = [await solve("q", Budget(usd=0.01), model=model) for _ in range(6)]
    assert results[0].usage.seconds > results[-1].usage.seconds == 12


async def test_a_server_without_usage_still_gets_a_real_vote():
    async with ChatServer(scattered(), usage=False) as server:
        budget = Budget(samples=8, tokens=50_000)
        model = served(server)
        await solve("q", 1, model=model)
        assert (await solve("q", budget, model=model, controller=Fixed())).usage.samples == 8


async def test_a_model_can_forget_what_it_has_learnt():
    def script(request):
        return CapTooLarge("too large", 1024) if (request.max_tokens or 0) > 1024 else says(7)

    model = FakeModel(script)
    for _ in range(2):
        model.requests.clear()
        await solve("q", Budget(samples=1, tokens=100_000), model=model)
        assert len(model.requests) == 2
        model.forget()
