"""Votes on text, as an application with the official client sees them."""

import itertools

import openai
import pytest

from suffice import Budget, Solver
from suffice.server import app
from suffice.testing import FakeModel
from tests.server.conftest import BODY, QUESTION
from tests.servers import Hang, Say, error

DISSENT = ["It makes 8.", "First, 3 + 4 = 7.", "The answer is 7."]
ESSAY = "Rome grew for centuries. " * 40 + "By then it had 1000000 people."


def scattered():
    numbers = itertools.count()
    return lambda _: f"The answer is {next(numbers) % 3}."


async def test_the_reply_is_a_winning_sample_and_usage_is_the_total(proxy):
    rig = await proxy(DISSENT, model={"price": (1, 2)})
    reply = await rig.ask()
    assert reply.choices[0].message.content in DISSENT[1:]
    assert (reply.model, reply.choices[0].finish_reason) == ("m", "stop")
    assert reply.suffice["votes"] == {"7": rig.calls - 1, "8": 1}
    assert reply.suffice["stop_reason"] == "settled"
    assert reply.suffice["confidence"] > 0.8
    assert rig.calls < 16
    billed = rig.upstream.prompt_tokens, rig.upstream.completion_tokens
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == billed
    assert reply.suffice["usd"] == pytest.approx((billed[0] + 2 * billed[1]) / 1e6)


async def test_messages_and_parameters_go_upstream_unchanged(proxy):
    rig = await proxy()
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "What is 3 + 4?"}], "name": "a"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "7"},
    ]
    params = {"temperature": 0.4, "top_p": 0.9, "stop": ["END"], "user": "u"}
    await rig.ask(messages, n=1, logprobs=False, seed=5, **params)
    seeds = {request.pop("seed") for request in rig.upstream.requests}
    assert len(seeds) == rig.calls > 1
    assert rig.upstream.requests == [{"model": "m", "messages": messages, **params}] * rig.calls

    await rig.ask()
    assert rig.upstream.requests[-1] == BODY


@pytest.mark.parametrize("include_usage", [False, True])
async def test_a_stream(proxy, include_usage):
    rig = await proxy(["It makes 8.", "The answer is 7."])
    stream = await rig.ask(stream=True, stream_options={"include_usage": include_usage})
    chunks = [chunk async for chunk in stream]
    choices = [choice for chunk in chunks for choice in chunk.choices]
    assert "".join(choice.delta.content or "" for choice in choices) == "The answer is 7."
    assert choices[-1].finish_reason == "stop"
    assert chunks[-1].suffice["answer"] == "7"
    total = rig.upstream.prompt_tokens + rig.upstream.completion_tokens
    assert [c.usage.total_tokens for c in chunks if c.usage] == [total] * include_usage


async def test_a_slow_stream_is_kept_alive_and_can_still_report_an_error(proxy, monkeypatch):
    monkeypatch.setattr(app, "HEARTBEAT_SECONDS", 0.01)
    rig = await proxy(Say(delay=0.05))
    async with rig.http.post("/v1/chat/completions", json={**BODY, "stream": True}) as response:
        text = await response.text()
    assert text.startswith(": voting\n\n")
    assert text.endswith("data: [DONE]\n\n")

    rig.upstream.play(Hang())
    stream = await rig.ask(stream=True, suffice={"budget": {"seconds": 0.3}})
    with pytest.raises(openai.APIError, match="No reply came"):
        await anext(stream)


@pytest.mark.parametrize("settings", [{}, {"strategies": "debate"}, {"hurry": True}])
@pytest.mark.parametrize(
    ("prompt", "text"),
    [
        ("Give me a haiku about 2024-2025", "Snow falls\nOld year fades\nWelcome 2025"),
        ("Write an essay on how many people lived in Rome.", ESSAY),
        ("Rome, 100-200 AD", ESSAY),
        ("Hi!", "Hello!"),
        ("What is the best way to learn Python?", "Build things. " * 20 + "Practise 30 minutes."),
        ("What is the Pythagorean theorem?", "It relates the sides. " * 12 + "So c = 5."),
        ("Give me a name for my cat", "Luna"),
        ("I had a long day.", "I'm sorry to hear it. Would you like to talk about it?"),
        ("Can you fix this? x = 1 + 2", "```python\nx = 3\n```"),
        ("Why is the sky blue?", "Air scatters short waves most. " * 12),
    ],
    ids=lambda text: text[:20],
)
async def test_prose_costs_one_ordinary_call(proxy, prompt, text, settings):
    rig = await proxy(text, **settings)
    reply = await rig.ask(prompt)
    assert reply.choices[0].message.content == text
    assert [r["messages"] for r in rig.upstream.requests] == [[{"role": "user", "content": prompt}]]
    assert (reply.suffice["stop_reason"], reply.suffice["votes"]) == ("no_short_answer", {})


@pytest.mark.parametrize(
    ("prompt", "text"),
    [
        ("Write 3/4 as a decimal.", "3/4 = 0.75"),
        ("Jo wants to write a poem of 3 verses with 4 lines each. How many lines?", "It has 12."),
        ("Sentiment: I love it", "Positive"),
        ("Rephrase the mood in one word: I love it", "Happy"),
        ("What is the capital of France?", "The capital of France is Paris."),
        ("What next?\nA. Write a poem\nB. Sleep", "The answer is B."),
        ("What does it print? print(3 + 4)", "```\n7\n```\nThe answer is 7."),
    ],
)
async def test_short_answers_get_a_vote(proxy, prompt, text):
    rig = await proxy(text)
    assert (await rig.ask(prompt)).suffice["stop_reason"] == "settled"
    assert rig.calls > 1


async def test_inventions_are_given_up_early(proxy):
    rig = await proxy(["Whiskers", "Luna", "Felix", "Mittens", "Tom", "Oscar"])
    assert (await rig.ask("Name my cat")).suffice["stop_reason"] == "hard"
    assert rig.calls == 4


async def test_a_named_kind_overrules_the_guess(proxy):
    rig = await proxy(["I'd rather not say.", "I count 3 r's."])
    reply = await rig.ask("Write a report of the r's in strawberry", suffice={"kind": "number"})
    assert (reply.suffice["answer"], reply.choices[0].message.content) == ("3", "I count 3 r's.")


async def test_a_named_kind_that_never_comes_does_not_burn_the_budget(proxy):
    rig = await proxy("Lovely weather.", budget=40)
    reply = await rig.ask(suffice={"kind": "number"})
    assert reply.choices[0].message.content == "Lovely weather."
    assert rig.calls <= 5


async def test_temperature_zero_is_one_call(proxy):
    rig = await proxy()
    assert (await rig.ask(temperature=0)).suffice["stop_reason"] == "greedy"
    assert rig.calls == 1


@pytest.mark.parametrize(
    ("step", "content", "refusal", "finish"),
    [
        (Say("The answer is 7 or", "length"), "The answer is 7 or", None, "length"),
        (Say(None, refusal="I won't."), None, "I won't.", "stop"),
        (error(400, "flagged", code="content_filter"), None, None, "content_filter"),
        (Say(""), "", None, "stop"),
    ],
)
async def test_a_reply_that_is_not_whole_is_passed_on(proxy, step, content, refusal, finish):
    rig = await proxy(step)
    [choice] = (await rig.ask()).choices
    assert (choice.message.content, choice.message.refusal) == (content, refusal)
    assert (choice.finish_reason, rig.calls) == (finish, 1)


@pytest.mark.parametrize(
    ("server", "asked", "calls"),
    [(16, 3, 3), (3, 1000, 3), (3, {"samples": 99, "seconds": 99}, 3), (3, {"tokens": 10**6}, 3)],
)
async def test_a_request_can_only_lower_the_budget(proxy, server, asked, calls):
    rig = await proxy(scattered(), budget=server)
    await rig.ask(suffice={"budget": asked})
    assert rig.calls == calls


async def test_naming_samples_does_not_lift_the_unstated_cap(proxy):
    sides = itertools.cycle("1112")
    rig = await proxy(lambda _: next(sides), budget=Budget(seconds=60), effort=1e200)
    await rig.ask(suffice={"budget": 500})
    assert 16 < rig.calls <= 40


async def test_a_token_budget_holds(proxy):
    rig = await proxy(Say(reasoning=150), budget=Budget(tokens=500))
    reply = await rig.ask(suffice={"budget": {"tokens": 10**6}}, max_tokens=10**6)
    assert 0 < reply.usage.total_tokens <= 500
    assert all(request["max_tokens"] < 500 for request in rig.upstream.requests)


@pytest.mark.parametrize(
    ("model", "asked", "sent"),
    [
        ({"max_tokens": 50}, {}, 50),
        ({"max_tokens": 50}, {"max_tokens": 900}, 50),
        ({"max_tokens": 50}, {"max_completion_tokens": 20}, 20),
        ({}, {"max_tokens": 30, "max_completion_tokens": 900}, 30),
        ({}, {"max_tokens": 10**9}, 131_072),
        ({"tpm": 100_000}, {"max_tokens": 10**9}, 50_000),
    ],
)
async def test_a_request_can_only_lower_max_tokens(proxy, model, asked, sent):
    rig = await proxy(model=model)
    await rig.ask(**asked)
    assert {request["max_tokens"] for request in rig.upstream.requests} == {sent}


async def test_votes_already_paid_for_outlive_a_failure(proxy):
    rig = await proxy(["The answer is 7.", error(429, "no", code="insufficient_quota")])
    reply = await rig.ask()
    assert (reply.suffice["answer"], reply.suffice["stop_reason"]) == ("7", "error")
    assert str(rig.upstream.port) not in str(reply.suffice)


async def test_a_strategy_votes_after_one_plain_reply(proxy):
    def script(body):
        return "The answer is 8." if body["messages"] == QUESTION else "Steps. The answer is 7."

    rig = await proxy(script, strategies="step_back")
    reply = await rig.ask()
    assert reply.choices[0].message.content == "Steps. The answer is 7."
    assert reply.suffice["votes"] == {"7": (rig.calls - 1) / 2}
    assert reply.usage.prompt_tokens == rig.upstream.prompt_tokens


async def test_the_plain_reply_stands_if_the_strategy_is_cut_off(proxy):
    rig = await proxy(["7", "Let me work through this at length."], strategies="cot")
    assert (await rig.ask(max_tokens=3)).choices[0].message.content == "7"
    assert rig.calls <= 5


async def test_a_stated_kind_needs_no_plain_reply(proxy):
    rig = await proxy(strategies="cot", kind="number")
    assert (await rig.ask()).suffice["votes"] == {"7": rig.calls}
    assert all("step by step" in r["messages"][0]["content"] for r in rig.upstream.requests)


async def test_each_model_has_its_name_and_a_profile_routes_among_all(proxy):
    def right(request):
        return request.messages[0]["content"].split()[0]

    stand_ins = [FakeModel(scattered(), name="a"), FakeModel(right, name="b")]
    examples = [(f"{number} + 0?", str(number)) for number in range(30)]
    profile = await Solver(stand_ins, kind="number").calibrate(examples, samples=4)
    rig = await proxy(names=("a", "b"), profile=profile, kind="number")
    assert [model.id async for model in rig.client.models.list()] == ["a", "b", "suffice"]
    assert (await rig.client.models.retrieve("b")).id == "b"
    await rig.ask(model="a")
    assert {request["model"] for request in rig.upstream.requests} == {"a"}
    rig.upstream.requests.clear()
    assert (await rig.ask(model="suffice")).suffice["p_correct"] > 0.5
    assert "b" in {request["model"] for request in rig.upstream.requests}
    with pytest.raises(openai.NotFoundError):
        await rig.ask(model="openai:other")
