"""A Solver with several arms learns from its traffic."""

import asyncio
import random
import subprocess
import sys

import pytest

from suffice import Budget, Profile, Solver
from suffice.backends import Choice, Reply, Tokens
from suffice.errors import BackendUnavailable, InputError, PromptTooLong
from suffice.testing import FakeModel
from tests.runtime.helpers import says


def ladder(shared_error=lambda n: False, prices=(30, 2, 1), **settings):
    """The first is always right. The others each go their own way on every fifth question."""

    def model(place, price):
        def reply(request):
            n = int(request.affinity.split()[0])
            return says(n if not place else -1 if shared_error(n) else n + place * (n % 5 == 0))

        return FakeModel(reply, name=f"m{place}", price=price and (price, price), **settings)

    return [model(place, price) for place, price in enumerate(prices)]


def sometimes(share):
    return lambda n: random.Random(n).random() < share


async def answer(solver, numbers, *budget, **options):
    questions = [f"{n} secret" for n in numbers]
    return [result async for result in solver.solve_many(questions, *budget, **options)]


def wrong(results, numbers):
    return sum(r.answer != str(n) for r, n in zip(results, numbers, strict=True)) / len(results)


@pytest.mark.parametrize(
    ("settings", "stops"), [({}, {"settled"}), ({"temperature": 0}, {"settled", "greedy"})]
)
async def test_it_learns_to_pay_less_than_one_call_and_says_so(settings, stops):
    models, numbers = ladder(sometimes(0.01), **settings), range(1200)
    solver = Solver(models, kind="number")
    results = await answer(solver, numbers)
    one_call = 1200 * (await Solver(models[0], kind="number").solve("1 secret", 1)).usage.usd
    savings = solver.savings
    assert solver.usage.usd < one_call / 2.5
    assert (savings.spent, savings.one_call) == pytest.approx((solver.usage.usd, one_call))
    assert savings.interval[0] <= wrong(results, numbers) <= min(savings.interval[1], 0.02)
    assert savings.stood_in == sum(all(s.arm != "m0/cot" for s in r.samples) for r in results)
    assert {result.stop_reason for result in results} == stops


@pytest.mark.parametrize("prices", [(30, 2, 1), (None, None, None)])
async def test_useless_arms_cost_little_more_than_one_call(prices):
    models, numbers = ladder(lambda n: True, prices), range(1500)
    solver = Solver(models, kind="number")
    assert wrong(await answer(solver, numbers), numbers) < 0.02
    weights = [(price or 30) / 30 for price in prices]
    assert sum(w * len(m.requests) for w, m in zip(weights, models, strict=True)) < 1.1 * 1500


async def test_it_notices_when_the_cheap_arms_turn_bad():
    results = await answer(Solver(ladder(lambda n: n >= 800), kind="number"), range(1600))
    assert wrong(results[:800], range(800)) == 0
    assert wrong(results[1100:], range(1100, 1600)) < 0.05


@pytest.mark.parametrize("settings", [{"learn": False}, {"tolerance": 0}])
async def test_it_can_be_turned_off(settings):
    models = ladder()
    await answer(Solver(models, kind="number", **settings), range(100))
    assert [len(model.requests) for model in models] == [200, 0, 0]


@pytest.mark.parametrize("budget", [Budget(samples=1), Budget(samples=2), Budget(tokens=300)])
async def test_learning_stays_inside_a_budget_and_leaves_room_for_the_first_arm(budget):
    results = await answer(Solver(ladder(), kind="number"), range(300), budget)
    assert max(r.usage.samples for r in results) <= (budget.samples or 40)
    assert max(r.usage.tokens for r in results) <= (budget.tokens or 1000)
    assert wrong(results, range(300)) <= 0.05


async def test_learning_stays_inside_a_total():
    solver = Solver(ladder(), kind="number")
    results = await answer(solver, range(300), total=450)
    assert solver.usage.samples <= 450
    assert wrong(results, range(300)) <= 0.05


@pytest.mark.parametrize("total", [200, 290])
async def test_a_total_too_small_for_a_plan_goes_to_the_first_arm(total):
    solver = Solver(ladder(), kind="number")
    await answer(solver, range(100))
    assert wrong(await answer(solver, range(200), total=total), range(200)) == 0


@pytest.mark.parametrize("total", [None, Budget(usd=100)])
async def test_a_batch_learns_before_it_opens_many_questions(total):
    models = ladder()
    await answer(Solver(models, kind="number"), range(400), total=total)
    # A fifth of the questions need the first arm, and the first checks take two samples each.
    assert len(models[0].requests) < 400 / 5 + 80


async def test_short_replies_dont_hide_that_an_arm_is_cheaper():
    models = [FakeModel(says(7), name=f"m{price}", price=(price, 4 * price)) for price in (3, 1)]
    solver = Solver(models, kind="number")
    await answer(solver, range(100))
    assert solver.savings.stood_in > 0


async def test_labels_that_side_with_the_cheap_arms_move_traffic_to_them():
    solver = Solver(ladder(sometimes(0.3)), kind="number")
    await answer(solver, range(300))
    disputes = solver.disputes(15)
    assert [d.answers["m1/cot"][0] for d in disputes] == ["-1"] * 15
    before = solver.savings.stood_in
    for dispute in disputes:
        solver.label(dispute.question, -1.0)
    assert not {d.question for d in disputes} & {d.question for d in solver.disputes(99)}
    await answer(solver, range(300, 600))
    assert before < 50 < 200 < solver.savings.stood_in - before
    with pytest.raises(InputError, match="dispute"):
        solver.label("never asked", 1)


async def test_a_saved_profile_holds_no_text_and_is_continued(tmp_path):
    solver = Solver(ladder(), kind="number")
    await answer(solver, range(1000, 1400))
    solver.profile.save(path := tmp_path / "profile.json")
    assert "secret" not in path.read_text()
    assert Profile.load(path) == solver.profile
    later = Solver(ladder(), kind="number", profile=path)
    assert {s.arm for s in (await later.solve("7 secret")).samples} == {"m1/cot", "m2/cot"}
    assert later.profile.questions == 401
    assert later.savings.alone == pytest.approx(2 * later.savings.one_call)


async def test_a_resume_pays_nothing_again_and_keeps_what_was_learnt(tmp_path):
    store, first = tmp_path / "run.db", Solver(ladder(sometimes(0.02)), kind="number")
    before = await answer(first, range(400), store=store)
    again = Solver(ladder(sometimes(0.02)), kind="number")
    after = await answer(again, range(400), store=store)
    assert [r.answer for r in after] == [r.answer for r in before]
    assert (again.usage.calls, again.profile) == (0, first.profile)
    assert again.disputes(5) == first.disputes(5)
    await answer(again, range(450), store=store)
    assert (again.profile.questions, again.savings.questions) == (450, 50)


async def test_the_label_command_teaches_the_store(tmp_path):
    store, out = tmp_path / "run.db", tmp_path / "profile.json"
    rows = [{"question": f"{n} secret", "gold": n} for n in range(80)]
    solver = Solver(ladder(sometimes(0.3)), kind="number")
    assert len([r async for r in solver.solve_many(rows, store=store)]) == 80
    assert solver.profile.labels == 0

    def label(typed, *options):
        command = [sys.executable, "-m", "suffice", "label", store, "--out", out, *options]
        shown = subprocess.run(command, input=typed, capture_output=True, text=True, check=True)
        return shown.stdout, Profile.load(out).labels

    shown, labels = label("-1\n\n-1\n")
    assert (solver.disputes(1)[0].question in shown, labels) == (True, 2)
    assert label("", "--use-gold", "-n", "3") == ("", 5)


async def test_a_fixed_profile_keeps_a_small_budget_for_the_first_arm():
    taught = Solver(ladder(), kind="number")
    await answer(taught, range(200))
    solver = Solver(ladder(), kind="number", profile=taught.profile, learn=False)
    assert (await solver.solve("1 secret")).usage.usd < (
        await solver.solve("1 secret", 1)
    ).usage.usd
    assert (await solver.solve("5 secret", 2)).answer == "5"


async def test_a_prompt_too_long_for_a_cheap_arm_goes_to_the_first():
    def reply(request):
        n = int(request.affinity.split()[0])
        return says(n) if n % 5 else PromptTooLong("too long")

    first, small = ladder()[0], FakeModel(reply, name="small", price=(1, 1))
    solver = Solver([first, small], kind="number")
    assert wrong(await answer(solver, range(300)), range(300)) == 0
    assert solver.savings.stood_in > 100
    with pytest.raises(PromptTooLong):
        await Solver([small, first]).solve("5 secret")


async def test_questions_that_are_turned_away_dont_use_up_the_first_checks():
    sound = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    solver = Solver(ladder(), kind="number")
    for _ in range(40):
        with pytest.raises(InputError, match="Budget this question in samples"):
            await solver.solve([{"role": "user", "content": [sound]}], Budget(usd=1))
    await answer(solver, range(26))
    assert solver.savings.checked == 26


async def test_savings_know_that_only_the_first_sample_pays_for_a_cached_prompt():
    def first():
        seen = set()

        def reply(request):
            cached = 4900 * (request.affinity in seen)
            seen.add(request.affinity)
            return Reply([Choice(says(request.affinity.split()[0]))], Tokens(5000, 9, 0, cached))

        return FakeModel(reply, name="first", price=(30, 30, 3))

    async def cost(budget):
        results = await answer(Solver(first(), kind="number"), range(100), budget)
        return sum(result.usage.usd for result in results)

    solver = Solver([first(), *ladder()[1:]], kind="number")
    await answer(solver, range(100))
    assert solver.savings.one_call == pytest.approx(await cost(1))
    assert solver.savings.alone == pytest.approx(await cost(16))


async def test_savings_count_the_answers_given_while_the_first_arm_is_down():
    down = FakeModel([BackendUnavailable("down")], price=(30, 30), retry_seconds=0)
    solver = Solver([down, *ladder()[1:]], kind="number")
    await answer(solver, range(20))
    assert solver.savings.stood_in == 20
    assert solver.savings.interval == (0, 1)


async def test_the_label_command_reads_a_record_however_it_is_spaced(tmp_path):
    store, out = tmp_path / "run.db", tmp_path / "profile.json"
    models = [FakeModel(f'{{"a": {n}, "b": "Ann"}}', name=str(n), price=(n, n)) for n in (30, 1)]
    rows = [{"question": f"{n}?", "gold": '{"b": "Ann", "a": 30}'} for n in range(10)]
    solver = Solver(models, kind={"type": "object"})
    assert len([r async for r in solver.solve_many(rows, store=store)]) == 10
    command = [sys.executable, "-m", "suffice", "label", store, "--out", out, "--use-gold"]
    await asyncio.to_thread(subprocess.run, command, capture_output=True, check=True)
    assert {case.gold for case in Profile.load(out).cases} == {1}


async def test_an_outage_is_not_learnt_as_disagreement():
    def flaky(request):
        if int(request.affinity.split()[0]) % 2:
            raise BackendUnavailable("down")
        return says(request.affinity.split()[0])

    solver = Solver(
        [ladder()[0], FakeModel(flaky, name="flaky", price=(1, 1), retry_seconds=0)], kind="number"
    )
    await answer(solver, range(30))
    given = [case.samples[1] for case in solver.profile.cases]
    assert {*given} == {(), (1,)}
