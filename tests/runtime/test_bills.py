"""The bill: servers that don't keep caps, prompts paid for once, and budgets that should work."""

import asyncio
import contextlib
import itertools
import random

import pytest

from suffice import Budget, Model, Solver, solve
from suffice.backends import Choice, Reply, Tokens
from suffice.control import Fixed
from suffice.errors import BackendError, BackendUnavailable, CapNotAllowed, HopelessBatch
from suffice.strategies import STRATEGIES
from suffice.testing import FakeModel
from tests.billing import BillingBackend, prose
from tests.clock import now, virtual
from tests.runtime.helpers import says
from tests.servers import ChatServer

PRICE = 1, 5, 0.1


async def batch(model, count, budget=16, total=None, words=5, **settings):
    questions = [f"{n}. {prose(words)}" for n in range(count)]
    solver = Solver(model, **settings)
    return [result async for result in solver.solve_many(questions, budget, total=total)]


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize("max_tokens", [None, 100])
@pytest.mark.parametrize("strategy", ["cot", "debate"])
@virtual
async def test_a_server_that_ignores_the_cap_passes_a_total_by_one_call(
    counts, max_tokens, strategy
):
    backend = BillingBackend(reply=8000, keeps_cap=False, counts=counts)
    model = Model(backend, price=PRICE, max_tokens=max_tokens)
    results = await batch(model, 200, total=Budget(usd=0.5), strategies=strategy)
    assert (0.25 if counts else 0.1) < backend.usd <= 0.5 + backend.dearest_call
    assert sum(result.usage.usd for result in results) >= backend.usd - 1e-9


@virtual
async def test_calls_open_up_once_a_cap_has_been_kept():
    backend = BillingBackend(reply=200)
    model = Model(backend, price=PRICE, max_tokens=100)
    await solve("q", Budget(samples=9, tokens=5000), model=model, controller=Fixed())
    assert backend.starts == [0, *[1] * 8]


@virtual
async def test_a_dearer_tier_is_reserved_for_once_it_is_seen():
    reply = Reply([Choice(says(7))], Tokens(10, 100), tier="priority")
    model = FakeModel([reply], price=(1, 5), max_tokens=100, delay=1)
    result = await solve("q", Budget(usd=0.01), model=model, controller=Fixed())
    assert 0.008 < result.usage.usd <= 0.01


@pytest.mark.parametrize("words", [10, 1000, 20_000])
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("limit", ["usd", "tokens"])
@pytest.mark.parametrize("reply", [20, 2000])
@virtual
async def test_three_times_a_samples_cost_buys_an_answer(words, strategy, limit, reply):
    async def ask(budget):
        model = Model(BillingBackend(reply=reply), price=PRICE)
        return await solve(prose(words), budget, model=model, strategies=strategy)

    most = 3 * getattr((await ask(1)).usage, limit)
    result = await ask(Budget(**{limit: most}))
    assert result.answer == "7"
    assert getattr(result.usage, limit) <= most


@virtual
async def test_an_affordable_long_reply_is_not_lost_to_short_tries():
    model = Model(BillingBackend(reply=25_000), price=PRICE)
    result = await solve("q", Budget(usd=1.5 * 25_000 * 5 / 1e6), model=model)
    assert (result.answer, result.samples[0].outcome) == ("7", "voted")


@pytest.mark.parametrize("needed", [3000, 25_000])
@virtual
async def test_a_long_reply_after_short_ones_is_not_lost_to_short_tries(needed):
    def script(request):
        return "so " * (needed if request.affinity == "long" else 20) + "Answer: 7"

    model = FakeModel(script, price=PRICE, delay=1)
    await batch(model, 10)
    result = await solve("long", Budget(usd=1.5 * needed * 5 / 1e6), model=model)
    assert result.answer == "7"


@pytest.mark.parametrize(("lengths", "stop"), [([1000], "settled"), ([20, *[10**6] * 9], "budget")])
@virtual
async def test_a_low_cap_counts_against_the_leader_only_if_a_vote_fitted_under_it(lengths, stop):
    drawn = itertools.cycle(lengths)

    def script(request):
        words = next(drawn) if request.affinity == "long" else 20
        return f"{random.random()} {'so ' * words}Answer: 7"

    model = FakeModel(script, price=PRICE, delay=1)
    await batch(model, 10)
    result = await solve("long", Budget(usd=0.03), model=model)
    assert "budget" in [sample.outcome for sample in result.samples]
    assert (result.answer, result.stop_reason) == ("7", stop)
    assert (result.confidence > 0.9) == (stop == "settled")


@virtual
async def test_a_prompts_size_is_known_after_its_first_reply():
    backend = BillingBackend(reply=5)
    model = Model(backend, price=(1, 5), max_tokens=10, n=1)
    one = (await solve(prose(20_000), 1, model=model)).usage.usd
    result = await solve(prose(20_000), Budget(usd=4.1 * one), model=model, controller=Fixed())
    assert result.usage.samples == 4


@virtual
async def test_hidden_reasoning_without_usage_gets_a_cap_that_fits():
    def script(request):
        return Reply([Choice(says(7)) if request.max_tokens >= 3000 else Choice("", "length")])

    results = await batch(FakeModel(script, price=PRICE, delay=1), 100, total=Budget(usd=20))
    assert sum(result.answer == "7" for result in results) > 90


@virtual
async def test_one_huge_prompt_count_does_not_starve_later_budgets():
    def script(request):
        return Reply([Choice(says(7))], Tokens(30_000 if request.affinity == "odd" else 40, 4))

    model = FakeModel(script)
    await solve("odd", Budget(tokens=200_000), model=model)
    assert (await solve("q", Budget(tokens=2000), model=model)).answer == "7"


@virtual
async def test_what_a_server_adds_to_every_prompt_is_reserved():
    model = FakeModel([Reply([Choice(says(7))], Tokens(3000, 4))], max_tokens=10)
    for question in "ab":
        await solve(question, Budget(tokens=100_000), model=model)
    assert (await solve("c", Budget(tokens=2000), model=model)).usage.tokens == 0


@virtual
async def test_a_cap_that_the_account_does_not_allow_is_lowered_and_never_dropped():
    def script(request):
        return CapNotAllowed("afford", 900) if (request.max_tokens or 1e9) > 900 else says(7)

    model = FakeModel(script)
    assert (await solve("q", Budget(tokens=100_000), model=model)).answer == "7"
    assert model.requests[-1].max_tokens == 900


@pytest.mark.parametrize("max_tokens", [None, 4096])
@pytest.mark.parametrize("words", [20, 6000])
@virtual
async def test_a_limit_on_tokens_a_minute_is_nearly_all_used(words, max_tokens):
    backend = BillingBackend(reply=300, seconds=5, spread=0.5)
    model = Model(backend, tpm=200_000, max_tokens=max_tokens)
    await batch(model, 1_200_000 // (2 * (words * 4 // 3 + 300)), words=words)
    minutes = [sum(n for at, n in backend.used if t <= at < t + 60) for t in range(int(now()) - 60)]
    assert sum(minutes) / len(minutes) > 0.9 * 200_000
    assert max(minutes) < 1.03 * 200_000


@virtual
async def test_a_large_request_neither_holds_up_small_ones_nor_is_starved():
    model = Model(BillingBackend(reply=20), tpm=60_000, max_tokens=50)
    await solve(prose(20_000), 1, model=model)
    large = asyncio.create_task(solve(prose(35_000), 1, model=model))
    waits = []
    while not large.done():
        await asyncio.sleep(1)
        waits.append((await solve("q", 1, model=model)).usage.seconds)
    assert max(waits) == 1
    assert large.result().usage.seconds < 62


@pytest.mark.parametrize("source", ["openai:gpt-6-luna", "gemini:gemini-3.8-flash"])
async def test_an_image_is_reserved_under_a_dollar_budget(source):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    question = [{"role": "user", "content": [{"type": "text", "text": "q"}, image]}]
    model = Model(source, api_key="k")
    model.backend = FakeModel(says(7)).backend
    assert (await solve(question, Budget(usd=1), model=model)).answer == "7"
    assert (await solve(question, Budget(tokens=1000), model=model)).usage.calls == 0


@virtual
async def test_choices_share_a_long_prompt_by_default():
    backend = BillingBackend(reply=10, choices="once")
    model = Model(backend, price=PRICE, params={"seed": 1})
    first, second = [await solve(f"{n}. {prose(2000)}", model=model) for n in range(2)]
    assert second.usage.prompt_tokens < 3000
    assert second.usage.samples > 4
    assert second.usage.usd + first.usage.usd == pytest.approx(backend.usd)


@pytest.mark.parametrize("choices", ["each", None])
@virtual
async def test_choices_that_save_nothing_are_tried_once(choices):
    backend = BillingBackend(reply=10, choices=choices)
    model = Model(backend, price=PRICE)
    results = [await solve(f"{n}. {prose(2000)}", model=model) for n in range(4)]
    assert [result.usage.samples for result in results] == [2] * 4
    assert sum(request.n > 1 for request in backend.requests) == 1


@virtual
async def test_any_refusal_of_a_first_trial_of_choices_loses_no_vote():
    model = FakeModel(lambda request: BackendError("no") if request.n > 1 else says(7))
    assert (await solve(prose(2000), model=model)).votes == {"7": 2}


@pytest.mark.parametrize("strategy", STRATEGIES)
@virtual
async def test_one_call_writes_the_cache_and_the_rest_read_it(strategy):
    draw = random.Random(0)
    backend = BillingBackend(reply=30, cache_after=1, answer=lambda _: draw.choice("778"))
    model = Model(backend, price=PRICE, n=1)
    usage = (await solve(prose(8000), model=model, strategies=strategy)).usage
    assert usage.calls > 1
    assert usage.prompt_tokens - usage.cached_tokens < 1.2 * usage.prompt_tokens / usage.calls


@virtual
async def test_a_slow_reply_is_not_waited_out_if_the_cache_is_quicker():
    backend = BillingBackend(reply=30, seconds=60, cache_after=1)
    result = await solve(prose(8000), model=Model(backend, price=PRICE, n=1))
    assert result.usage.cached_tokens > 0
    assert backend.starts[1] < 6


@pytest.mark.parametrize(("words", "hurry"), [(20, False), (8000, True)])
@virtual
async def test_short_prompts_and_a_hurry_wait_for_no_cache(words, hurry):
    model = Model(BillingBackend(reply=10, cache_after=1), price=PRICE, n=1)
    await solve(prose(words), model=model, hurry=hurry)
    assert now() == 1


@virtual
async def test_a_cache_that_never_shows_is_no_longer_waited_for():
    model = Model(BillingBackend(reply=10), price=PRICE, n=1)
    results = [await solve(f"{n}. {prose(8000)}", model=model) for n in range(6)]
    assert [results[n].usage.seconds for n in (0, -1)] == [2, 1]


async def test_the_users_cache_mark_stays_on_the_question():
    mark = {"cache_control": {"type": "ephemeral"}}
    model = FakeModel(says(7))
    await solve([{"role": "user", "content": [{"type": "text", "text": "q", **mark}]}], model=model)
    (part,) = model.requests[0].messages[0]["content"]
    assert (part["text"][:2], part["cache_control"]) == ("q\n", mark["cache_control"])


@pytest.mark.parametrize("budget", [1, 16])
@pytest.mark.parametrize("system", [None, prose(2000)], ids=["bare", "system"])
async def test_a_prompt_that_is_sent_only_once_is_not_written_to_the_cache(budget, system):
    async with ChatServer() as server:
        model = Model("openai:gpt-6-luna", base_url=server.url, n=1)
        await solve(prose(3000), budget, model=model, system=system)
    body = server.requests[0]
    assert body.get("prompt_cache_options") == ({"mode": "explicit"} if budget == 1 else None)
    assert ("prompt_cache_breakpoint" in str(body["messages"][0])) == bool(system and budget == 1)


async def test_an_async_on_result_is_awaited():
    seen = []

    async def keep(result):
        await asyncio.sleep(0)
        seen.append(result.answer)

    await solve("q", model=FakeModel(says(7)), on_result=keep)
    await batch(FakeModel(says(8)), 2, on_result=keep)
    assert seen == ["7", "8", "8"]


async def test_a_resume_runs_a_check_again_only_if_it_has_changed(tmp_path):
    seen = []

    def allowing(wanted):
        return lambda answer, _: not seen.append(answer) and answer == wanted

    async def run(check):
        solver = Solver(FakeModel([says(7), says(8)]), controller=Fixed(), check=check)
        return [r.votes async for r in solver.solve_many(["q"], 2, store=tmp_path / "run.db")]

    assert await run(allowing("7")) == await run(allowing("7")) == [{"7": 1}]
    assert len(seen) == 2
    assert await run(allowing("8")) == [{"8": 1}]


@virtual
async def test_long_prompts_from_a_short_question_keep_to_tokens_a_minute():
    class ATokenAByte:
        sent = 0

        async def complete(self, request):
            self.sent += (tokens := len(request.messages[0]["content"]))
            await asyncio.sleep(50)
            return Reply([Choice("Answer: 7")], Tokens(tokens, 3))

    async def with_figures(chat, question):
        return await chat("7 " * 5000)

    backend = ATokenAByte()
    model = Model(backend, tpm=400_000, concurrency=500)
    for _ in range(10):
        await solve("q", 1, model=model, strategies=with_figures)
    await asyncio.sleep(61)
    backend.sent = 0
    asking = asyncio.gather(
        *(solve("q", 1, model=model, strategies=with_figures) for _ in range(200))
    )
    await asyncio.sleep(40)
    assert 300_000 < backend.sent < 1.1 * 400_000
    await asking


@pytest.mark.parametrize(("longer", "total"), [(8000, 0.25), (30_000, 0.5), (30_000, 2)])
@virtual
async def test_short_first_rows_do_not_open_a_total_to_a_server_that_ignores_caps(longer, total):
    class LongerLater(BillingBackend):
        async def complete(self, request):
            is_late = int(request.messages[0]["content"].partition(".")[0]) >= 100
            self._reply = longer if is_late else 6
            return await super().complete(request)

    backend = LongerLater(reply=6, keeps_cap=False)
    await batch(Model(backend, price=PRICE), 300, total=Budget(usd=total))
    assert 0.7 * total < backend.usd <= total + backend.dearest_call


@pytest.mark.parametrize("reply", [6, 200])
@virtual
async def test_one_trial_of_the_cap_opens_a_small_total(reply):
    backend = BillingBackend(reply=reply)
    results = await batch(Model(backend, price=PRICE), 50, total=Budget(usd=0.15))
    calls = [call for result in results for sample in result.samples for call in sample.calls]
    assert [call.text[:20] for call in calls if not call.replied] == ["Cut short on purpose"]
    assert {result.stop_reason for result in results} == {"settled"}
    assert sum(result.usage.usd for result in results) == pytest.approx(backend.usd)
    assert now() < 15  # One call at a time would take 100 seconds.


@virtual
async def test_a_refused_trial_of_the_cap_loses_no_vote():
    def script(request):
        return BackendError("must exceed budget_tokens") if request.max_tokens < 99 else says(7)

    results = await batch(FakeModel(script, price=PRICE), 20, total=Budget(usd=1))
    assert [dict(result.votes) for result in results] == [{"7": 2}] * 20


@virtual
async def test_a_trial_that_comes_back_without_counts_cuts_no_other_reply_off():
    async def script(request):
        await asyncio.sleep(0.1 if request.max_tokens < 99 else 20)
        return Reply([Choice("", "length")]) if request.max_tokens < 99 else "so " * 900 + says(7)

    results = await batch(FakeModel(script, price=PRICE), 50, total=Budget(usd=2))
    assert {sample.outcome for result in results for sample in result.samples} <= {"voted", "copy"}


@virtual
async def test_an_uncounted_reply_that_was_cut_off_beyond_its_cap_is_booked_from_its_text():
    model = FakeModel([Reply([Choice("so " * 525, "length")])], max_tokens=400)
    assert (await solve("q", 1, model=model)).usage.completion_tokens >= 525


@pytest.mark.parametrize("max_tokens", [None, 4096])
@virtual
async def test_a_total_goes_far_on_a_server_that_gives_no_counts(max_tokens):
    backend = BillingBackend(reply=100, counts=False)
    await batch(Model(backend, price=PRICE, max_tokens=max_tokens), 2000, total=Budget(usd=0.5))
    assert 0.15 < backend.usd <= 0.5


@virtual
async def test_a_first_reply_that_is_booked_at_a_large_cap_does_not_end_the_vote():
    model = Model(BillingBackend(reply=100, counts=False), price=PRICE)
    result = await solve("q", Budget(usd=0.1), model=model)
    assert result.stop_reason == "settled"
    assert result.usage.usd <= 0.1


@pytest.mark.parametrize(("budget", "total", "cuts"), [(16, 0.6, 1), (1, 0.6, 0), (16, 100, 0)])
@virtual
async def test_a_long_reply_without_counts_is_cut_off_only_to_spare_a_total(budget, total, cuts):
    def script(request):
        words = 1000 if request.affinity.startswith("19.") else 20
        if words > request.max_tokens:
            return Reply([Choice("so " * request.max_tokens, "length")])
        return Reply([Choice(f"{random.random()} {'so ' * words}Answer: 7")])

    model = FakeModel(script, price=PRICE, max_tokens=2000, delay=1, concurrency=2)
    last = (await batch(model, 20, budget, Budget(usd=total)))[-1]
    assert last.answer == "7"
    assert any(sample.outcome == "budget" for sample in last.samples) == cuts


class HiddenReasoning:
    """It keeps the cap and bills 3,000 tokens of reasoning, which it neither shows nor counts."""

    def __init__(self, habit, *, counts_the_rest=False):
        self._habit, self._counts_the_rest = habit, counts_the_rest
        self.usd = 0.0

    async def complete(self, request):
        cap, needed = request.max_tokens, 3000
        if self._habit == "refuses a low cap" and cap < 99:
            raise BackendError("The cap must exceed the thinking budget.")
        if self._habit == "fits the cap":
            needed = min(needed, max(cap - 150, 0))
        if self._habit == "not on the first rows" and int(request.affinity.partition(".")[0]) < 5:
            needed = 0
        written = min(needed + 100, cap)
        shown = max(written - needed, 0)
        self.usd += 5e-6 * written
        await asyncio.sleep(written / 100)
        text = f"{random.random()} {'so ' * 85}Answer: 7" if shown == 100 else "so " * shown
        if self._habit == "gives only text":
            return text
        choice = Choice(text, "stop" if shown == 100 else "length")
        return Reply([choice], Tokens(20, shown) if self._counts_the_rest else None)


@pytest.mark.parametrize("max_tokens", [None, 4096])
@pytest.mark.parametrize(
    "habit", ["refuses a low cap", "fits the cap", "not on the first rows", "gives only text"]
)
@virtual
async def test_a_total_holds_against_hidden_reasoning_that_no_trial_shows(habit, max_tokens):
    backend = HiddenReasoning(habit)
    with contextlib.suppress(HopelessBatch):
        await batch(Model(backend, price=(0, 5), max_tokens=max_tokens), 300, total=Budget(usd=0.5))
    assert 0 < backend.usd <= 0.5 + 1e-9


@pytest.mark.parametrize(("max_tokens", "total"), [(4096, 0.5), (None, 10)])
@virtual
async def test_counts_that_leave_reasoning_out_are_not_believed(max_tokens, total):
    backend = HiddenReasoning("always", counts_the_rest=True)
    model = Model(backend, price=(0, 5), max_tokens=max_tokens)
    results = await batch(model, 300, total=Budget(usd=total))
    assert any(result.answer == "7" and result.usage.estimated for result in results)
    assert backend.usd <= total


@virtual
async def test_counts_are_believed_again_once_they_include_reasoning():
    def script(request):
        if request.max_tokens < 99:
            return Reply([Choice("", "length")], Tokens(20, 0))
        return Reply([Choice(f"{random.random()} Answer: 7")], Tokens(20, 70, reasoning=64))

    results = await batch(FakeModel(script, price=PRICE, delay=1), 20, total=Budget(usd=1))
    votes = [sample.calls[-1] for result in results for sample in result.samples]
    assert {(call.tokens.completion, call.estimated) for call in votes} == {(70, False)}


@pytest.mark.parametrize("total", [1, 40])
@virtual
async def test_a_total_holds_against_hidden_reasoning_without_counts(total):
    billed = []

    def script(request):
        billed.append(5e-6 * min(request.max_tokens, 20_000))
        return Reply([Choice(says(7)) if request.max_tokens >= 20_000 else Choice("", "length")])

    model = FakeModel(script, price=(0, 5), delay=1)
    with contextlib.suppress(HopelessBatch):
        await batch(model, 400, total=Budget(usd=total))
    assert 0.2 * total < sum(billed) <= total + max(billed)


@virtual
async def test_lost_first_calls_leave_most_of_a_total():
    lost = BackendUnavailable("504", maybe_billed=True)
    model = FakeModel([lost, lost, *["Answer: 7"] * 500], price=PRICE)
    results = await batch(model, 100, total=Budget(usd=0.1))
    assert {result.answer for result in results} == {"7"}


@pytest.mark.parametrize("strategy", STRATEGIES)
@virtual
async def test_three_times_a_cached_samples_cost_buys_an_answer(strategy):
    async def ask(budget):
        model = Model(BillingBackend(reply=150, choices="once", cache_after=0.1), price=PRICE)
        return await solve(prose(20_000), budget, model=model, strategies=strategy)

    most = 3 * (await ask(1)).usage.usd
    result = await ask(Budget(usd=most))
    assert result.answer == "7"
    assert result.usage.usd <= most


@pytest.mark.parametrize("refuses_seed", [False, True])
@virtual
async def test_waiting_for_the_prompt_cache_does_not_feed_a_response_cache(refuses_seed):
    class Cached:
        def __init__(self):
            self.replies, self.answers = {}, iter([8, *[7] * 20])

        async def complete(self, request):
            if refuses_seed and "seed" in request.params:
                raise BackendError("400: unknown field")
            await asyncio.sleep(0.5)
            key = object() if refuses_seed else repr(request.params)
            if key not in self.replies:
                self.replies[key] = Choice(f"Answer: {next(self.answers)}")
            return Reply([self.replies[key]], Tokens(4000, 5))

    result = await solve(prose(3000), model=Model(Cached(), price=PRICE))
    assert (result.answer, result.stop_reason) == ("7", "settled")
    assert all(sample.outcome == "voted" for sample in result.samples)


@virtual
async def test_slow_choices_stop_sharing_a_request_under_a_deadline():
    class SomeSlow(BillingBackend):
        async def complete(self, request):
            if any(self._draw.random() < 0.15 for _ in range(request.n)):
                await asyncio.sleep(30)
            return await super().complete(request)

    model = Model(SomeSlow(reply=20, choices="once"), price=PRICE)
    results = [await solve(prose(3000), Budget(seconds=10), model=model) for _ in range(40)]
    assert sum(result.answer is None for result in results) <= 3
