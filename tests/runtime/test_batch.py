import asyncio
import gc
import itertools
import random

import pytest

from suffice import Arm, Budget, Profile, Solver
from suffice._runtime import batch
from suffice.backends import Choice, Reply, Tokens
from suffice.errors import BackendUnavailable, BadKey, InputError, PromptTooLong
from suffice.recording import write_recording
from suffice.store import export_recording
from suffice.testing import FakeModel
from tests.clock import now, virtual
from tests.runtime.helpers import no_leaks, says


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setattr(batch, "OPEN_QUESTIONS", 32)


def mixed(seed=0, **settings):
    """Odd questions are a toss-up between three answers, and even ones are certain."""
    draw = random.Random(seed)

    async def script(request):
        await asyncio.sleep(draw.uniform(0.5, 2))
        number = int(request.affinity)
        return says(number + (draw.choice([0, 0, 1, 2]) if number % 2 else 0))

    return FakeModel(script, **settings)


async def collect(results):
    return [result async for result in results]


@virtual
async def test_results_keep_input_order_and_the_backend_stays_full():
    model = mixed(concurrency=8)
    async with no_leaks(model):
        results = await collect(Solver(model).solve_many(map(str, range(0, 1000, 2))))
    assert [result.answer for result in results] == [str(n) for n in range(0, 1000, 2)]
    assert now() < 1.05 * len(model.requests) * 1.25 / 8


@virtual
async def test_an_endless_iterator_is_read_only_as_far_as_the_window(small_window):
    numbers, model = itertools.count(), mixed(concurrency=2)
    async with no_leaks(model), Solver(model) as solver:
        results = solver.solve_many(map(str, numbers))
        async for _ in results:
            break
        await asyncio.sleep(1000)
    assert next(numbers) < 40


@virtual
async def test_one_bad_question_is_one_row():
    def script(request):
        return PromptTooLong("too long") if request.affinity == "long" else says(7)

    def check(answer, text):
        return 1 / next(divisors)

    divisors = itertools.chain([0], itertools.repeat(1))
    solver = Solver(FakeModel(script), check=check)
    results = await collect(solver.solve_many(["bug", "", None, "long", "fine"]))
    assert [result.stop_reason for result in results] == ["error"] * 4 + ["settled"]
    assert "ZeroDivisionError" in results[0].error
    assert [results[1].error, results[3].error] == ["The question is empty.", "too long"]


@pytest.mark.parametrize("failure", [BadKey("no"), BackendUnavailable("down")])
@virtual
async def test_a_fault_that_every_question_would_meet_ends_the_batch(failure):
    model = FakeModel(
        lambda request: failure if int(request.affinity) > 9 else says(7), delay=1, concurrency=4
    )
    results = []
    async with no_leaks(model):
        with pytest.raises(type(failure)):
            async for result in Solver(model).solve_many(map(str, range(10_000))):
                results.append(result)
    assert [result.answer for result in results[:10]] == ["7"] * 10
    assert len(results) < 100


@pytest.mark.parametrize("questions", [40, 400])
@pytest.mark.parametrize(
    "each", [{"samples": 4}, {"tokens": 90}, {"usd": 1e-4}, {"seconds": 1.2}], ids=str
)
@virtual
async def test_a_total_is_kept_spent_where_it_helps_and_starves_nobody(
    questions, each, small_window
):
    ((limit, share),) = each.items()
    model = mixed(price=(1, 2), max_tokens=10, concurrency=4)
    total = Budget(**{limit: share * questions})
    results = await collect(Solver(model).solve_many(map(str, range(questions)), 40, total=total))
    spent = now() if limit == "seconds" else sum(getattr(r.usage, limit) for r in results)
    assert 0.85 * share * questions < spent <= share * questions
    assert all(result.answer is not None for result in results)
    samples = [result.usage.samples for result in results]
    assert sum(samples[1::2]) > 1.3 * sum(samples[::2])
    half = questions // 2
    assert sum(samples[half:]) > 0.7 * sum(samples[:half])


@virtual
async def test_a_tight_total_keeps_the_backend_full(small_window):
    model = mixed(concurrency=4)
    await collect(Solver(model).solve_many(map(str, range(600)), 40, total=1800))
    assert now() < 1.1 * len(model.requests) * 1.25 / 4


@virtual
async def test_a_total_too_small_for_everyone_still_gives_every_row():
    results = await collect(Solver(mixed()).solve_many(map(str, range(3000)), total=5))
    assert [result.answer is not None for result in results] == [True] * 5 + [False] * 2995
    assert results[-1].stop_reason == "budget"


async def test_a_dollar_total_needs_a_price():
    with pytest.raises(InputError, match="price"):
        Solver(FakeModel("7")).solve_many(["q"], total=Budget(usd=1))


async def test_a_file_is_a_source(tmp_path):
    (path := tmp_path / "q.csv").write_text("question\n2\n4\n")
    model = FakeModel(lambda request: says(request.affinity))
    assert [r.answer for r in await collect(Solver(model).solve_many(path))] == ["2", "4"]


async def test_calibration_routes_to_the_cheap_arm_that_is_right(tmp_path):
    def arms():
        def right(request):
            return says(f"{request.affinity}.0")

        dear = FakeModel(right, name="dear", price=(30, 60))
        return [Arm(dear), Arm(FakeModel(right, name="cheap", price=(1, 2)))]

    examples = [(str(n), n) for n in range(60)]
    solver = Solver(arms(), kind="number")
    recording = await solver.record(examples, samples=4)
    assert solver.usage.samples == 60 * 2 * 4
    assert list(recording[5].arms["cheap/cot"].answers) == [recording[5].gold] * 4

    write_recording(tmp_path / "r.jsonl", recording)
    free = Solver(arms())
    (await free.calibrate(recording=tmp_path / "r.jsonl")).save(tmp_path / "p.json")
    assert free.usage.calls == 0

    result = await Solver(arms(), profile=Profile.load(tmp_path / "p.json")).solve("99")
    assert {sample.arm for sample in result.samples} == {"cheap/cot"}
    assert result.p_correct > 0.9


async def test_a_calibration_budget_is_spread_over_questions_and_arms():
    reply = Reply([Choice(says(7))], Tokens(20, 3000))

    def script(request):
        cut = Reply([Choice("", "length")], Tokens(20, request.max_tokens))
        return reply if request.max_tokens >= 3000 else cut

    solver = Solver(FakeModel(script, price=(1, 4)), strategies=["cot", "direct"])
    recording = await solver.record([(str(n), 7) for n in range(20)], 6, budget=Budget(usd=1))
    assert 0.9 < solver.usage.usd <= 1
    arms = [question.arms[name] for question in recording for name in ("fake/cot", "fake/direct")]
    assert len(arms) == 40
    assert {answer for arm in arms for answer in arm.answers} == {"7"}


@pytest.mark.parametrize("budget", [Budget(samples=100), Budget(usd=0.02)])
async def test_a_tight_calibration_budget_compares_the_arms_on_fewer_questions(budget):
    models = [FakeModel(says(7), name=str(n), price=(n, n), max_tokens=9) for n in (1, 20)]
    recording = await Solver(models).record([(str(n), 7) for n in range(300)], 6, budget=budget)
    paired = [question for question in recording if len(question.arms) == 2]
    assert len(paired) >= 20


@pytest.mark.parametrize("examples", [[], [7], [("q", 1, 2)], [("", 1)]])
async def test_bad_examples_cost_nothing(examples):
    model = FakeModel("7")
    with pytest.raises(InputError):
        await Solver(model).calibrate([("fine", 1), *examples] if examples else [])
    assert not model.requests


async def test_an_estimate_bounds_the_bill():
    solver = Solver(FakeModel("word " * 99, price=(1, 2), max_tokens=100), strategies="debate")
    estimate = await solver.estimate(["a", "b"], samples=3)
    await solver.record([("a", 1), ("b", 2)], samples=3)
    assert (estimate.samples, estimate.calls) == (6, solver.usage.calls)
    assert solver.usage.usd <= estimate.most_usd


@pytest.mark.parametrize(("limits", "delay"), [({"rpm": 60}, 1), ({}, 15)])
@virtual
async def test_a_question_that_always_fails_does_not_take_others_with_it(limits, delay):
    async def script(request):
        if request.affinity == "3":
            return BackendUnavailable("500")
        await asyncio.sleep(delay)
        return says(7)

    results = await collect(Solver(FakeModel(script, **limits)).solve_many(map(str, range(200))))
    assert [n for n, result in enumerate(results) if result.answer is None] == [3]


@virtual
async def test_waiting_behind_other_questions_does_not_use_up_a_questions_seconds():
    results = await collect(
        Solver(mixed(rpm=60)).solve_many(map(str, range(200)), Budget(seconds=9))
    )
    assert all(result.answer and result.usage.seconds <= 9 + 1e-6 for result in results)


@pytest.mark.parametrize("bad", ["0", "98"])
@virtual
async def test_an_error_in_on_result_reaches_the_caller(bad):
    def on_result(result):
        if result.answer == bad:
            raise KeyError("mine")

    model = mixed(concurrency=2)
    async with no_leaks(model):
        with pytest.raises(KeyError, match="mine"):
            await collect(Solver(model, on_result=on_result).solve_many(map(str, range(0, 100, 2))))


@virtual
async def test_on_row_hears_of_rows_that_wait_behind_a_slow_one():
    async def script(request):
        await asyncio.sleep(500 if request.affinity == "0" else 1)
        return says(request.affinity)

    heard = {}
    results = Solver(FakeModel(script)).solve_many(list("0123"), on_row=heard.__setitem__)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(collect(results), 100)
    assert {position: result.answer for position, result in heard.items()} == {
        1: "1",
        2: "2",
        3: "3",
    }


async def test_dict_rows_keep_their_gold_and_kind(tmp_path):
    rows = [
        {"question": "a", "id": 10**30, "gold": 0, "kind": "number"},
        {"question": "b", "id": "\ud83d", "gold": float("nan"), "kind": "geography"},
    ]
    solver = Solver(FakeModel(says(0)))
    await collect(solver.solve_many(rows, store=tmp_path / "run.db"))
    assert [(q.id, q.gold, q.kind) for q in export_recording(tmp_path / "run.db")] == [
        (10**30, "0", "number"),
        ("\ud83d", None, "auto"),
    ]
    assert [(q.gold, q.kind) for q in await solver.record(rows[:1], 2)] == [("0", "number")]


@virtual
async def test_finished_questions_leave_no_cycles_for_the_garbage_collector():
    solver, questions = Solver(FakeModel("The answer is 7.")), [f"q{n}" for n in range(200)]
    gc.collect()
    gc.disable()
    try:
        answers = [result.answer async for result in solver.solve_many(questions)]
        assert gc.collect() < len(answers)
    finally:
        gc.enable()
