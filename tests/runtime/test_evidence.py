"""Confidence means what it says: missing votes, slow replies, copies and open questions."""

import asyncio
import itertools
import json
import random
from collections import Counter

import pytest

from suffice import Arm, Budget, Model, Profile, Solver, solve
from suffice.backends import Choice, Reply, Tokens, ToolCall
from suffice.control import Adaptive, Fixed, LeadBy
from suffice.errors import BackendError, PromptTooLong
from suffice.strategies import Debate
from suffice.testing import FakeModel
from tests.clock import now, virtual
from tests.control.worlds import PRICES, recording
from tests.runtime.helpers import says

CUT_OFF = Choice("Let me see", "length")
WORKING = "First I add up what is in each of the boxes, and then I take away the rest. " * 3


async def many(model, questions=300, budget=16, **settings):
    solver = Solver(model, **settings)
    return [await solver.solve(f"Question {n}?", budget) for n in range(questions)]


def share(results, condition):
    return sum(map(condition, results)) / len(results)


@pytest.mark.parametrize("controller", [None, Fixed(7), LeadBy(1)])
@pytest.mark.parametrize(
    ("missing", "reason", "advice"),
    [(CUT_OFF, "cut_off", "max_tokens"), ("Hm, well.", "no_answer", "kind")],
)
async def test_one_vote_among_seven_is_not_settled(missing, reason, advice, controller):
    model = FakeModel([missing] * 6 + [says(7)], concurrency=1)
    result = await solve("q", 7, model=model, kind="number", controller=controller)
    assert (result.answer, result.stop_reason) == ("7", reason)
    assert result.confidence < 0.1
    assert advice in result.error


@virtual
async def test_survivors_of_a_cap_are_seldom_settled():
    draw = random.Random(0)
    results = await many(FakeModel(lambda _: says(3) if draw.random() < 0.3 else CUT_OFF))
    assert share(results, lambda result: result.stop_reason == "settled") < 0.2
    assert share(results, lambda result: result.confidence) < 0.35


async def test_a_stray_missing_vote_only_costs_a_sample():
    result = await solve("q", model=FakeModel([CUT_OFF, *[says(7)] * 9]))
    assert (result.votes, result.stop_reason, result.error) == ({"7": 3}, "settled", None)


async def test_rejected_samples_are_no_evidence_against_the_rest():
    model = FakeModel([says(6)] * 4 + [says(7)] * 9, concurrency=1)
    result = await solve("q", model=model, check=lambda answer, _: answer == "7")
    assert (result.votes, result.stop_reason) == ({"7": 2}, "settled")


async def test_a_lone_vote_is_never_settled():
    assert (await solve("q", 2, model=FakeModel(says(7)))).stop_reason == "budget"


def slow_when_right(slow, seed=0):
    draw = random.Random(seed)

    async def script(_):
        is_right = draw.random() < 0.7
        await asyncio.sleep((slow if is_right else 1) * draw.uniform(0.8, 1.2))
        return says(7 if is_right else 3)

    return FakeModel(script)


@pytest.mark.parametrize("slow", [5, 30])
@virtual
async def test_a_hurry_does_not_hand_the_vote_to_quick_replies(slow):
    usual, hurried = [await many(slow_when_right(slow), 1000, hurry=h) for h in (False, True)]
    right = [share(results, lambda result: result.answer == "7") for results in (usual, hurried)]
    assert right[0] > 0.8
    assert right[1] > right[0] - 0.03
    took = [share(results, lambda result: result.usage.seconds) for results in (usual, hurried)]
    assert took[1] < took[0]


@virtual
async def test_a_vote_that_a_deadline_cut_short_has_confidence_to_match():
    results = await many(slow_when_right(30), budget=Budget(seconds=10), controller=Fixed(8))
    assert {result.stop_reason for result in results} == {"deadline"}
    assert share(results, lambda result: result.confidence) < 0.2


async def test_equal_answers_are_one_vote_at_a_deadline():
    halves = [
        r"\frac{\sqrt{2}}{2}",
        r"\frac{1}{\sqrt{2}}",
        r"\sqrt{0.5}",
        "2^{-1/2}",
        r"\sqrt{1/2}",
    ]
    lines = iter([*halves, "3", "3", "3"])

    async def script(_):
        return rf"\boxed{{{line}}}" if (line := next(lines, None)) else await asyncio.Future()

    budget = Budget(samples=9, seconds=0.2)
    result = await solve("q", budget, model=FakeModel(script), kind="math", controller=Fixed())
    assert (list(result.votes.values()), result.stop_reason) == ([5, 3], "deadline")


async def test_a_later_answer_regroups_earlier_ones():
    model = FakeModel([says(29), says("29 pencils"), says("29 pens")])
    assert (await solve("q", 2, model=model, controller=Fixed())).votes == {"29 pencils": 2}
    model = FakeModel([says(29), says("29 pencils"), says("29 pens")])
    result = await solve("q", 3, model=model, controller=Fixed())
    assert result.votes == Counter(sample.answer for sample in result.samples)
    assert len(result.votes) == 3


async def test_a_number_is_bare_though_units_keep_votes_apart():
    model, seen = FakeModel([says("5 km"), says("5 cm"), says("5 km")]), []
    settings = {"kind": "number", "controller": Fixed(), "check": lambda a, _: not seen.append(a)}
    result = await solve("How far?", 3, model=model, **settings)
    assert (result.answer, result.votes, seen) == ("5", {"5 km": 2, "5 cm": 1}, ["5"] * 3)


async def test_abstentions_can_win():
    replies = [says("Jane Smith"), "I don't know.", says("not stated"), "Answer: unknown"]
    result = await solve("Who is the CFO?", 4, model=FakeModel(replies), controller=Fixed())
    assert (list(result.votes.values()), result.votes["Jane Smith"]) == ([3, 1], 1)


@pytest.mark.parametrize("setting", [{"temperature": 0}, {"params": {"top_k": 1}}])
async def test_a_greedy_arm_gives_one_sample(setting):
    alone = await solve("q", 1, model=FakeModel(says(7)))
    result = await solve("q", model=FakeModel(says(7), **setting))
    assert (result.usage.calls, result.stop_reason) == (1, "greedy")
    assert result.confidence == alone.confidence


def cached(key, working):
    """A model that is right 70% of the time, behind a cache that stores a reply once it ends."""
    draw, kept, serial = random.Random(0), {}, itertools.count()

    async def script(request):
        if (asked := key(request)) in kept:
            return kept[asked]
        reply = (working and f"{working} {next(serial)}. ") + says(7 if draw.random() < 0.7 else 3)
        await asyncio.sleep(1)
        kept.setdefault(asked, reply)
        return reply

    return FakeModel(script)


@pytest.mark.parametrize("working", ["", WORKING])
@virtual
async def test_a_response_cache_is_got_round(working):
    results = await many(cached(lambda r: repr((r.messages, r.params)), working), 600)
    assert share(results[100:], lambda result: result.answer == "7") > 0.8
    assert all(s.outcome == "voted" for result in results[100:] for s in result.samples)


@pytest.mark.parametrize("working", ["", WORKING])
@virtual
async def test_a_cache_that_cannot_be_got_round_is_named(working):
    results = (await many(cached(lambda request: repr(request.messages), working)))[100:]
    split = [result for result in results if len(result.votes) > 1]
    assert {result.stop_reason for result in split} == {"identical_replies"}
    assert all(sum(result.votes.values()) == 2 and "cache" in result.error for result in split)


async def test_a_server_that_is_greedy_by_default_is_given_a_temperature():
    serial = itertools.count()

    def script(request):
        luck = next(serial) if request.params.get("temperature") else ""
        return Choice(says(7), reasoning=f"{WORKING} {luck}")

    result = await solve("q", model=FakeModel(script))
    assert [sample.outcome for sample in result.samples] == ["voted", "copy", "voted"]
    assert result.stop_reason == "settled"


async def test_a_server_that_refuses_the_variation_loses_no_call():
    def script(request):
        return BackendError("seed") if "seed" in request.params else WORKING + says(7)

    result = await solve("q", model=FakeModel(script))
    assert (result.votes, result.stop_reason) == ({"7": 1}, "identical_replies")


@virtual
async def test_a_steady_model_is_not_taken_for_a_cache():
    draw = random.Random(0)
    results = await many(FakeModel(lambda _: says(7 if draw.random() < 0.95 else 3), delay=1), 2000)
    assert {result.stop_reason for result in results} <= {"settled", "hard"}


async def test_a_prompt_that_the_server_cut_is_an_error():
    model = FakeModel([Reply([Choice(says(7))], Tokens(2050, 4))], price=(1, 1))
    with pytest.raises(PromptTooLong, match="cut the prompt") as raised:
        await solve("Some words about the case. " * 3200, model=model)
    assert raised.value.result.votes == {}
    assert raised.value.result.usage.prompt_tokens >= 2050


@pytest.mark.parametrize(
    "reply",
    [
        "The sender slows down when packets are lost, in way {0}. It speeds up again after that.",
        "Answer: the sender slows down when packets are lost and then speeds up again in way {0}",
        "```python\ndef window(size):\n    return size // {0}\n```",
    ],
)
@pytest.mark.parametrize("check", [None, lambda *_: True])
async def test_an_open_question_costs_three_calls_and_has_a_reply(reply, check):
    serial = itertools.count(2)
    model = FakeModel(lambda _: reply.format(next(serial)))
    result = await solve("Explain how congestion control works.", model=model, check=check)
    assert result.usage.calls == 3
    assert result.text in {sample.text for sample in result.samples} - {None}
    assert result.stop_reason != "settled"


def calling(name, **arguments):
    return Choice("", "tool_calls", [ToolCall("id", name, json.dumps(arguments))])


async def tool_vote(*script, **settings):
    result = await solve("q", len(script), model=FakeModel(script), kind="tool_call", **settings)
    (call,) = json.loads(result.answer)
    (made,) = json.loads(result.text)["tool_calls"]
    assert call["arguments"] == json.loads(made["function"]["arguments"])
    return call, result


async def test_a_tool_wins_before_its_arguments_count():
    refunds = [calling("refund", order=order) for order in (1, 2, 2, 3)]
    call, result = await tool_vote(*[calling("delete", id=7)] * 3, *refunds, controller=Fixed())
    assert call == {"name": "refund", "arguments": {"order": 2}}
    assert result.confidence < 0.7


async def test_free_wording_neither_splits_a_tool_vote_nor_buys_samples():
    asks = [calling("ask_user", what=f"Do you really mean account {n}?") for n in range(7)]
    call, _ = await tool_vote(*[calling("delete", id=7)] * 2, *asks, controller=Fixed())
    assert call["name"] == "ask_user"
    queries = ["paris weather", "weather in Paris today", *["forecast"] * 14]
    _, result = await tool_vote(*(calling("search", query=query, top=5) for query in queries))
    assert (result.usage.calls, result.stop_reason) == (2, "settled")


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("city", "New York", "San Francisco"),
        ("address", "12 Main Street, Springfield", "21 Main Street, Springfield"),
        ("dose", "5 mg twice", "5 g twice"),
        ("query", "SELECT id FROM orders", "SELECT id FROM users"),
        ("command", "rm -rf build and dist", "rm -rf src and docs"),
        ("query", "INV-0042", "INV-0043"),
        ("reason", "card was not charged", "card was charged twice"),
    ],
)
async def test_values_in_arguments_still_count(name, one, other):
    labels = {"reason": {"enum": ["card was not charged", "card was charged twice"]}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": {"properties": labels}}}]
    model = FakeModel([calling("f", **{name: v}) for v in (one, other)], params={"tools": tools})
    assert len((await solve("q", 2, model=model, kind="tool_call", controller=Fixed())).votes) == 2


async def test_a_profiles_arms_are_matched_by_name():
    profile = Profile.fit(recording(60), PRICES)
    models = [FakeModel(says(n), name=name) for n, name in enumerate(["useless", "dear", "cheap"])]
    by_rule = await solve("q", model=models, controller=Adaptive(profile=profile))
    assert by_rule.answer == (await solve("q", model=models, profile=profile)).answer != "0"


async def test_a_debate_is_profiled_at_its_own_models_price():
    cheap, dear = FakeModel(says(7), price=(1, 1)), FakeModel(says(7), price=(1000, 1000))
    arms = [Arm(cheap, Debate(), name="cheap"), Arm(cheap, Debate(models=[dear]), name="dear")]
    profile = await Solver(arms).calibrate([("q", "7")], samples=2)
    assert profile.cost[1] == pytest.approx(1000 * profile.cost[0])


@virtual
async def test_a_slow_question_is_not_late_because_others_were_quick():
    async def script(request):
        await asyncio.sleep(27 if request.affinity == "slow" else 0.3)
        return says(7)

    model = FakeModel(script)
    await solve("quick", model=model)
    result = await solve("slow", model=model)
    assert (result.usage.calls, result.usage.seconds) == (2, pytest.approx(27))


@pytest.mark.parametrize("hurry", [False, True])
@virtual
async def test_only_one_round_of_spares_is_out_at_a_time(hurry):
    delays, starts = itertools.chain([0.1], itertools.repeat(300)), Counter()

    class Backend:
        async def complete(self, request):
            starts[now()] += 1
            await asyncio.sleep(next(delays))
            return says(7)

    await solve("q", 40, model=Model(Backend()), hurry=hurry)
    assert len([at for at in starts if 0 < at < 300]) == 1
