"""The HTTP backend against bytes on a socket, in the forms that servers really send."""

import asyncio
import gzip
import json
import re
from contextlib import asynccontextmanager

import pytest

from suffice.backends import Request
from suffice.backends.openai import OpenAIBackend
from suffice.errors import BackendUnavailable, PromptTooLong


def document(text):
    choice = {"finish_reason": "stop", "message": {"content": text}}
    return json.dumps({"choices": [choice]}).encode()


def sized(body, *headers, status=b"200 OK"):
    lines = [b"HTTP/1.1 " + status, *headers, b"Content-Length: %d" % len(body), b"", body]
    return b"\r\n".join(lines)


@asynccontextmanager
async def backend_for(respond, *, keep_alive=True, reads_body=True):
    """`respond` gets a request's text. The list holds each connection's request heads."""
    connections, handlers = [], []

    async def serve(reader, writer):
        handlers.append(asyncio.current_task())
        connections.append(heads := [])
        try:
            while not heads or keep_alive:
                heads.append(await reader.readuntil(b"\r\n\r\n"))
                length = int(re.search(rb"Content-Length: (\d+)", heads[-1])[1])
                if not reads_body and length > 1000:
                    writer.write(await respond("unread"))
                    await asyncio.Event().wait()
                body = json.loads(await reader.readexactly(length))
                writer.write(await respond(body["messages"][0]["content"]))
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        backend = OpenAIBackend("m", base_url=f"http://127.0.0.1:{port}/v1")
        await backend.open()
        yield backend, connections
        await backend.close()
        for handler in handlers:
            handler.cancel()
        await asyncio.wait(handlers)


async def ask(backend, text):
    return (await backend.complete(Request([{"role": "user", "content": text}]))).choices[0].text


@pytest.mark.parametrize(
    ("frame", "keep_alive"),
    [
        (sized, True),
        (lambda body: sized(gzip.compress(body), b"Content-Encoding: gzip"), True),
        (lambda body: b"HTTP/1.1 103 Early Hints\r\n\r\n" + sized(body), True),
        (
            lambda body: (
                b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
            ),
            True,
        ),
        (lambda body: sized(body, b"Connection: close"), False),
        (lambda body: b"HTTP/1.0 200 OK\r\n\r\n" + body, False),
    ],
    ids=["sized", "gzip", "interim", "chunked", "close", "until-eof"],
)
async def test_framings_and_reuse(frame, keep_alive):
    async def respond(text):
        return frame(document(text))

    texts = ["één", "x" * 1_000_000, "three"]
    async with backend_for(respond, keep_alive=keep_alive) as (backend, connections):
        assert [await ask(backend, text) for text in texts] == texts
    assert len(connections) == (1 if keep_alive else 3)
    head = connections[0][0]
    assert head.startswith(b"POST /v1/chat/completions HTTP/1.1\r\n")
    assert (head.count(b"Content-Length"), head.count(b"Host: 127.0.0.1:")) == (1, 1)


async def test_a_cancelled_calls_response_never_reaches_the_next():
    arrived, go_on = asyncio.Event(), asyncio.Event()

    async def respond(text):
        arrived.set()
        await go_on.wait()
        return sized(document(text))

    async with backend_for(respond) as (backend, _):
        first = asyncio.create_task(ask(backend, "first"))
        await arrived.wait()
        first.cancel()
        await asyncio.wait([first])
        go_on.set()
        assert await ask(backend, "second") == "second"


async def test_a_connection_with_half_a_request_on_it_is_not_reused():
    async def respond(text):
        return sized(b"{}", status=b"413 Too Large") if text == "unread" else sized(document(text))

    async with backend_for(respond, reads_body=False) as (backend, connections):
        with pytest.raises(PromptTooLong):
            await ask(backend, "x" * 20_000_000)
        assert await ask(backend, "small") == "small"
    assert len(connections) == 2


async def test_something_other_than_http_is_a_failure_to_retry():
    async def respond(_):
        return b"SSH-2.0-OpenSSH\r\n\r\n"

    async with backend_for(respond) as (backend, _):
        with pytest.raises(BackendUnavailable):
            await ask(backend, "q")
