import asyncio
import dataclasses
import logging
import subprocess
import sys

import pytest

from suffice import Arm, Budget, Model, Solver, SufficeError, solve, solve_sync
from suffice.control import Fixed, JudgedDifficulty, ModelsChoice
from suffice.errors import InputError
from suffice.result import Step
from suffice.strategies import JudgeDifficulty, PickStrategy
from suffice.testing import FakeModel
from tests.clock import now, virtual
from tests.runtime.helpers import no_leaks, says, scattered, served
from tests.servers import ChatServer, Status


async def test_a_unanimous_vote_stops_early():
    model = FakeModel(says(7), price=(1, 2))
    result = await solve("What is 3 + 4?", budget=40, model=model)
    assert (result.answer, result.stop_reason, result.text) == ("7", "settled", says(7))
    assert 2 <= result.usage.samples == len(model.requests) <= 5
    assert result.votes == {"7": result.usage.samples}
    assert result.confidence > 0.9
    assert result.p_correct is None
    usage = result.usage
    assert usage.usd == pytest.approx((usage.prompt_tokens + 2 * usage.completion_tokens) / 1e6)
    steps = [event for event in result.trace if isinstance(event, Step)]
    assert steps[0].launch == {"fake/cot": usage.samples}
    assert steps[-1].stop == "settled"
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.answer = "8"


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        ("auto", ["1/2", "0.5", r"\frac{1}{2}"]),
        ("math", [r"\frac{1}{\sqrt{3}}", r"\frac{\sqrt{3}}{3}", r"\sqrt{\frac{1}{3}}"]),
    ],
)
async def test_equal_answers_are_one_vote(kind, spellings):
    model = FakeModel([rf"So \boxed{{{spelling}}}" for spelling in spellings])
    result = await solve("q", 3, model=model, kind=kind, controller=Fixed())
    assert list(result.votes.values()) == [3]


@virtual
async def test_quick_replies_do_not_decide_the_vote():
    lines = iter([(0.1, 8)] + [(3, 7)] * 40)

    async def script(_):
        delay, answer = next(lines)
        await asyncio.sleep(delay)
        return says(answer)

    result = await solve("q", 16, model=FakeModel(script))
    assert result.answer == "7"
    assert all(sample.outcome == "voted" for sample in result.samples)


@virtual
async def test_a_straggler_is_hedged_sooner_in_a_hurry():
    async def seconds(**settings):
        delays = iter([500] + [1] * 40)

        async def script(_):
            await asyncio.sleep(next(delays))
            return says(7)

        result = await solve("q", 16, model=FakeModel(script), **settings)
        assert result.answer == "7"
        assert [s.outcome for s in result.samples].count("cancelled") == 1
        return result.usage.seconds

    assert await seconds(hurry=True) < await seconds() < 20


@virtual
async def test_questions_share_a_solver_concurrently():
    model = FakeModel(lambda request: says(request.affinity), delay=1, concurrency=1000)
    async with no_leaks(model), Solver(model) as solver:
        results = await asyncio.gather(*(solver.solve(str(n)) for n in range(100)))
    assert [result.answer for result in results] == [str(n) for n in range(100)]
    assert now() == 1
    assert solver.usage.calls == len(model.requests)


@pytest.mark.parametrize(
    "arguments",
    [
        {"question": ""},
        {"question": " \n"},
        {"question": None},
        {"question": []},
        {"question": [{"role": "system", "content": "only"}]},
        {"question": "x" * 8_000_001},
        {"question": "\ud800"},
        {"budget": 0},
        {"budget": -1},
        {"budget": 2.5},
        {"budget": True},
        {"budget": Budget(usd=1)},
        {"strategies": ["guess"]},
        {"strategies": []},
        {"strategies": ["debate(rounds=0)"]},
        {"strategies": ["debate(speed=2)"]},
        {"kind": "colour"},
        {"effort": 0},
        {"controller": Fixed(), "hurry": True},
    ],
    ids=lambda arguments: str(arguments)[:40],
)
async def test_bad_input_is_refused_before_anything_is_spent(arguments):
    model = FakeModel(says(7))
    with pytest.raises(InputError):
        await solve(**{"question": "q", "model": model, **arguments})
    assert not model.requests


@pytest.mark.parametrize(
    "limits", [{}, {"usd": 0}, {"usd": float("nan")}, {"seconds": -1}, {"tokens": 0.5}]
)
def test_bad_budgets(limits):
    with pytest.raises(InputError):
        Budget(**limits)


@pytest.mark.parametrize(
    "settings",
    [
        {"source": "gpt-6-luna"},
        {"price": 3},
        {"price": (-1, 1)},
        {"rpm": 0},
        {"params": {"n": 4}},
        {"params": {"x": object()}},
        {"base_url": []},
        {"source": FakeModel("7").backend, "base_url": "http://127.0.0.1:1"},
    ],
)
def test_bad_models(settings):
    with pytest.raises(InputError):
        Model(**{"source": "openai:x", **settings})


async def test_the_model_comes_from_the_environment_and_is_never_guessed(monkeypatch):
    async with ChatServer() as server:
        monkeypatch.setenv("SUFFICE_MODEL", "openai:from-env")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert (await solve("q")).answer == "7"
        assert server.requests[0]["model"] == "from-env"
    monkeypatch.delenv("SUFFICE_MODEL")
    monkeypatch.setattr("suffice._model.find_spec", lambda _: None)
    with pytest.raises(SufficeError, match="SUFFICE_MODEL"):
        await solve("q")


async def test_a_check_rejects_samples_before_they_vote():
    async def is_even(answer, text):
        return int(answer) % 2 == 0

    result = await solve("q", model=FakeModel([says(7), says(7), says(8)]), check=is_even)
    assert set(result.votes) == {"8"}
    result = await solve("q", model=FakeModel(says(7)), check=lambda answer, text: False)
    assert (result.answer, result.stop_reason) == (None, "rejected")


@virtual
async def test_watch_sees_the_tally_grow():
    seen = []
    model = FakeModel(scattered(), delay=1, concurrency=1)
    result = await solve("q", 4, model=model, controller=Fixed(), watch=seen.append)
    assert sorted({progress.finished for progress in seen}) == [0, 1, 2, 3, 4]
    assert (seen[0].in_flight, seen[-1].in_flight) == (4, 0)
    assert seen[-1].votes == result.votes


async def test_a_seed_differs_between_samples_and_repeats_between_runs():
    async def seeds():
        model = FakeModel(says(7), params={"seed": 1})
        await solve("q", 5, model=model, controller=Fixed())
        return [request.params["seed"] for request in model.requests]

    first = await seeds()
    assert len(set(first)) == 5
    assert first == await seeds()


async def test_arms_with_one_name_keep_separate_tallies():
    solver = Solver([FakeModel("1"), FakeModel("2")])
    assert [arm.name for arm in solver.arms] == ["fake/cot", "fake/cot#2"]


async def test_the_model_can_advise_the_controller():
    worker, other = FakeModel(says(7)), FakeModel(says(8), name="other")
    arms = [Arm(FakeModel("That looks hard."), JudgeDifficulty()), Arm(worker)]
    result = await solve("q", model=arms, controller=JudgedDifficulty())
    assert (result.votes, len(worker.requests)) == ({"7": 1}, 1)

    adviser = Arm(FakeModel("Best choice: 2"), PickStrategy(["quickly", "slowly"]))
    result = await solve("q", model=[adviser, Arm(worker), Arm(other)], controller=ModelsChoice())
    assert set(result.votes) == {"8"}


def test_the_blocking_wrapper_works_in_a_script():
    assert solve_sync("q", model=FakeModel(says(7))).answer == "7"
    with pytest.raises(InputError):
        solve_sync("", model=FakeModel(says(7)))


async def test_the_blocking_wrapper_works_inside_a_running_loop():
    assert solve_sync("q", model=FakeModel(says(7))).answer == "7"


async def test_logs_are_silent_by_default_and_hold_no_key_or_prompt(caplog, capsys):
    async with ChatServer([Status(500, "echo hunter2-key"), says(7)]) as server:
        await solve("private question", model=served(server, api_key="hunter2-key"))
        assert capsys.readouterr() == ("", "")
        server.play([Status(500, "echo hunter2-key"), says(7)])
        with caplog.at_level(logging.DEBUG, "suffice"):
            result = await solve("private question", model=served(server, api_key="hunter2-key"))
    assert "event='retry'" in caplog.text
    assert "event='question'" in caplog.text
    assert "private" not in caplog.text
    assert "hunter2" not in caplog.text + repr(result.trace)


def test_the_core_imports_nothing_heavy():
    heavy = "numpy scipy sympy aiohttp torch openai rich pydantic structlog redis ray sqlite3"
    code = f"import suffice.cli, sys; print([m for m in {heavy.split()} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@virtual
async def test_a_crowd_of_questions_may_each_ask_another():
    async def check(answer, text):
        return (await solve("Sure?", 1, model=model)).answer == answer

    model = FakeModel(says(7), delay=1)
    results = await asyncio.gather(*(solve("q", 1, model=model, check=check) for _ in range(600)))
    assert {result.answer for result in results} == {"7"}


@virtual
async def test_a_deadline_holds_for_a_question_that_is_still_in_line():
    model = FakeModel(says(7), delay=100, concurrency=1)
    crowd = asyncio.gather(*(solve("q", 1, model=model) for _ in range(300)))
    await asyncio.sleep(1)
    result = await solve("q", Budget(seconds=5), model=model)
    assert (result.stop_reason, result.usage.calls, now()) == ("deadline", 0, 6)
    await crowd
