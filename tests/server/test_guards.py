"""What is refused, and what a failure tells the caller."""

import asyncio
import io
import json

import openai
import pytest

from suffice import Budget, Model
from suffice.cluster import SharedQuota
from suffice.errors import InputError
from suffice.server import bodies, gate, serve
from suffice.testing import FakeModel
from tests.cluster.conftest import redis_server  # noqa: F401
from tests.server.conftest import BODY, UPSTREAM_KEY
from tests.servers import Drop, Hang, error, until

AS_JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    "params",
    [
        {"n": 4},
        {"best_of": 4},
        {"n_predict": 9999},
        {"service_tier": "priority"},
        {"models": ["dearer"]},
        {"provider": {"order": ["dearer"]}},
        {"plugins": [{"id": "web"}]},
        {"web_search_options": {}},
        {"prediction": {"type": "content", "content": "x"}},
        {"modalities": ["text", "audio"]},
        {"logprobs": True},
        {"base_url": "elsewhere"},
        {"api_key": "mine"},
    ],
    ids=lambda params: next(iter(params)),
)
async def test_what_could_cost_more_or_go_elsewhere_is_refused(proxy, params):
    rig = await proxy()
    assert await rig.post(json=BODY | params) == (400, "unsupported_parameter")
    assert rig.calls == 0


async def test_the_operator_can_allow_a_parameter(proxy):
    rig = await proxy(allow_params=["chat_template_kwargs"])
    await rig.ask(extra_body={"chat_template_kwargs": {"enable_thinking": False}})
    assert rig.upstream.requests[0]["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize(
    "change",
    [
        {"model": None},
        {"model": ["m"]},
        {"messages": []},
        {"messages": "hi"},
        {"messages": ["hi"]},
        {"messages": [{"content": "hi"}]},
        {"messages": [{"role": "user", "content": 5}]},
        {"messages": [{"role": "assistant", "audio": {"id": "a"}}, *BODY["messages"]]},
        {"stream": "yes"},
        {"stream_options": 1},
        {"max_tokens": 0},
        {"max_tokens": True},
        {"max_completion_tokens": "9"},
        {"tools": [{"type": "web_search"}]},
        {"tools": [{"type": []}]},
        {"response_format": {"type": "xml"}},
        {"response_format": {"type": "json_schema"}},
        {"metadata": json.loads("[" * 300 + "]" * 300)},
        {"suffice": 3},
        {"suffice": {"effort": 9}},
        {"suffice": {"kind": ["number"]}},
        {"suffice": {"budget": 0}},
        {"suffice": {"budget": {}}},
        {"suffice": {"budget": {"euros": 1}}},
        {"suffice": {"budget": {"usd": 1}}},
        {"suffice": {"fields": ["a"]}},
        {"suffice": {"fields": [1]}, "response_format": {"type": "json_object"}},
        {
            "suffice": {"fields": ["typo"]},
            "response_format": {
                "type": "json_schema",
                "json_schema": {"schema": {"properties": {"a": {}}}},
            },
        },
    ],
    ids=lambda change: str(change)[:50],
)
async def test_a_bad_request_is_a_400(proxy, change):
    rig = await proxy()
    assert await rig.post(json=BODY | change) == (400, "invalid_value")
    assert rig.calls == 0


async def test_every_refusal_is_in_openais_shape(proxy):
    rig = await proxy()
    for content in (b"{", b"[]", b"\xff", b""):
        assert await rig.post(data=content, headers=AS_JSON) == (400, "invalid_json")
    tiny = BODY | {"suffice": {"budget": {"tokens": 5}}}
    assert await rig.post(json=tiny) == (400, "budget_too_small")
    for path, status in (("/v1/embeddings", 404), ("/v1/chat/completions", 405)):
        async with rig.http.get(path) as response:
            assert (response.status, (await response.json())["error"]["code"]) == (
                status,
                "unknown_url",
            )


async def test_a_web_page_cannot_spend(proxy):
    rig = await proxy()
    assert (await rig.post(data=json.dumps(BODY)))[0] == 415
    for host in ("pages.example", "localhost.example:80", "127.0.0.1.example"):
        assert await rig.post(json=BODY, headers={"Host": host}) == (403, "host_not_allowed")
    assert rig.calls == 0
    for host in ("localhost:8400", "[::1]:8400", "[::1]"):
        assert await rig.post(json=BODY, headers={"Host": host}) == (200, None)


async def test_a_key_guards_all_but_health_and_stays_here(proxy):
    rig = await proxy(api_key="callers-key")
    for given in ("", "Bearer", "Bearer callers-ke", "Basic callers-key", "Bearer é"):
        assert (await rig.post(json=BODY, headers={"Authorization": given}))[0] == 401
    for path, status in (("/metrics", 401), ("/v1/models", 401), ("/health", 200)):
        async with rig.http.get(path) as response:
            assert response.status == status
    await rig.ask(extra_headers={"Host": "proxy.example", "OpenAI-Organization": "theirs"})
    assert rig.upstream.headers[0]["Authorization"] == f"Bearer {UPSTREAM_KEY}"
    assert "OpenAI-Organization" not in rig.upstream.headers[0]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "proxy.example"])
def test_listening_elsewhere_needs_a_key(host):
    with pytest.raises(InputError, match="SUFFICE_API_KEY"):
        gate.Gate(host, "", 1)


@pytest.mark.parametrize(
    "settings",
    [{"budget": Budget(usd=1)}, {"allow_params": ["n"]}, {"queue": 0}, {"port": 70_000}],
)
async def test_bad_settings_fail_at_the_start(settings):
    with pytest.raises(InputError):
        await serve(FakeModel("7"), **settings).__aenter__()


async def test_names_must_differ():
    with pytest.raises(InputError, match="name of its own"):
        await serve([FakeModel("7"), FakeModel("8")]).__aenter__()


async def test_too_large(proxy):
    rig = await proxy()

    async def chunked():
        for _ in range(9):
            yield b" " * 1_000_000

    many = json.dumps(BODY | {"messages": BODY["messages"] * 10_001}).encode()
    contents = [b" " * 8_000_001, b"[" + b"1," * 100_000 + b"1]", b'"",' * 200_001, many]
    for data in (*map(io.BytesIO, contents), chunked()):
        assert await rig.post(data=data, headers=AS_JSON) == (413, "request_too_large")
    quoted = [{"role": "system", "content": '{"a":[1,"\\"]},\\' * 40_000}] * 2
    assert await rig.post(json=BODY | {"messages": quoted + BODY["messages"]}) == (200, None)


@pytest.mark.parametrize(("queue", "held"), [(2, 10**6), (99, 2 * len(json.dumps(BODY)))])
async def test_a_full_queue_refuses_and_then_recovers(proxy, monkeypatch, queue, held):
    monkeypatch.setattr(bodies, "MOST_HELD_BYTES", held)
    rig = await proxy([Hang(), Hang(), "7"], queue=queue)
    waiting = [asyncio.create_task(rig.post(json=BODY)) for _ in range(2)]
    await until(lambda: rig.upstream.active == 2)
    assert await rig.post(json=BODY) == (429, "queue_full")
    for task in waiting:
        task.cancel()
    await until(lambda: rig.upstream.active == 0)
    assert await rig.post(json=BODY) == (200, None)


async def test_a_stalled_upload_loses_its_place(proxy, monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.05)
    rig = await proxy()

    async def stalled():
        yield b"{"
        await asyncio.Event().wait()

    assert await rig.post(data=stalled(), headers=AS_JSON) == (408, "request_timeout")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("upstream_status", "words", "status", "code"),
    [
        (401, "Incorrect API key", 502, "upstream_access_denied"),
        (404, "nothing here", 502, "upstream_model_not_found"),
        (429, "insufficient_quota", 502, "upstream_quota"),
        (429, "slow down", 429, "rate_limit_exceeded"),
        (500, "broken", 502, "upstream_unavailable"),
        (400, "maximum context length exceeded", 400, "context_length_exceeded"),
        (400, "top_p is out of range", 400, "upstream_refused"),
    ],
)
async def test_upstream_errors(proxy, upstream_status, words, status, code, streamed):
    rig = await proxy()
    address = f"127.0.0.1:{rig.upstream.port}"
    secrets = f"{UPSTREAM_KEY} of org-abc at {rig.upstream.url} or {address}"
    rig.upstream.play(error(upstream_status, f"{words}: {secrets}"))
    with pytest.raises(openai.APIStatusError) as raised:
        await rig.ask(stream=streamed)
    assert (raised.value.status_code, raised.value.code) == (status, code)
    told = raised.value.response.text
    assert not any(s in told for s in (UPSTREAM_KEY, "org-abc", "127.0", str(rig.upstream.port)))
    assert (words in told) == (status == 400) or words in code


async def test_an_upstreams_host_name_is_hidden(proxy):
    rig = await proxy()
    url = rig.upstream.url.replace("127.0.0.1", "localhost")
    rig.upstream.play(error(400, f"LOCALHOST:{rig.upstream.port} dislikes top_p"))
    async with (
        serve(Model("openai:m", base_url=url)) as front,
        rig.http.post(f"{front}/chat/completions", json=BODY) as response,
    ):
        assert (await response.json())["error"]["message"].endswith(": [hidden] dislikes top_p")


async def test_the_client_does_not_multiply_retries(proxy, caplog):
    rig = await proxy(Drop())
    with pytest.raises(openai.InternalServerError):
        await rig.client.with_options(max_retries=2).chat.completions.create(**BODY)
    assert rig.calls == 1
    assert "BackendUnavailable" in caplog.text


async def test_a_shared_cap_that_is_used_up_is_a_429(proxy, redis_server):  # noqa: F811
    quota = SharedQuota(redis_server.url, usd=1e-6)
    rig = await proxy(model={"shared": quota, "price": (1, 1)})
    with pytest.raises(openai.InternalServerError) as no_period:
        await rig.ask()
    assert str(redis_server.port) not in no_period.value.response.text
    await quota.new_period()
    assert await rig.post(json=BODY) == (429, "insufficient_quota")
    assert rig.calls == 0


async def test_a_bug_is_a_500_without_its_details(proxy):
    def check(answer, reply):
        raise RuntimeError("private")

    rig = await proxy(check=check)
    with pytest.raises(openai.InternalServerError) as raised:
        await rig.ask()
    assert "private" not in raised.value.response.text
