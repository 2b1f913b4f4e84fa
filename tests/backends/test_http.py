"""Keys, URLs, proxies and sessions. Only loopback servers are ever called."""

import asyncio

import openai
import pytest

from suffice.backends.openai import OpenAIBackend
from suffice.backends.openai_client import OpenAIClientBackend
from suffice.errors import BackendError, BadKey, InputError
from tests.backends.contract import ask, opened
from tests.servers import ChatServer, Hang, Status, error, until


@pytest.fixture
async def server():
    async with ChatServer() as server:
        yield server


@pytest.fixture
def environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-from-environment")
    monkeypatch.setenv("OPENAI_ORG_ID", "org")


@pytest.mark.parametrize("explicit", [False, True])
async def test_the_environments_key_goes_to_its_own_url(server, environment, monkeypatch, explicit):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    await ask(OpenAIBackend("m", base_url=server.url if explicit else None))
    assert server.headers[0]["Authorization"] == "Bearer key-from-environment"
    assert server.headers[0]["OpenAI-Organization"] == "org"


async def test_the_environments_key_goes_nowhere_else(server, environment):
    server.play(Status(401))
    with pytest.raises(BadKey, match="Pass api_key"):
        await ask(OpenAIBackend("m", base_url=server.url))
    assert not {"authorization", "openai-organization"} & set(map(str.lower, server.headers[0]))


@pytest.mark.parametrize(
    ("url", "gets_key", "counts_cap"),
    [
        (None, True, True),
        ("https://eu.api.openai.com/v1", True, True),
        ("https://mine.openai.azure.com/openai/v1", False, True),
        ("http://api.openai.com/v1", False, False),
        ("https://api.openai.com.example/v1", False, False),
    ],
)
def test_which_hosts_are_openais(environment, url, gets_key, counts_cap):
    backend = OpenAIBackend("m", base_url=url)
    keyed = OpenAIBackend("m", base_url=url, api_key="key-from-environment")
    assert (backend.traits.account == keyed.traits.account) == gets_key
    assert backend.traits.counts_cap == counts_cap


@pytest.mark.parametrize("key", ["secret\n", "sec ret", "secrét", b"secret"])
def test_a_mangled_key(key):
    with pytest.raises(BadKey, match="api_key must be") as raised:
        OpenAIBackend("m", base_url="http://127.0.0.1/v1", api_key=key)
    assert "secr" not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    ["", "localhost:80", "ftp://h", "http://", "http://h:x", "http://a b", "http://u:secret@h", 5],
)  # fmt: skip
def test_a_bad_url(url):
    with pytest.raises(InputError, match="base_url must be") as raised:
        OpenAIBackend("m", base_url=url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/v1?api-version=1", "/v1/chat/completions?api-version=1"),
    ],
)
async def test_the_path(server, given, path):
    await ask(OpenAIBackend("m", base_url=server.url.removesuffix("/v1") + given))
    assert server.paths == [path]


async def test_an_echoed_query_is_hidden(server):
    server.play(lambda _: error(400, f"No route to {server.paths[-1]}"))
    secret = {"code": "s3cret/value="}
    async with openai.AsyncOpenAI(base_url=server.url, api_key="k", default_query=secret) as client:
        own = OpenAIBackend("m", base_url=f"{server.url}?code=s3cret/value=")
        for backend in (own, OpenAIClientBackend("m", client)):
            with pytest.raises(BackendError, match=r"completions\?code=\[key\]$"):
                await ask(backend)


async def test_https_to_a_plain_server_is_not_retried(server):
    with pytest.raises(BackendError, match="secure connection") as raised:
        await ask(OpenAIBackend("m", base_url=server.url.replace("http", "https")))
    assert type(raised.value) is BackendError


async def test_proxy_variables(server, monkeypatch):
    async with ChatServer("by proxy") as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://me:secret@127.0.0.1:{proxy.port}")
        assert (await ask(OpenAIBackend("m", base_url=server.url))).choices[0].text == "by proxy"
        assert "Proxy-Authorization" in proxy.headers[0]
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        await ask(OpenAIBackend("m", base_url=server.url))
        assert len(proxy.requests) == len(server.requests) == 1


async def test_a_proxys_tunnel_never_sees_the_key(server, monkeypatch):
    heard = []

    async def refuse(reader, writer):
        heard.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        url = server.url.replace("http", "https")
        with pytest.raises(BackendError, match="407") as raised:
            await ask(OpenAIBackend("m", base_url=url, api_key="secret"))
    assert heard[0].startswith(b"CONNECT")
    assert b"secret" not in heard[0]
    assert not raised.value.maybe_billed


async def test_no_limit_on_connections(server):
    server.play(Hang())
    async with opened(OpenAIBackend("m", base_url=server.url)) as backend:
        calls = [asyncio.create_task(ask(backend)) for _ in range(150)]
        await until(lambda: server.active == 150)
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)
        await until(lambda: server.connections == 0)


async def test_one_backend_on_several_loops(server):
    backend = OpenAIBackend("m", base_url=server.url)

    async def use():
        async with opened(backend):
            return [(await ask(backend)).choices[0].text for _ in range(3)]

    for _ in range(2):
        runs = await asyncio.gather(use(), *(asyncio.to_thread(asyncio.run, use()) for _ in "ab"))
        assert runs == [["The answer is 7."] * 3] * 3
        await until(lambda: server.connections == 0)


async def test_a_users_client_is_left_as_it_was(server):
    settings = {"base_url": server.url, "api_key": "k", "default_headers": {"X-Mine": "1"}}
    async with openai.AsyncOpenAI(**settings, max_retries=5) as client:
        async with opened(OpenAIClientBackend("m", client)) as backend:
            await ask(backend)
        assert (client.is_closed(), client.max_retries) == (False, 5)
    assert (server.headers[0]["X-Mine"], server.headers[0]["Authorization"]) == ("1", "Bearer k")
    assert backend.traits == OpenAIBackend("m", base_url=server.url, api_key="k").traits
    with pytest.raises(InputError, match="closed"):
        await ask(backend)


async def test_azure_with_a_token_provider(server):
    server.play(error(401, "Bad eyJhbGci.body.signature"))
    async with openai.AsyncAzureOpenAI(
        azure_endpoint=server.url,
        api_version="2026-01-01",
        azure_ad_token_provider=lambda: "eyJhbGci.body.signature",
    ) as client:
        with pytest.raises(BadKey, match=r"Bad \[key\]"):
            await ask(OpenAIClientBackend("mine", client))
    assert server.paths == ["/v1/openai/deployments/mine/chat/completions?api-version=2026-01-01"]
    assert server.requests[0]["max_completion_tokens"] == 8


def test_a_blocking_client_is_refused():
    client = openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="k")
    with client, pytest.raises(InputError, match="AsyncOpenAI"):
        OpenAIClientBackend("m", client)
