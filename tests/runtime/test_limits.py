import asyncio
import threading

import pytest
from asyncio_throttle import Throttler
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.rate_limits import Bucket, Sliding, measure
from suffice import Budget, Model, solve, solve_sync
from suffice._account.limiter import Limiter
from suffice.backends import Choice, Limits, Reply, Tokens
from suffice.control import Fixed
from suffice.errors import InputError, RateLimited
from suffice.testing import FakeModel
from tests.clock import now, run, virtual
from tests.runtime.helpers import no_leaks, says
from tests.servers import ChatServer, Say


def busiest_minute(events):
    return max(sum(n for at, n in events if start <= at <= start + 60) for start, _ in events)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.floats(0, 200), st.integers(1, 500), st.floats(0, 90), st.booleans()),
        min_size=1,
        max_size=60,
    )
)
def test_no_window_is_over_a_limit_and_waiters_keep_their_order(calls):
    limiter, arrived, granted, used = Limiter(7, 1000, 3), [], [], []

    async def call(number, start, tokens, seconds, impatient):
        await asyncio.sleep(start)
        arrived.append(number)
        async with asyncio.timeout(10 if impatient else None):
            permit = await limiter.acquire(tokens)
        granted.append(number)
        used.append((now(), tokens // 2))
        assert limiter.in_flight <= 3
        await asyncio.sleep(seconds)
        limiter.release(permit, tokens // 2, replied=True)

    async def main():
        work = (call(number, *arguments) for number, arguments in enumerate(calls))
        return await asyncio.gather(*work, return_exceptions=True)

    assert {type(outcome) for outcome in run(main())} <= {type(None), TimeoutError}
    for number in granted:
        # Only a much smaller call may go ahead of one that came before it.
        passed = set(arrived[: arrived.index(number)]) & set(granted[granted.index(number) :])
        assert not passed or 4 * calls[number][1] <= max(calls[other][1] for other in passed)
    assert busiest_minute(used) <= 1000
    assert busiest_minute([(at, 1) for at, _ in used]) <= 7
    assert (limiter.in_flight, len(limiter._waiters)) == (0, 0)


@virtual
async def test_waiters_do_not_poll():
    limiter = Limiter(1, None, 64)
    await limiter.acquire(1)
    waiters = [asyncio.create_task(limiter.acquire(1)) for _ in range(500)]
    await asyncio.sleep(1)
    assert len(asyncio.get_running_loop()._scheduled) == 1
    for waiter in waiters:
        waiter.cancel()


@virtual
async def test_tokens_a_minute_hold_without_max_tokens():
    used = []

    def script(request):
        used.append((now(), 320))
        return Reply([Choice(says(7))], Tokens(20, used[-1][1] - 20))

    model = FakeModel(script, delay=1, tpm=5000)
    await asyncio.gather(*(solve("q", model=model) for _ in range(20)))
    assert 4000 < busiest_minute(used) <= 5000
    with pytest.raises(InputError, match="tpm"):
        await solve("long " * 6000, model=model)


@virtual
async def test_a_429_pauses_everyone_then_concurrency_regrows():
    started, widths = [], []

    async def script(_):
        started.append(now())
        widths.append(model.account.limiter.in_flight)
        if len(started) == 16:
            return RateLimited("slow down", retry_after=7)
        await asyncio.sleep(1)
        return says(7)

    model = FakeModel(script, concurrency=16)
    async with no_leaks(model):
        results = await asyncio.gather(*(solve("q", model=model) for _ in range(100)))
    assert all(result.answer == "7" for result in results)
    assert not [at for at in started if 0 < at < 7]
    assert 8 <= len([at for at in started if 7 <= at < 8]) <= 12
    assert max(widths[100:]) == 16


@virtual
async def test_reported_limits_apply_only_where_none_is_stated():
    async def seconds(**stated):
        began, reply = now(), Reply([Choice(says(7))], Tokens(1, 1), limits=Limits(rpm=2))
        model = FakeModel([reply], **stated)
        for _ in range(4):
            await solve("q", 1, model=model)
        return now() - began

    assert await seconds() > 60
    assert await seconds(rpm=100) == 0


@pytest.mark.parametrize(
    ("limit", "stated", "least"),
    [((Sliding, 60), True, 0.99), ((Sliding, 60), False, 0.9), ((Bucket, 1), False, 0.9)],
)
def test_a_limit_is_used_with_few_refusals(limit, stated, least):
    server = limit[0](600, limit[1])
    used, refused, lost = run(
        measure(server, 600, stated=stated, hint=True, latency=1, seconds=300)
    )
    assert used >= least
    assert refused < (0.03 if limit[1] == 1 else 0.01)
    assert lost == 0


async def test_separate_calls_and_equal_models_share_one_limit():
    async with ChatServer(Say(delay=0.02)) as server:

        def model():
            return Model("openai:shared", base_url=server.url, concurrency=2, price=(0, 0))

        await asyncio.gather(*(solve("q", model=model()) for _ in range(5)))
    assert server.most_active == 2


def test_threads_with_their_own_loops_share_one_limit():
    active, most, answers = [], [], []

    async def script(_):
        active.append(None)
        most.append(len(active))
        await asyncio.sleep(0.002)
        active.pop()
        return says(7)

    def ask():
        answers.append(solve_sync("q", Budget(seconds=60), model=model).answer)

    model = FakeModel(script, concurrency=2)
    threads = [threading.Thread(target=ask) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (answers, max(most)) == (["7"] * 6, 2)


async def test_a_users_throttler_is_an_extra_limit():
    model = FakeModel(says(7), limiter=Throttler(rate_limit=3, period=3600))
    async with no_leaks(model):
        result = await solve("q", Budget(samples=8, seconds=0.3), model=model, controller=Fixed())
    assert (len(model.requests), result.votes, result.stop_reason) == (3, {"7": 3}, "deadline")
