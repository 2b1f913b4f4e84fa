"""Against a real redis-server."""

import asyncio
import contextlib
import json
import logging
import random
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import pytest
from openai import AsyncOpenAI

from suffice import Model, Solver, solve
from suffice.backends import Choice, Reply, Tokens
from suffice.cluster import QuotaUnavailable, SharedQuota, link
from suffice.errors import BackendUnavailable, CapTooLarge, InputError, RateLimited
from suffice.server import serve
from suffice.testing import FakeModel
from tests.billing import prose
from tests.cluster.conftest import free_port
from tests.servers import ChatServer, Hang, Say, until

SEVEN = "The answer is 7."
CENT_A_TOKEN = (0, 10_000)
"""Prompts are free, and SEVEN costs 4 cents."""


async def opened(redis_server, usd):
    quota = SharedQuota(redis_server.url, usd=usd)
    await quota.new_period()
    return quota


async def books(quota):
    return tuple(round(dollars, 6) for dollars in (await quota.spending())[1:])


async def eventually(quota, expected):
    async with asyncio.timeout(20):
        while await books(quota) != expected:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def priced(script, quota, **settings):
    return FakeModel(script, **{"price": CENT_A_TOKEN, "shared": quota, **settings})


def ask(model, budget=1):
    return asyncio.create_task(solve("What is 3 + 4?", budget, model=model))


def held_until(event):
    async def script(_):
        await event.wait()
        return SEVEN

    return script


def waiting(redis_server):
    return len(redis_server.client.keys("*:here:*"))


async def command(*arguments):
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        sys.executable, *map(str, arguments), stdout=pipe, stderr=pipe
    )


def worker(redis_server, upstream, name, tmp_path, *options, window=1, lease=30):
    source = tmp_path / f"{name}.jsonl"
    rows = (json.dumps({"question": f"{name} asks: what is {n} + 4?"}) for n in range(40))
    source.write_text("\n".join(rows))
    return command(
        Path(__file__).with_name("quota_worker.py"),
        *(window, lease, "run", source, "--model", "openai:m", "--base-url", upstream.url),
        *("--price", "0,10000", "--max-tokens", 10, "--shared", redis_server.url, *options),
    )


async def test_four_processes_stay_under_both_limits(redis_server, tmp_path):
    quota = await opened(redis_server, 4)
    # Every process is in line before the first call goes, however slowly they start.
    redis_server.client.hset("suffice:{default}:rate:m", "paused", 10**15)
    async with ChatServer() as upstream:
        options = "--rpm", 20, "--shared-usd", 4
        workers = [await worker(redis_server, upstream, n, tmp_path, *options) for n in "abcd"]
        await until(lambda: waiting(redis_server) == 4, 90)
        redis_server.client.hset("suffice:{default}:rate:m", "paused", 0)
        for key in redis_server.client.keys("*:here:*"):
            redis_server.client.rpush(key.replace("here", "wake"), 1)
        ending = asyncio.gather(*(process.communicate() for process in workers))
        admitted = {}
        while not ending.done():
            window = redis_server.client.zrange(
                "suffice:{default}:window:m", 0, -1, withscores=True
            )
            admitted.update(window)
            await asyncio.sleep(0.02)

    assert [process.returncode for process in workers] == [0] * 4
    billed = upstream.completion_tokens / 100
    assert 3.9 <= billed <= 4
    spent, held, lost = await books(quota)
    assert billed <= spent <= 4
    assert (held, lost) == (0, 0)
    times = sorted(admitted.values())
    assert len(times) > 60
    assert all(later - earlier >= 1000 for earlier, later in zip(times, times[20:], strict=False))
    askers = Counter(
        name for body in upstream.requests for name in "abcd" if f"{name} asks" in json.dumps(body)
    )
    assert min(askers[name] for name in "abcd") >= 10
    for output, _ in ending.result():
        rows = [json.loads(line) for line in output.splitlines()]
        assert len(rows) == 40
        assert (rows[0]["answer"], rows[-1]["stop_reason"]) == ("7", "budget")


async def test_a_killed_worker_neither_wedges_others_nor_frees_money(redis_server, tmp_path):
    quota = await opened(redis_server, 0.15)
    async with ChatServer(Hang()) as upstream:
        doomed = await worker(redis_server, upstream, "a", tmp_path, "--shared-usd", 0.15, lease=1)
        # One call holds 10 cents, and a second is first in line for the rest.
        await until(lambda: upstream.active == 1 and waiting(redis_server), 90)
        doomed.send_signal(signal.SIGKILL)
        await doomed.wait()
        upstream.play(SEVEN)
        settings = {"price": CENT_A_TOKEN, "max_tokens": 10, "shared": quota}
        model = Model("openai:m", base_url=upstream.url, **settings)
        await eventually(quota, (0, 0, 0.1))
        assert (await ask(model)).stop_reason == "budget"
        richer = SharedQuota(redis_server.url, usd=0.5)
        model = Model("openai:m", base_url=upstream.url, **settings | {"shared": richer})
        assert (await ask(model)).answer == "7"
    assert await books(quota) == (0.04, 0, 0.1)


async def test_reaching_the_cap_gives_the_best_answer_so_far(redis_server):
    quota = await opened(redis_server, 0.15)
    model = priced([f"The answer is {n}." for n in range(16)], quota, max_tokens=10)
    result = await ask(model, 16)
    assert (result.stop_reason, result.votes) == ("budget", {"0": 1, "1": 1})
    assert result.answer in result.votes
    assert await books(quota) == (0.08, 0, 0)
    result = await ask(model)
    assert (result.answer, result.stop_reason) == (None, "budget")
    await quota.new_period()
    assert (await ask(model)).answer is not None


async def test_held_money_is_waited_for_without_polling(redis_server):
    quota, release = await opened(redis_server, 0.15), asyncio.Event()
    holder = priced(held_until(release), quota, max_tokens=10, name="holder")
    first = ask(holder)
    await until(lambda: holder.requests)
    second = ask(priced(SEVEN, quota, max_tokens=10))
    await until(lambda: redis_server.client.info()["blocked_clients"])
    redis_server.client.config_resetstat()
    await asyncio.sleep(0.3)
    assert redis_server.client.info("commandstats").get("cmdstat_evalsha", {}).get("calls", 0) <= 2
    assert not second.done()
    release.set()
    assert [(await task).answer for task in (first, second)] == ["7", "7"]
    assert await books(quota) == (0.08, 0, 0)


async def test_a_slow_call_keeps_its_lease_and_a_stalled_one_gets_its_refund(
    redis_server, monkeypatch
):
    monkeypatch.setattr(link, "LEASE", 0.3)
    quota, release = await opened(redis_server, 1), asyncio.Event()
    model = priced(held_until(release), quota, max_tokens=10)
    task = ask(model)
    await until(lambda: model.requests)
    [(claim, first_lease)] = redis_server.client.zscan_iter("suffice:{default}:leases")
    await until(
        lambda: redis_server.client.zscore("suffice:{default}:leases", claim) != first_lease
    )
    time.sleep(0.5)  # noqa: ASYNC251
    assert await books(quota) == (0, 0, 0.1)
    release.set()
    await task
    assert await books(quota) == (0.04, 0, 0)


async def test_with_no_max_tokens_there_is_a_cap_with_room_to_reason(redis_server):
    quota = await opened(redis_server, 1)
    async with ChatServer(Say(reasoning=20_000)) as upstream:
        model = Model("openai:m", base_url=upstream.url, price=(1, 10), shared=quota)
        results = [await ask(model) for _ in range(5)]
    assert [result.answer for result in results] == ["7"] * 4 + [None]
    assert results[-1].stop_reason == "budget"
    trial, *caps = map(upstream.cap_of, upstream.requests)
    assert trial == 16 and min(caps) > 20_000
    assert (await quota.spending()).spent == pytest.approx(sum(r.usage.usd for r in results))


@pytest.mark.parametrize("named", [100, None])
async def test_a_model_that_refuses_the_cap_still_answers(redis_server, named):
    def script(request):
        return CapTooLarge("too large", named) if (request.max_tokens or 0) > 100 else SEVEN

    quota = await opened(redis_server, 5)
    assert (await ask(priced(script, quota, price=(0, 10)))).answer == "7"
    assert await books(quota) == (0.00004, 0, 0)


@pytest.mark.parametrize(
    ("first", "spent"),
    [
        (BackendUnavailable("refused"), 0.04),
        (BackendUnavailable("dropped", maybe_billed=True), 0.14),
        (Reply([Choice("7")]), 0.1),
        (Reply([Choice("7")], Tokens(3, 2)), 0.02),
    ],
)
async def test_the_quota_books_what_the_result_does(redis_server, first, spent):
    quota = await opened(redis_server, 1)
    result = await ask(priced([first, SEVEN], quota, max_tokens=10))
    assert result.usage.usd == pytest.approx(spent)
    assert await books(quota) == (spent, 0, 0)


async def test_a_model_without_counts_gets_no_generous_cap(redis_server):
    quota = await opened(redis_server, 1000)
    model = priced([Reply([Choice(SEVEN)])], quota, price=(0, 10))
    for _ in range(5):
        await ask(model)
    caps = [request.max_tokens for request in model.requests]
    assert caps[-1] == 256
    assert await books(quota) == (round(sum(caps) * 1e-5, 6), 0, 0)


async def test_a_request_for_several_choices_reserves_them_all(redis_server):
    quota = await opened(redis_server, 1)
    async with ChatServer(Hang()) as upstream:
        settings = {"price": CENT_A_TOKEN, "max_tokens": 10, "n": 8, "shared": quota}
        task = ask(Model("openai:m", base_url=upstream.url, **settings), 8)
        await until(lambda: upstream.requests)
        choices = upstream.requests[0]["n"]
        assert choices > 1
        assert await books(quota) == (0, choices / 10, 0)
        task.cancel()
        await asyncio.wait([task])


async def test_tokens_a_minute_are_shared_and_refunded(redis_server):
    quota, release = SharedQuota(redis_server.url), asyncio.Event()
    settings = {"shared": quota, "tpm": 1500, "max_tokens": 700}
    holder, other = FakeModel(held_until(release), **settings), FakeModel(SEVEN, **settings)
    first = ask(holder)
    await until(lambda: holder.requests)
    second = ask(other)
    await until(lambda: redis_server.client.info()["blocked_clients"])
    assert not other.requests
    release.set()
    used = sum([(await task).usage.tokens for task in (first, second)])
    await quota.spending()
    assert redis_server.client.hget("suffice:{default}:rate:fake", "tokens") == str(used)


async def test_a_429_pauses_the_others(redis_server):
    quota = SharedQuota(redis_server.url)
    refused = FakeModel([RateLimited("slow down", retry_after=40)], shared=quota)
    other = FakeModel(SEVEN, shared=quota)
    first = ask(refused)
    await until(lambda: int(redis_server.client.hget("suffice:{default}:rate:fake", "paused") or 0))
    second = ask(other)
    await until(lambda: redis_server.client.info()["blocked_clients"])
    assert not other.requests
    first.cancel(), second.cancel()
    await asyncio.wait([first, second])
    await until(lambda: not redis_server.client.info()["blocked_clients"], 2)


async def test_cancelling_anywhere_leaks_nothing(redis_server):
    quota, chance = await opened(redis_server, 1000), random.Random(0)
    model = priced(SEVEN, quota, max_tokens=10, delay=0.002)
    results = []
    solver = Solver(model, on_result=results.append)
    for _ in range(150):
        task = asyncio.create_task(solver.solve("What is 3 + 4?", 3))
        await asyncio.sleep(chance.uniform(0, 0.005))
        task.cancel()
        await asyncio.wait([task])
    spent = round(sum(result.usage.usd for result in results), 6)
    assert spent > 0
    assert await books(quota) == (spent, 0, 0)
    kinds = {key.split(":")[2] for key in redis_server.client.keys("*")}
    assert kinds <= {"money", "rate", "window", "tokens", "wake"}
    assert redis_server.client.zcard("suffice:{default}:window:fake") == len(model.requests)


async def test_a_batch_stops_when_redis_goes_down(redis_server, caplog):
    caplog.set_level(logging.DEBUG)
    model = priced(SEVEN, await opened(redis_server, 1000), max_tokens=10, concurrency=2)
    with pytest.raises(QuotaUnavailable, match="nothing is sent") as caught:
        async for _ in Solver(model).solve_many([f"{n} + 4?" for n in range(500)], 3):
            redis_server.kill()
    assert len(model.requests) < 100
    assert redis_server.password not in caplog.text + "".join(
        traceback.format_exception(caught.value)
    )


async def test_a_hung_redis_fails_the_whole_queue(redis_server, monkeypatch):
    monkeypatch.setattr(link, "TIMEOUT", 0.5)
    model = priced(SEVEN, await opened(redis_server, 1000))
    redis_server.process.send_signal(signal.SIGSTOP)
    async with asyncio.timeout(20):  # One timeout for each would be 100 s.
        errors = await asyncio.gather(*(ask(model) for _ in range(200)), return_exceptions=True)
    assert {type(error) for error in errors} == {QuotaUnavailable}
    assert not model.requests


async def test_an_empty_redis_is_not_fresh_money(redis_server):
    quota = await opened(redis_server, 1)
    model = priced(SEVEN, quota, max_tokens=10)
    await ask(model)
    await quota.spending()
    redis_server.restart()
    newcomer = priced(SEVEN, SharedQuota(redis_server.url.removesuffix("/0"), usd=1))
    for caller in (model, newcomer):
        with pytest.raises(QuotaUnavailable, match="no spending period"):
            await ask(caller)
    assert (len(model.requests), len(newcomer.requests)) == (1, 0)


async def test_an_empty_redis_is_not_a_fresh_minute(redis_server):
    model = FakeModel(SEVEN, shared=SharedQuota(redis_server.url), rpm=100)
    await ask(model)
    await model.shared.spending()
    redis_server.restart()
    task = ask(model)
    await until(lambda: redis_server.client.info()["blocked_clients"])
    assert len(model.requests) == 1
    task.cancel()
    await asyncio.wait([task])


async def test_running_workers_correct_an_old_snapshot(redis_server):
    quota = await opened(redis_server, 1)
    redis_server.client.save()
    await ask(priced(SEVEN, quota, max_tokens=10))
    assert await books(quota) == (0.04, 0, 0)
    redis_server.restart()
    assert await books(quota) == (0.04, 0, 0)


async def test_a_new_period_keeps_calls_in_flight(redis_server):
    quota, release = await opened(redis_server, 1), asyncio.Event()
    await ask(priced(SEVEN, quota, max_tokens=10))
    model = priced(held_until(release), quota, max_tokens=10)
    task = ask(model)
    await until(lambda: model.requests)
    process = await command("-m", "suffice", "quota", redis_server.url, "--new-period")
    printed = json.loads((await process.communicate())[0])
    assert (printed["spent"], printed["held"] + printed["lost"]) == (0, 0.1)
    release.set()
    await task
    assert await books(quota) == (0.04, 0, 0)
    assert (await SharedQuota(redis_server.url, name="other").spending()).since is None


async def test_passwords_stay_out_of_errors(redis_server):
    for port in (redis_server.port, free_port()):
        quota = SharedQuota(f"valkey://:wrong-secret@127.0.0.1:{port}")
        with pytest.raises(QuotaUnavailable, match=f"127.0.0.1:{port}") as caught:
            await quota.spending()
        assert "secret" not in f"{caught.value} {quota!r}"
        assert caught.value.__context__ is None


@pytest.mark.parametrize(
    "url",
    [
        "",
        "secret@127.0.0.1:1",
        "http://:secret@127.0.0.1",
        "redis://:12/secret@127.0.0.1",
        "redis://:secret@127.0.0.1:port",
        "redis://127.0.0.1?secret=1",
    ],
)
def test_a_bad_url_is_refused_unquoted(url):
    with pytest.raises(InputError, match="needs a URL") as caught:
        SharedQuota(url)
    assert "secret" not in str(caught.value)
    assert caught.value.__context__ is None


async def test_a_cap_that_could_not_be_kept_is_refused(redis_server):
    quota = await opened(redis_server, 1)
    with pytest.raises(InputError, match="needs a price"):
        FakeModel(SEVEN, shared=quota)
    with pytest.raises(InputError, match="SharedQuota"):
        FakeModel(SEVEN, shared=redis_server.url)
    with pytest.raises(InputError, match="above zero"):
        SharedQuota(redis_server.url, usd=0)
    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:"}}]}]
    with pytest.raises(InputError, match="sound"):
        await solve(picture, model=priced(SEVEN, quota))


async def test_a_streamed_reply_survives_a_trial_of_the_cap(redis_server):
    quota, long = await opened(redis_server, 5), "so " * 30 + SEVEN
    async with ChatServer(long) as upstream:
        model = Model("openai:m", base_url=upstream.url, price=(1, 5), shared=quota)
        async with (
            serve([model], drain=0, budget=1) as url,
            AsyncOpenAI(base_url=url, api_key="k") as client,
        ):
            question = [{"role": "user", "content": "What is 3 + 4?"}]
            chunks = await client.chat.completions.create(model="m", messages=question, stream=True)
            pieces = [choice.delta.content or "" async for c in chunks for choice in c.choices]
    assert upstream.cap_of(upstream.requests[0]) == 16
    assert "".join(pieces) == long


@pytest.mark.parametrize("is_lost", [False, True])
async def test_choices_are_not_taken_to_share_a_prompt_until_that_is_seen(redis_server, is_lost):
    def script(request):
        if is_lost and request.n > 1:
            return BackendUnavailable("dropped", maybe_billed=True)
        return Reply([Choice(f"{random.random()} {SEVEN}") for _ in range(request.n)])

    quota = await opened(redis_server, 1)
    model = priced(script, quota, price=(1, 5), max_tokens=16, n=4, retry_seconds=0)
    with contextlib.suppress(BackendUnavailable):
        await solve(prose(2000), 4, model=model)
    choices = [request.n for request in model.requests]
    assert max(choices) > 1
    assert (await books(quota))[0] > sum(choices) * 2000 / 1e6
