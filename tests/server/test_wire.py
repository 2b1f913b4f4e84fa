"""Callers whose bytes are malformed, or slow to come."""

import asyncio
import gc
import io
import json
import logging
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
from yarl import URL

from suffice.server import app, bodies, connections
from tests.server.conftest import BODY
from tests.server.test_guards import AS_JSON
from tests.server.test_life import command
from tests.servers import ChatServer, Hang, until

KEY = "sk-callers-secret"
POST = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
BEARER = f"{POST}Authorization: Bearer {KEY}"
CHUNKED = f"{BEARER}\r\nTransfer-Encoding: chunked\r\n\r\n"


def tls_hello():
    hello = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname=KEY)
    with suppress(ssl.SSLWantReadError):
        client.do_handshake()
    return hello.read().decode("latin-1")


MALFORMED = {
    "CR": f"{BEARER}\r\r\n\r\n",
    "LF": f"{BEARER}\n\r\n\r\n",
    "NUL": f"{BEARER}\0\r\n\r\n",
    "escape": f"{BEARER}\x1b\r\n\r\n",
    "no colon": f"{POST}Bearer {KEY}\r\n\r\n",
    "long line": f"{BEARER}{'x' * 9000}\r\n\r\n",
    "long head": BEARER + f"\r\nPadding: {'x' * 8000}" * 5,
    "long URL": f"GET /?key={KEY}{'x' * 9000} HTTP/1.1\r\n\r\n",
    "space in URL": f"GET /v1/models?key= {KEY} HTTP/1.1\r\n\r\n",
    "bad host": f"GET http://[{KEY}]/ HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "bad port": f"GET http://localhost:{KEY}/ HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "bad tunnel": f"CONNECT localhost:{KEY} HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "as method": f"{KEY} / HTTP/1.1\r\n\r\n",
    "as length": f"{POST}Content-Length: {KEY}\r\n\r\n",
    "as chunk": f"{CHUNKED}{KEY}\r\n",
    "TLS": tls_hello(),
}


@asynccontextmanager
async def callers(url):
    """Yields a function that opens a connection to the proxy and sends it some text."""
    writers = []

    async def call(text):
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(str(url)).port)
        writers.append(writer)
        writer.write(text.encode("latin-1"))
        await writer.drain()
        return reader, writer

    try:
        yield call
    finally:
        for writer in writers:
            writer.transport.abort()


async def reply(reader):
    """The status, and the error's code."""
    async with asyncio.timeout(20):
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"Content-Length: ")[2].split()[0]))
    assert KEY.encode() not in head + body
    return int(head.split()[1]), json.loads(body).get("error", {}).get("code")


def upload(declared, sent):
    return f"{POST}Content-Length: {declared}\r\n\r\n{' ' * sent}"


def padded(size):
    return io.BytesIO(json.dumps(BODY).ljust(size).encode())


@pytest.fixture
def room(monkeypatch):
    """The proxy's `Bodies`."""
    made = bodies.Bodies()
    monkeypatch.setattr("suffice.server.gate.Bodies", lambda: made)
    return made


@pytest.mark.parametrize("earlier", ["", "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"])
@pytest.mark.parametrize("fault", MALFORMED)
async def test_a_malformed_request_is_never_quoted(proxy, caplog, capfd, fault, earlier):
    caplog.set_level(logging.DEBUG)
    rig = await proxy(api_key=KEY)
    async with callers(rig.url) as call:
        reader, writer = await call(earlier)
        if earlier:
            assert await reply(reader) == (200, None)
        writer.write(MALFORMED[fault].encode("latin-1"))
        assert await reply(reader) == (400, "malformed_request")
        assert await reader.read() == b""
    gc.collect()  # A task that died logs its error only now.
    assert "malformed_request" in caplog.text
    assert KEY not in caplog.text + "".join(capfd.readouterr())


async def test_a_bad_chunk_late_in_a_body_is_never_quoted(proxy, caplog, monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.2)
    caplog.set_level(logging.DEBUG)
    rig = await proxy(api_key=KEY)
    async with callers(rig.url) as call:
        reader, writer = await call(CHUNKED.replace("Transfer", "Expect: 100-continue\r\nTransfer"))
        await reader.readuntil(b"Continue\r\n\r\n")
        writer.write(f"{KEY}\r\n".encode())
        assert await reply(reader) == (408, "request_timeout")
    assert KEY not in caplog.text


@pytest.mark.parametrize("first", [upload(8_000_001, 8_000_001), upload(2, 2)], ids=["413", "400"])
async def test_a_body_close_behind_another_request_is_not_taken_for_headers(proxy, first):
    rig = await proxy()
    async with callers(rig.url) as call:
        reader, _ = await call(first + upload(4_000_000, 0) + padded(4_000_000).read().decode())
        await reply(reader)
        assert await reply(reader) == (200, None)


async def test_a_bug_outside_the_vote_is_logged_without_its_words(proxy, caplog, monkeypatch):
    def fail(gate, request):
        raise ValueError(request.headers["Authorization"])

    monkeypatch.setattr(app.Gate, "check_caller", fail)
    rig = await proxy()
    async with rig.http.get("/metrics", headers={"Authorization": KEY}) as response:
        assert response.status == 500
    assert "ValueError" in caplog.text
    assert KEY not in caplog.text


async def test_the_command_prints_no_key():
    async with ChatServer() as upstream, command(upstream) as (process, client):
        async with callers(client.base_url) as call:
            for text in (*MALFORMED.values(), f"GET /{KEY}?key={KEY} HTTP/1.1\r\nHost: a\r\n\r\n"):
                assert (await reply((await call(text))[0]))[0] in (400, 401)
        process.terminate()
        assert KEY.encode() not in b"".join(await process.communicate())


async def test_uploads_that_send_nothing_take_no_room_or_place(proxy):
    rig = await proxy(queue=2)
    async with callers(rig.url) as call:
        for _ in range(100):
            await call(upload(8_000_000, 0))
        assert await rig.post(data=padded(8_000_000), headers=AS_JSON) == (200, None)
        assert (await rig.metrics())[("suffice_requests_in_flight",)] == 100


@pytest.mark.parametrize("dripping", [False, True])
async def test_stalled_uploads_give_way_to_a_moving_one(proxy, monkeypatch, room, dripping):
    monkeypatch.setattr(bodies, "MOST_HELD_BYTES", 4_000_000)
    rig = await proxy()
    async with callers(rig.url) as call:
        stalled = []
        for _ in range(4):
            stalled.append(await call(upload(1_000_000, 990_000)))
            await until(lambda: room._partial_bytes == 990_000 * len(stalled))
        moving, writer = await call(upload(1_500_000, 1000))
        await until(lambda: room._partial_bytes == 3_961_000)
        if dripping:
            for _, dripper in stalled:
                dripper.write(b" ")
            await until(lambda: room._partial_bytes == 3_961_004)
        writer.write(padded(1_499_000).read())
        assert await reply(moving) == (200, None)
        assert [await reply(reader) for reader, _ in stalled[:2]] == [(429, "queue_full")] * 2
        assert room._partial_bytes == 2 * (990_000 + dripping)
    await until(lambda: (room._partial_bytes, room._whole_bytes) == (0, 0))


async def test_of_a_crowd_of_large_uploads_as_many_finish_as_fit(proxy, monkeypatch, room):
    monkeypatch.setattr(bodies, "MOST_HELD_BYTES", 16_000_000)
    rig = await proxy(Hang())
    crowd = [
        asyncio.create_task(rig.post(data=padded(2_000_000), headers=AS_JSON)) for _ in range(40)
    ]
    await until(lambda: rig.upstream.active + sum(task.done() for task in crowd) == 40, 30)
    assert [task.result() for task in crowd if task.done()] == [(429, "queue_full")] * 32
    assert (room._partial_bytes, room._whole_bytes) == (0, 16_000_000)
    for task in crowd:
        task.cancel()
    await until(lambda: room._whole_bytes == 0)


async def test_an_upload_that_ends_at_a_full_queue_is_refused(proxy, room):
    rig = await proxy(Hang(), queue=1)
    async with callers(rig.url) as call:
        reader, writer = await call(upload(1001, 1))
        await until(lambda: room._partial_bytes)
        await call(upload(1000, 0) + padded(1000).read().decode())
        await until(lambda: rig.upstream.active)
        writer.write(padded(1000).read())
        assert await reply(reader) == (429, "queue_full")
        assert room._whole_bytes == 1000


@pytest.mark.parametrize("sent", ["", POST, upload(100, 1)])
async def test_unfinished_requests_give_up_their_connections(proxy, monkeypatch, sent):
    monkeypatch.setattr(connections, "SPARE_CONNECTIONS", 3)
    rig = await proxy([Hang(), "7"], queue=2)
    async with callers(rig.url) as call:
        voting, _ = await call(upload(1000, 0) + padded(1000).read().decode())
        await until(lambda: rig.upstream.active)
        stalled = [(await call(sent))[0] for _ in range(20)]
        assert await rig.post(json=BODY) == (200, None)
        await until(lambda: sum(bool(r.at_eof() or r.exception()) for r in stalled) == 17)
        assert (voting.at_eof(), rig.upstream.active) == (False, 1)
