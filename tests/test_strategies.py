import asyncio
import itertools

import pytest

from suffice import Arm, Budget, solve
from suffice.backends import Choice
from suffice.errors import InputError, PromptTooLong
from suffice.strategies import STRATEGIES, Ask, Debate, SelfRefine, TreeOfThoughts, together
from suffice.strategies.tree import chosen_number
from suffice.testing import FakeModel
from tests.clock import now, virtual
from tests.runtime.helpers import no_leaks, says, scattered

CUT_OFF = Choice(says(0), "length")


async def one_sample(strategy, model, question="q"):
    return await solve(question, 1, model=model, strategies=[strategy], kind="number")


def texts(request):
    return "\n".join(message["content"] for message in request.messages)


@pytest.mark.parametrize(
    ("strategy", "calls", "chain"),
    [
        ("direct", 1, 1),
        ("cot", 1, 1),
        ("least_to_most", 1, 1),
        ("analogical", 1, 1),
        ("step_back", 2, 2),
        ("self_refine", 5, 5),
        ("debate", 6, 2),
        ("debate(agents=4, rounds=3)", 12, 3),
        ("tree_of_thoughts", 6, 2),
        ("tree_of_thoughts(depth=3)", 24, 6),
    ],
)
@virtual
async def test_a_sample_takes_its_longest_chain_and_bills_every_call(strategy, calls, chain):
    numbers = itertools.count(100)
    model = FakeModel(lambda _: f"Best attempt: 1. {says(next(numbers))}", delay=1)
    result = await one_sample(strategy, model)
    assert (len(model.requests), now()) == (calls, chain)
    assert result.usage.calls == len(result.samples[0].calls) == calls
    assert result.usage.completion_tokens == 7 * calls
    assert sum(result.votes.values()) == 1

    shape = Arm(model, strategy).shape
    assert shape.calls == calls
    assert shape.quoted == sum(texts(r).count("Best attempt: 1. The") for r in model.requests)


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_braces_and_context_reach_every_call_as_text(strategy):
    question = r"Is {instruction} {0} $x {{y}} %s \1 {replies} odd?"
    context = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    context.append({"role": "assistant", "content": "Hello"})
    model = FakeModel(scattered())
    await one_sample(strategy, model, [*context, {"role": "user", "content": question}])
    for request in model.requests:
        assert request.messages[:3] == context
        assert question in request.messages[3]["content"]


async def test_prompts_and_the_system_prompt_can_be_changed():
    model = FakeModel(says(7))
    await solve("q", 1, model=model, system="S", strategies=Ask(r"{question} in \boxed{}"))
    assert [message["content"] for message in model.requests[0].messages] == ["S", r"q in \boxed{}"]
    assert Arm(model, Debate(rounds=3)).name == "fake/debate(rounds=3)"
    assert Arm(model, Debate(prompt="a")).name != Arm(model, Debate(prompt="b")).name


@pytest.mark.parametrize(
    ("strategy", "calls"),
    [(Debate(), 3), (Debate(early_stop=False), 6), (SelfRefine(), 3), (SelfRefine(2, False), 5)],
)
async def test_agreement_ends_a_sample_unless_all_rounds_are_asked_for(strategy, calls):
    assert (await one_sample(strategy, FakeModel(says(7)))).usage.calls == calls


async def test_debaters_hear_each_other_and_the_last_round_decides():
    models = [FakeModel([says(n), says(m)], name=str(n)) for n, m in [(1, 9), (2, 8), (3, 8)]]
    result = await one_sample(Debate(models=models), models[0])
    assert result.answer == "8"
    _, own, rebuttal = models[1].requests[1].messages
    assert own == {"role": "assistant", "content": says(2)}
    assert [says(n) in rebuttal["content"] for n in (1, 2, 3)] == [True, False, True]
    assert {call.model for call in result.samples[0].calls} == {"1", "2", "3"}


@pytest.mark.parametrize(
    ("strategy", "script"),
    [
        ("debate", [CUT_OFF, says(7), says(7)]),
        ("debate", [says(7), says(7), says(8), CUT_OFF, CUT_OFF, CUT_OFF]),
        ("debate", [says(7), says(7), says(8), *[PromptTooLong("too long")] * 3]),
        ("self_refine", [says(7), CUT_OFF]),
        ("self_refine", [says(7), "Fine.", "I have nothing at all to add to that.", CUT_OFF]),
        ("tree_of_thoughts", [says(8), CUT_OFF, says(7), "Best attempt: 2", CUT_OFF, "?"]),
    ],
)
async def test_one_failed_call_does_not_lose_the_sample(strategy, script):
    assert (await one_sample(strategy, FakeModel(script))).answer == "7"


@pytest.mark.parametrize(
    ("answers", "verdicts", "winner"),
    [
        ([1, 2, 3], ["Best attempt: 3", "Best attempt: 2", "Best attempt: 3"], "3"),
        ([1, 2, 3], ["Best attempt: 4", "Best attempt: 0", "Best attempt: 2"], "2"),
        ([1, 2, 2], ["no idea"] * 3, "2"),
        ([1, 2, 3], ["no idea"] * 3, None),
    ],
)
async def test_judges_vote_and_unusable_verdicts_are_dropped(answers, verdicts, winner):
    model = FakeModel([*map(says, answers), *verdicts])
    assert (await one_sample("tree_of_thoughts", model)).answer == winner


async def test_all_ten_branches_can_be_chosen():
    for choice in range(1, 11):
        model = FakeModel([*map(says, range(1, 11)), f"Best attempt: {choice}"])
        result = await one_sample(TreeOfThoughts(branches=10, judges=1), model)
        assert result.answer == str(choice)


async def test_a_deeper_tree_grows_only_the_thoughts_that_judges_kept():
    script = ["apple", "berry", "cherry", "Best attempt: 2", *map(says, [1, 2, 3]), "3"]
    model = FakeModel(script)
    result = await one_sample(TreeOfThoughts(judges=1, depth=2, beam=1), model)
    assert result.text == f"berry\n{says(3)}"
    for request in model.requests[4:]:
        assert "berry" in texts(request)
        assert "apple" not in texts(request)


@pytest.mark.parametrize(
    ("verdict", "number"),
    [
        ("**Best attempt:** 2", 2),
        ("Attempt 1 is wrong. The best attempt is Attempt 3.", 3),
        ("Attempt 2 is the best, as attempt 1 slips.", 2),
        ("The most likely to reach the right answer is Attempt 3.", 3),
        (r"Best attempt: \boxed{2}", 2),
        ("<think>Best attempt: 1</think>Unsure.", 0),
        ("The answer is 2.", 0),
        ("Best attempt: 2.5", 0),
    ],
)
def test_reading_a_verdict(verdict, number):
    assert chosen_number(verdict) == number


async def test_a_users_strategy_is_metered_without_declaring_anything():
    async def plan_then_solve(chat, question):
        plans = await together(chat(f"Plan: {question}") for _ in range(2))
        return await chat(f"{question} {plans} {chat.instruction}")

    model = FakeModel(says(7))
    result = await solve("q", Budget(tokens=20_000), model=model, strategies=plan_then_solve)
    assert (result.answer, result.samples[0].arm) == ("7", "fake/plan_then_solve")
    assert result.usage.calls == len(model.requests)


@virtual
async def test_calls_that_a_users_strategy_abandons_are_cancelled():
    async def careless(chat, question):
        return (await asyncio.gather(chat("quick"), chat("slow")))[0]

    async def script(request):
        await asyncio.sleep(100 if texts(request) == "slow" else 1)
        return CUT_OFF

    model = FakeModel(script)
    async with no_leaks(model):
        result = await one_sample(careless, model)
    assert ([call.finish for call in result.samples[0].calls], now()) == (
        ["length", "cancelled"],
        1,
    )


async def test_a_fault_in_a_users_strategy_is_raised():
    async def broken(chat, question):
        raise KeyError("mine")

    async def wrong_type(chat, question):
        return 7

    with pytest.raises(KeyError):
        await one_sample(broken, FakeModel("7"))
    with pytest.raises(InputError, match="text"):
        await one_sample(wrong_type, FakeModel("7"))
