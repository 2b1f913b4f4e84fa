"""The OpenAI protocol without I/O: requests, replies, streams and servers' quirks."""

import json
import time
from email.utils import formatdate
from types import MappingProxyType

import pytest
from yarl import URL

from suffice.backends import Choice, Limits, Request, Tokens
from suffice.backends.exchange import Exchange
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    BadKey,
    CapNotAllowed,
    CapTooLarge,
    ChoicesRefused,
    InputError,
    NoCapacity,
    PromptTooLong,
    QuotaExhausted,
    RateLimited,
    UnknownModel,
)
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.openai_chat.codec import ChatCodec
from tests.servers import chunk, sse

MESSAGES = [{"role": "user", "content": "Hi"}]
USAGE = {"prompt_tokens": 30, "completion_tokens": 8}


def protocol(official=False, stream=False, query=""):
    endpoint = Endpoint("m", URL(f"http://127.0.0.1/v1{query}"), None, "")
    return ChatCodec(endpoint, official=official, stream=stream)


def sent(chat, max_tokens=None, **fields):
    return json.loads(Exchange(chat, Request(MESSAGES, max_tokens, **fields)).content)


def receive(body, status=200, headers=None, chat=None, piece=2**16, max_tokens=5000, **fields):
    exchange = Exchange(chat or protocol(), Request(MESSAGES, max_tokens, **fields))
    exchange.begin(status, headers or {})
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    for at in range(0, len(data), piece):
        if not exchange.feed(data[at : at + piece]):
            break
    return exchange.reply()


def streamed(data, **options):
    return receive(data, chat=protocol(stream=True), **options)


def completion(*texts, finish="stop", **fields):
    choices = [{"message": {"content": text}, "finish_reason": finish} for text in texts]
    return {"choices": choices, **fields}


def failure(status, message, headers=None, options=None, **fields):
    with pytest.raises(BackendError) as raised:
        receive({"error": {"message": message, **fields}}, status, headers, **options or {})
    return raised.value


def test_only_what_was_set_is_sent():
    assert sent(protocol(), params={"stop": None}) == {"model": "m", "messages": MESSAGES}
    body = sent(protocol(), 9, n=2, params={"temperature": 0, "x": MappingProxyType({1: 2})})
    assert (body["max_tokens"], body["n"], body["temperature"], body["x"]) == (9, 2, 0, {"1": 2})
    assert sent(protocol(official=True), 9).keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize("params", [{"stop": object()}, {"stop": "\ud800"}])
def test_bad_parameters_are_refused_before_sending(params):
    with pytest.raises(InputError):
        sent(protocol(), params=params)


@pytest.mark.parametrize(
    ("official", "message", "learnt"),
    [
        (
            False,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
            "max_completion_tokens",
        ),
        (True, "Unrecognized request argument supplied: max_completion_tokens", "max_tokens"),
    ],
)
def test_the_caps_name_is_learnt_once(official, message, learnt):
    chat = protocol(official)
    first = failure(400, message, options={"chat": chat})
    assert (type(first), first.retry_after, first.maybe_billed) == (BackendUnavailable, 0, False)
    assert sent(chat, 9).keys() == {"model", "messages", learnt}
    assert type(failure(400, message, options={"chat": chat})) is BackendError


def test_a_cap_name_that_might_be_ignored_is_not_guessed():
    chat = protocol()
    assert type(failure(400, "Unknown field: max_tokens", options={"chat": chat})) is BackendError
    assert "max_tokens" in sent(chat, 9)


def test_refused_stream_options_are_dropped():
    chat = protocol(stream=True)
    body = {"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs not permitted"}]}
    with pytest.raises(BackendUnavailable):
        receive(body, 422, chat=chat)
    assert sent(chat).keys() == {"model", "messages", "stream"}


def test_a_refused_parameter_is_named():
    options = {"params": {"temperature": 0.7, "top_p": 1}, "n": 2}
    error = failure(400, "Unsupported value.", options=options, param="temperature")
    assert type(error) is BackendError
    assert "refused the parameter temperature." in str(error)


CONTEXT = "This model's maximum context length is 4096 tokens"
TPM = "Request too large for m in organization o on tokens per min (TPM): Limit 3000, Requested"
SUM = "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given:"
AFFORD = "This request requires more credits. You requested up to 5000 tokens, but can only afford"


@pytest.mark.parametrize(
    ("status", "message", "limit"),
    [
        (400, f"'max_tokens' is too large. {CONTEXT} and your request has 96 input tokens", 4096),
        (400, f"{CONTEXT}. You requested 5096 (96 in the messages, 5000 in the completion)", 4096),
        (400, f"{CONTEXT}. You requested 5096 (96 of text input, 5000 in the output)", 4096),
        (400, f"{CONTEXT}. You requested 5000 output tokens and at least 1 input tokens", 4096),
        (400, "max_tokens is too large: 5000. This model supports at most 4096 tokens", 4096),
        (400, "`max_tokens` must be less than or equal to `4096`", 4096),
        (400, "max_tokens: 5000 > 4096, which is the maximum allowed", 4096),
        (400, "max_tokens=5000 cannot be greater than max_model_len=max_total_tokens=4096.", 4096),
        (400, "maxOutputTokens: the range is from 1 (inclusive) to 4097 (exclusive)", 4096),
        (400, "max_tokens is too large", None),
        (403, f"{SUM} 96 `inputs` tokens and 5000 `max_new_tokens`", 4096),
        (422, f"{SUM} 96 `inputs` tokens and 5000 `max_new_tokens`", 4096),
        (403, "Input token count + max_tokens must be less than the context length", None),
        (400, "input length and `max_tokens` exceed context limit: 900 + 5000 > 5500", 5500),
    ],
)  # fmt: skip
def test_cap_too_large(status, message, limit):
    error = failure(status, message)
    assert (type(error), error.limit) == (CapTooLarge, limit)


@pytest.mark.parametrize(
    ("status", "message", "fields", "expected"),
    [
        (400, f"{CONTEXT}. However, your request has 9000 input tokens.", {}, PromptTooLong),
        (400, f"{CONTEXT}. (9000 in the messages, 5000 in the completion)", {}, PromptTooLong),
        (400, "request (9000 tokens) exceeds the context size (4096 tokens)", {}, PromptTooLong),
        (403, f"{SUM} 9000 `inputs` tokens and 5000 `max_new_tokens`", {}, PromptTooLong),
        (400, "Too much.", {"code": "context_length_exceeded"}, PromptTooLong),
        (400, "max_tokens must be greater than the thinking budget", {}, BackendError),
        (400, "max_tokens must be from 6000 to 9000 (inclusive)", {}, BackendError),
        (413, "Entity too large", {}, PromptTooLong),
        (400, "n_cmpl cannot be greater than the number of slots", {}, ChoicesRefused),
        (400, "n must be 1 when using greedy sampling, got 2.", {}, ChoicesRefused),
        (400, "Unsupported parameter.", {"param": "n"}, ChoicesRefused),
        (400, "Server is pinned to 'a'; requested 'm'.", {}, UnknownModel),
        (400, "m is not a valid model ID", {}, UnknownModel),
        (403, "No access.", {"code": "model_not_found"}, UnknownModel),
        (400, "Incorrect API key provided", {}, BadKey),
        (429, "Check your plan.", {"type": "insufficient_quota"}, QuotaExhausted),
        (429, "Stop.", {"code": "project_spend_limit_exceeded"}, QuotaExhausted),
        (429, "Rate limit exceeded: free-models-per-day", {}, QuotaExhausted),
        (400, "Your credit balance is too low to access the API.", {}, QuotaExhausted),
        (400, "You have reached your specified workspace API usage limits.", {}, QuotaExhausted),
        (429, "No.", {"details": {"error_code": "enforced_spend_limit_reached"}}, QuotaExhausted),
        (429, "No.", {"error_code": "contract_spend_limit_reached"}, QuotaExhausted),
        (403, "Your team has used all available credits.", {}, QuotaExhausted),
        (400, "Budget has been exceeded! Current cost: 11", {}, QuotaExhausted),
        (429, "Rate limit reached on tokens per day (TPD): Limit 9", {}, QuotaExhausted),
        (429, "Rate limit reached on requests per day (RPD): Limit 9", {}, QuotaExhausted),
        (429, "Over 30 requests per minute. Purchase credits for 900 per day.", {}, RateLimited),
        (402, f"{AFFORD} 0.", {}, QuotaExhausted),
        (429, "Over your quota a minute; see billing.", {}, RateLimited),
        (402, "Wait.", {"metadata": {"limit_source": "openrouter_in_flight_budget"}}, RateLimited),
        (408, "Timed out.", {}, BackendUnavailable),
        (200, "Slow down.", {"code": 429}, RateLimited),
        (200, "Slow down.", {"code": "rate_limit_exceeded"}, RateLimited),
        (200, "No credit.", {"code": "402"}, QuotaExhausted),
        (200, "The provider fell over.", {}, BackendUnavailable),
    ],
)
def test_errors_are_told_apart(status, message, fields, expected):
    assert type(failure(status, message, options={"n": 2}, **fields)) is expected


@pytest.mark.parametrize(
    ("status", "message", "options", "limit"),
    [
        (429, f"{TPM} 5020.", {}, 1500),
        (429, f"{TPM} 10020.", {"n": 2}, 750),
        (413, f"{TPM} 7600.", {}, 400),
        (402, f"{AFFORD} 1200.", {}, 1200),
        (402, f"{AFFORD} 1200.", {"max_tokens": None}, 1200),
    ],
)
def test_a_cap_that_the_account_does_not_allow(status, message, options, limit):
    chat = protocol()
    error = failure(status, message, options={"chat": chat, **options})
    assert (type(error), error.limit, error.maybe_billed) == (CapNotAllowed, limit, False)
    assert sent(chat, 5000)["max_tokens"] == 5000


@pytest.mark.parametrize("cap", [None, 100, 5000])
def test_a_prompt_over_a_whole_minutes_tokens(cap):
    assert type(failure(429, f"{TPM} 9000.", options={"max_tokens": cap})) is PromptTooLong


@pytest.mark.parametrize(
    "message",
    [
        "Requests with max_tokens > 4096 must have stream=true",
        "Streaming is required when max_tokens is over 4096.",
        "This model only supports stream mode.",
    ],
)
def test_a_server_that_wants_a_stream_gets_one(message):
    chat = protocol()
    under_way = Exchange(chat, Request(MESSAGES))
    error = failure(400, message, options={"chat": chat})
    assert (type(error), error.retry_after) == (BackendUnavailable, 0)
    body = sent(chat, 5000)
    assert (body["stream"], body["max_tokens"]) == (True, 5000)
    assert body["stream_options"] == {"include_usage": True}
    under_way.begin(200, {})
    under_way.feed(json.dumps(completion("7")).encode())
    assert under_way.reply().choices == [Choice("7")]


@pytest.mark.parametrize("status", [400, 200])
def test_a_used_up_cap_told_as_an_error_is_a_cut_off(status):
    message = "Could not finish the message because max_tokens or model output limit was reached."
    reply = receive({"error": {"message": message, "type": "invalid_request_error"}}, status, n=2)
    assert (reply.choices, reply.tokens) == ([Choice("", "length")] * 2, None)


@pytest.mark.parametrize(
    ("status", "message", "billed"),
    [
        *((status, "", True) for status in (408, 504, 520, 524, 598)),
        (502, "Upstream request timed out", True),
        (503, "upstream request timeout", True),
        (522, "Connection timed out", False),
        (503, "Overloaded", False),
        (400, "Unknown field: timeout", False),
    ],
)
@pytest.mark.parametrize("headers", [{}, {"x-should-retry": "false"}])
def test_a_gateways_timeout_may_be_billed(status, message, billed, headers):
    assert failure(status, message, headers).maybe_billed is billed


@pytest.mark.parametrize(
    ("body", "at_first", "after_a_reply"),
    [
        (b"<html>Invalid API key? insufficient_quota", BackendError, BackendError),
        (b"error code: 1010", BackendError, BackendError),
        ({"message": "Forbidden"}, BackendError, BackendError),
        ({"error": {"message": "Not authorized: stopped by WAF"}}, BackendError, BackendError),
        ({"error": {"message": "No.", "type": "permission_error"}}, BadKey, BackendError),
        ({"error": {"message": "Your API key was reported as leaked."}}, BadKey, BadKey),
    ],
)  # fmt: skip
def test_a_403_is_a_bad_key_only_on_evidence(body, at_first, after_a_reply):
    chat = protocol()
    for expected in (at_first, after_a_reply):
        with pytest.raises(BackendError) as raised:
            receive(body, 403, chat=chat)
        assert type(raised.value) is expected
        receive(completion("7"), chat=chat)


@pytest.mark.parametrize(
    ("status", "message", "fields", "flex", "standard"),
    [
        (429, "Later.", {"code": "resource_unavailable"}, NoCapacity, RateLimited),
        (429, "No capacity.", {"code": "rate_limit_exceeded"}, NoCapacity, RateLimited),
        (429, "Resource has been exhausted (e.g. check quota).", {}, NoCapacity, RateLimited),
        (503, "High demand.", {}, NoCapacity, BackendUnavailable),
        (200, "Later.", {"code": "flex_unavailable"}, NoCapacity, RateLimited),
        (429, "Slow down.", {"code": "rate_limit_exceeded"}, RateLimited, RateLimited),
        (429, "Pay.", {"code": "insufficient_quota"}, QuotaExhausted, QuotaExhausted),
    ],
)
def test_flex_without_capacity_is_no_rate_limit(status, message, fields, flex, standard):
    error = failure(status, message, options={"params": {"service_tier": "flex"}}, **fields)
    assert (type(error), error.maybe_billed) == (flex, False)
    assert type(failure(status, message, **fields)) is standard


@pytest.mark.parametrize(
    "echo",
    [
        "s3cr/et+va&lue=",
        "s3cr/et va&lue=",
        "s3cr%2Fet%2Bva%26lue%3D",
        "s3cr%2fet%20va%26lue%3d",
        "s3cr%252Fet%252Bva%2526lue%253D",
        r"s3cr\/et+va\u0026lue\u003d",
        "s3cr&#x2F;et&#43;va&amp;lue&equals;",
    ],
)
def test_a_secret_in_the_query_is_hidden_however_it_is_spelt(echo):
    chat = protocol(query="?api-version=2026-01-01&code=s3cr%2Fet%2Bva%26lue%3D")
    error = failure(400, f"No {echo} in 2026-01-01", options={"chat": chat})
    assert error.complaint.words == "No [key] in 2026-01-01"
    assert "s3cr" not in str(error)
    assert receive(completion(f"See {echo}"), chat=chat).choices == [Choice("See [key]")]


def test_a_short_value_in_the_query_does_not_change_a_reply():
    assert receive(completion("7"), chat=protocol(query="?v=7")).choices == [Choice("7")]


def test_a_moderated_prompt_is_a_refusal():
    reply = receive({"error": {"message": "Filtered.", "code": "content_filter"}}, 400)
    assert reply.choices == [Choice("", "refused")]


def test_x_should_retry_overrides_the_status():
    assert type(failure(500, "", {"x-should-retry": "false"})) is BackendError
    assert type(failure(400, "", {"x-should-retry": "true"})) is BackendUnavailable


@pytest.mark.parametrize(
    ("headers", "message", "wait"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, "", 0.25),
        ({"retry-after": "1.5"}, "", 1.5),
        ({"retry-after-ms": "0", "retry-after": "1"}, "", 1),
        ({"retry-after": "0"}, "Please try again in 2s.", 2),
        ({"retry-after": "0"}, "Please try again in 0s.", None),
        ({"retry-after": formatdate(0, usegmt=True)}, "", None),
        ({}, "Please try again in 1m2.5s. Visit us.", 62.5),
        ({}, "Please retry after 6 seconds.", 6),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "20ms"}, "", 0.02),
        *(({"retry-after": junk}, "", None) for junk in ("nan", "inf", "-1", "soon", "")),
    ],
)
def test_waits(headers, message, wait):
    assert failure(429, message, headers).retry_after == wait


def test_a_wait_as_a_date(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    assert failure(503, "", {"retry-after": formatdate(1030, usegmt=True)}).retry_after == 30


@pytest.mark.parametrize(
    ("headers", "limits"),
    [
        ({"limit-requests": "500", "limit-tokens": "9000"}, Limits(500, 9000)),
        ({"limit-tokens": "9000", "limit-project-tokens": "80"}, Limits(None, 80)),
        ({"limit-requests": "900", "reset-requests": "2m5s", "limit-tokens": "8"}, Limits(None, 8)),
        ({"limit-requests": "-1", "limit-tokens": "0"}, None),
    ],
)  # fmt: skip
def test_limits_a_minute(headers, limits):
    headers = {f"x-ratelimit-{name}": value for name, value in headers.items()}
    assert receive(completion("7"), headers=headers).limits == limits


@pytest.mark.parametrize(
    ("usage", "tokens", "usd"),
    [
        (
            USAGE | {"prompt_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 20}},
            Tokens(30, 8, 0, 5, 20),
            None,
        ),
        (USAGE | {"total_tokens": 50, "cost": 0.25}, Tokens(30, 20), 0.25),
        (
            {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}},
            None,
            1.25,
        ),
        ({"prompt_tokens": 0, "completion_tokens": 0, "cost": -1}, None, None),
        ({"prompt_tokens": 30, "completion_tokens": 0}, None, None),
        ({"prompt_tokens": 30, "completion_tokens": True}, None, None),
        ({"prompt_tokens": -30, "completion_tokens": 8}, None, None),
    ],
)
def test_usage(usage, tokens, usd):
    reply = receive(completion("7", usage=usage))
    assert (reply.tokens, reply.usd) == (tokens, usd)


def test_a_count_of_one_choice_in_several_is_not_believed():
    assert receive(completion("a", "b", usage=USAGE, timings={}), n=2).tokens is None
    assert receive(completion("a " * 8, "b " * 8, usage=USAGE), n=2).tokens is None
    assert receive(completion("a", usage=USAGE, timings={}), n=2).tokens == Tokens(30, 8)


@pytest.mark.parametrize(("named", "tier"), [("priority", "priority"), (None, None), ([1], None)])
def test_the_tier_that_a_reply_names(named, tier):
    assert receive(completion("7", service_tier=named)).tier == tier
    data = sse(chunk({"content": "7"}) | {"service_tier": named}, chunk({}, "stop"))
    assert streamed(data).tier == tier


def test_reasoning_is_not_text():
    parts = [{"type": "thinking", "thinking": "9?"}, {"type": "text", "text": "7"}]
    message = {"content": parts, "reasoning": "8?", "reasoning_content": "8?"}
    expected = Choice("7", reasoning="8?", opaque={"reasoning_content": "8?"})
    assert receive({"choices": [{"message": message}]}).choices == [expected]
    data = sse(chunk({"reasoning": "8?"}), chunk({"content": "7"}, "stop"))
    assert streamed(data).choices == [Choice("7", reasoning="8?")]


def test_a_failed_choice_does_not_lose_the_others():
    body = completion("7", "8", usage=USAGE)
    body["choices"][0]["finish_reason"] = "abort"
    assert receive(body, n=2).choices == [Choice("8")]
    with pytest.raises(BackendUnavailable):
        receive(completion("7", finish="error"))


@pytest.mark.parametrize("finish", ["length", "repetition", "something new"])
def test_other_finishes_are_cut_off(finish):
    assert receive(completion("7", finish=finish)).choices == [Choice("7", "length")]


@pytest.mark.parametrize("piece", [1, 7, 10_000])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_stream_in_any_pieces_with_no_done(piece, newline):
    data = (
        b': ping\n\ndata:{"choices":\ndata: [{"delta": {"content": "\xc3\xa9"}}]}\n\n'
        + sse(chunk({"content": "b"}, "stop", 1), chunk({"content": "a"}, "length"))
        + sse({"choices": [], "usage": USAGE}).rstrip()
    )
    reply = streamed(data.replace(b"\n", newline), piece=piece, n=2)
    assert reply.choices == [Choice("éa", "length"), Choice("b")]
    assert reply.tokens == Tokens(30, 8)


@pytest.mark.parametrize(
    "ending",
    [
        b"",
        sse("[DONE]"),
        sse({"error": {"message": "Fell over."}}),
        sse(chunk({}, "error")),
        b'error: {"message": "Fell over."}\n\n',
    ],
)
def test_a_stream_that_fails_may_be_billed(ending):
    with pytest.raises(BackendUnavailable) as raised:
        streamed(sse(chunk({"content": "The answer is 1"})) + ending)
    assert raised.value.maybe_billed


def test_a_running_count_is_not_the_total():
    data = sse(chunk({"content": "a"}) | {"usage": USAGE}, chunk({"content": "b"}, "stop"))
    assert streamed(data).tokens is None


def test_a_server_may_ignore_stream():
    reply = streamed(completion("7"), headers={"content-type": "application/json"})
    assert reply.choices == [Choice("7")]


def test_the_size_limit():
    text = "x" * 3_900_000
    assert receive(completion(text)).choices == [Choice(text)]
    assert receive(completion(text * 2)).choices == [Choice("", "length")]
    assert streamed(b"data: " + text.encode() * 2).choices == [Choice("", "length")]


def test_an_error_is_one_short_printable_line():
    message = str(failure(400, "\x1b[2Jbad\nthing " + "x" * 20_000))
    assert message.isprintable()
    assert len(message) < 700
