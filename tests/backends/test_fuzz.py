"""Whatever a server sends, a backend gives a sound reply or a classified error."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from suffice.errors import BackendError
from tests.backends import test_anthropic, test_responses
from tests.backends.protocol_servers import MessagesServer, ResponsesServer
from tests.backends.test_chat import receive, streamed
from tests.servers import ChatServer, Say, sse

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)
CALL = {"id": "c", "function": {"name": "f", "arguments": "{}"}}
ANSWER = (
    {"model": "m", "stream_options": {"include_usage": True}},
    [
        Say("a b", extra={"reasoning_details": [{"type": "reasoning.text", "text": "a"}]}),
        Say("c", "tool_calls", tool_calls=[CALL]),
    ],
    3,
    5,
)
ERROR = {
    "error": {
        "message": "context length is 9, has 3 input tokens",
        **dict.fromkeys(["code", "type", "param"], "x"),
        "metadata": {"raw": "x", "limit_source": "x"},
        "details": [{"reason": "x", "retryDelay": "1s", "violations": [{"quotaId": "x"}]}],
    }
}
HEADERS = ["retry-after", "retry-after-ms", "location", "content-type"]
HEADERS += [f"x-ratelimit-{field}-tokens" for field in ("limit", "reset", "remaining")]


def places(value):
    """Every (container, key) within."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def damaged(draw, document):
    holder = [copy.deepcopy(document)]
    for _ in range(draw(st.integers(1, 3))):
        spots = list(places(holder))
        container, key = spots[draw(st.integers(0, len(spots) - 1))]
        container[key] = draw(JSON)
    return holder[0]


def check(read):
    try:
        reply = read()
    except BackendError as error:
        wait = getattr(error, "retry_after", None)
        assert wait is None or 0 <= wait < float("inf")
    else:
        assert 1 <= len(reply.choices) <= 2
        assert all(isinstance(choice.text, str) for choice in reply.choices)
        assert all(type(count) is int and count >= 0 for count in reply.tokens or ())
        assert reply.usd is None or reply.usd >= 0


@seeded
@given(damaged(ChatServer().document(*ANSWER)))
def test_damaged_bodies(body):
    check(lambda: receive(body, n=2))


@seeded
@given(damaged(list(ChatServer().events(*ANSWER))), st.integers(1, 500))
def test_damaged_streams(events, piece):
    data = sse(*events) if isinstance(events, list) else json.dumps(events).encode()
    check(lambda: streamed(data, n=2, piece=piece))


def others():
    """For each other protocol: its codec by whether it streams, its server and a reply."""
    thought = {"type": "thinking", "thinking": "a b", "signature": "s"}
    item = {"type": "reasoning", "summary": [{"text": "a"}], "encrypted_content": "s"}
    for codec, server, entry in [
        (test_anthropic.codec, MessagesServer(), thought),
        (lambda stream: test_responses.chat(stream=stream).responses, ResponsesServer(), item),
    ]:
        say = Say("c", "tool_calls", tool_calls=[CALL], extra={"thoughts": [entry]})
        yield codec, server, ({}, [say], 3, 5)


@pytest.mark.parametrize(("codec", "server", "answer"), list(others()))
@seeded
@given(data=st.data())
def test_damage_in_other_protocols(codec, server, answer, data):
    body = data.draw(damaged(server.document(*answer)))
    check(lambda: receive(body, chat=codec(False)))
    events = data.draw(damaged(list(server.events(*answer))))
    stream = sse(*events) if isinstance(events, list) else json.dumps(events).encode()
    pieces = []
    check(lambda: receive(stream, chat=codec(True), on_text=pieces.append))
    assert all(isinstance(piece.text, str) for piece in pieces)


@seeded
@given(
    damaged(ERROR),
    st.sampled_from([200, 307, 400, 429, 503]),
    st.dictionaries(st.sampled_from(HEADERS), st.text("0123456789.smh-: ,JanGMT²", max_size=30)),
)
def test_damaged_errors(body, status, headers):
    check(lambda: receive(body, status, headers, n=2))


@seeded
@given(st.lists(st.sampled_from([b"data:", b"error:", b"\n", b"\r", b"{}"]) | st.binary()))
def test_any_bytes(pieces):
    for read in (receive, streamed):
        with pytest.raises(BackendError):
            read(b"".join(pieces))


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("depth", [900, 100_000])
def test_deep_nesting(status, depth):
    deep = b'{"a":' * depth + b"1" + b"}" * depth
    for body in (b'{"error":%s}', b'{"choices":[{"message":{"tool_calls":[%s]}}]}'):
        with pytest.raises(BackendError):
            receive(body % deep, status)
