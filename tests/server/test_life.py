"""Disconnects, load, metrics and shutting down."""

import asyncio
import os
import re
import signal
import sys
from contextlib import asynccontextmanager

import openai
import pytest

from suffice.server import app
from tests.server.conftest import BODY
from tests.servers import ChatServer, Hang, Say, until


@pytest.mark.parametrize(("streamed", "heartbeat"), [(False, 10), (True, 10), (True, 0.01)])
async def test_a_disconnect_cancels_upstream_work(proxy, monkeypatch, streamed, heartbeat):
    monkeypatch.setattr(app, "HEARTBEAT_SECONDS", heartbeat)
    results = []
    rig = await proxy([Say(delay=0.05), Hang()], on_result=results.append)
    asking = asyncio.create_task(rig.post(json=BODY | {"stream": streamed}))
    await until(lambda: rig.calls > 1)
    asking.cancel()
    await until(lambda: results and rig.upstream.active == 0)
    assert results[0].stop_reason == "cancelled"
    metrics = await rig.metrics()
    assert metrics["suffice_requests_total", "m", "499"] == 1
    assert metrics["suffice_upstream_calls_total", "m"] >= rig.calls
    assert metrics[("suffice_requests_in_flight",)] == 0


async def test_metrics_add_up_and_callers_make_no_labels(proxy):
    name = 'odd"\\name'
    rig = await proxy(names=[name], model={"price": (1, 1)})
    await rig.ask(model=name)
    await rig.ask("Write a poem", model=name)
    for number in range(3):
        await rig.post(json=BODY | {"model": f"made-up-{number}"})
    metrics = await rig.metrics()
    assert "made-up" not in str(metrics)
    assert metrics["suffice_requests_total", "", "404"] == 3
    assert metrics["suffice_replies_total", name, "no_short_answer"] == 1
    assert metrics["suffice_request_seconds_bucket", name, "+Inf"] == 2
    assert metrics["suffice_tokens_total", name, "prompt"] == rig.upstream.prompt_tokens
    assert metrics["suffice_usd_total", name] > 0


async def test_a_thousand_requests_at_once_each_get_their_own_answer(proxy, monkeypatch):
    rig = await proxy(lambda body: re.search(r"\d+", body["messages"][0]["content"])[0])
    admit, inside, all_inside = app.Gate.admit, [], asyncio.Event()

    async def admit_and_wait_for_the_rest(door, request):
        body = await admit(door, request)
        inside.append(request)
        if len(inside) == 1000:
            all_inside.set()
        await all_inside.wait()
        return body

    monkeypatch.setattr(app.Gate, "admit", admit_and_wait_for_the_rest)

    async def ask(number):
        messages = [{"role": "user", "content": f"What is {number} + 0?"}]
        body = {"model": "m", "messages": messages}
        async with rig.http.post("/v1/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    assert await asyncio.gather(*map(ask, range(1000))) == list(map(str, range(1000)))
    assert rig.upstream.most_active <= 64


@asynccontextmanager
async def command(upstream, *options):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "suffice", "serve", "--port", "0", "--model", "openai:m"),
        *("--base-url", upstream.url, *options),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=os.environ | {"SUFFICE_API_KEY": "key"},
    )
    try:
        url = (await process.stdout.readline()).split()[-1].decode()
        async with openai.AsyncOpenAI(base_url=url, api_key="key", max_retries=0) as client:
            yield process, client
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def test_sigterm_finishes_the_vote_and_takes_no_more():
    async with ChatServer(Say(delay=0.4)) as upstream, command(upstream) as (process, client):
        with pytest.raises(openai.AuthenticationError):
            await client.with_options(api_key="wrong").models.list()
        asking = asyncio.create_task(client.chat.completions.create(**BODY))
        await until(lambda: upstream.active)
        process.send_signal(signal.SIGTERM)
        assert b"Finishing" in await process.stderr.readline()
        with pytest.raises((openai.APIConnectionError, openai.InternalServerError)):
            await client.chat.completions.create(**BODY)
        assert (await asking).suffice["stop_reason"] == "settled"
        assert upstream.requests[-1] == BODY
        assert await process.wait() == 0
        assert await process.stderr.read() == b""


@pytest.mark.parametrize(("options", "again"), [(["--drain", "0.1"], False), ([], True)])
async def test_a_drain_ends_at_its_limit_or_a_second_signal(options, again):
    async with ChatServer(Hang()) as upstream, command(upstream, *options) as (process, client):
        asking = asyncio.create_task(client.chat.completions.create(**BODY))
        await until(lambda: upstream.active)
        process.send_signal(signal.SIGTERM)
        await process.stderr.readline()
        if again:
            process.send_signal(signal.SIGINT)
        with pytest.raises(openai.APIConnectionError):
            await asking
        assert await process.wait() == 0
        assert await process.stderr.read() == b""
