"""What goes wrong with real servers, against one on loopback; what takes long, on virtual time."""

import asyncio
import itertools

import pytest

from suffice import Budget, Solver, solve
from suffice._runtime.ledger import Ledger
from suffice.backends import Choice
from suffice.control import Fixed
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    BadKey,
    PromptTooLong,
    QuotaExhausted,
    RateLimited,
    UnknownModel,
)
from suffice.strategies import STRATEGIES
from suffice.testing import FakeModel
from tests.clock import now, virtual
from tests.runtime.helpers import no_leaks, says, served, until
from tests.servers import Break, ChatServer, Drop, Garble, Hang, Say, Status, error

either_way = pytest.mark.parametrize("stream", [False, True])


@either_way
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Say(None), "no_answer"),
        (Say("I would rather talk about something else entirely, if I may."), "no_answer"),
        (Say(None, refusal="No."), "refused"),
        (Say(says(7), finish="content_filter"), "refused"),
        (Say(says(7), finish="length"), "cut_off"),
    ],
)
async def test_a_useless_reply_costs_money_and_never_votes(reply, reason, stream):
    async with ChatServer(reply) as server:
        model = served(server, stream=stream)
        result = await solve("q", 8, model=model, kind="number")
        assert (result.answer, result.votes, result.confidence) == (None, {}, 0)
        assert result.stop_reason == reason
        assert result.usage.tokens >= server.prompt_tokens + server.completion_tokens
        assert result.usage.usd > 0

        server.play([reply, reply, says(9)])
        assert set((await solve("q", 8, model=model, kind="number")).votes) == {"9"}


@either_way
@pytest.mark.parametrize(
    ("fault", "billed"),
    [
        (Status(429, headers={"Retry-After": "0.01"}), False),
        (Status(500), False),
        (Status(503, "<html>"), False),
        (Drop(), True),
        (Garble(), True),
        (Break(), True),
    ],
)
async def test_a_passing_fault_is_retried(fault, billed, stream):
    async with ChatServer([fault, says(7)]) as server:
        result = await solve("q", 1, model=served(server, stream=stream, max_tokens=100))
    assert (result.answer, result.usage.samples, result.usage.calls) == ("7", 1, 2)
    assert result.usage.completion_tokens == 4 + 100 * billed
    assert result.usage.estimated == billed


async def test_votes_are_kept_when_the_backend_dies():
    async with ChatServer([says(7), says(7), says(8), Status(500)]) as server:
        model = served(server, retry_seconds=0.3)
        result = await solve("q", 8, model=model, controller=Fixed())
    assert (result.answer, result.votes) == ("7", {"7": 2, "8": 1})
    assert result.stop_reason == "backend_failed"
    assert "500" in result.error


@either_way
async def test_a_hung_call_does_not_outlast_the_deadline(stream):
    async with ChatServer(Hang()) as server:
        model = served(server, stream=stream)
        result = await solve("q", Budget(seconds=0.2), model=model)
        assert (result.answer, result.stop_reason) == (None, "deadline")
        await until(lambda: server.connections == 0)


async def test_a_hung_call_times_out_and_is_retried():
    async with ChatServer([Hang(), says(7)]) as server:
        assert (await solve("q", 1, model=served(server, timeout=0.5))).answer == "7"


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (error(401, "Incorrect API key", code="invalid_api_key"), BadKey),
        (error(429, "No credit", type="insufficient_quota"), QuotaExhausted),
        (error(404, "The model `x` does not exist."), UnknownModel),
        (error(400, "Too long", code="context_length_exceeded"), PromptTooLong),
    ],
)
async def test_a_lasting_fault_is_raised_without_a_retry(fault, expected):
    async with ChatServer(fault) as server:
        with pytest.raises(expected) as caught:
            await solve("q", 1, model=served(server))
    assert len(server.requests) == 1
    assert caught.value.result.usage.usd == 0


async def test_a_fatal_error_carries_the_votes_already_won():
    script = [says(7), error(429, "No credit", type="insufficient_quota")]
    async with ChatServer(script) as server:
        with pytest.raises(QuotaExhausted) as caught:
            await solve("q", 4, model=served(server, concurrency=1))
    assert caught.value.result.votes == {"7": 1}


async def test_a_backend_that_never_replies_is_an_error():
    async with ChatServer() as server:
        model = served(server, retry_seconds=0.3)
    with pytest.raises(BackendUnavailable, match=str(server.port)):
        await solve("q", model=model)


async def test_the_same_long_text_is_not_confidence():
    async with ChatServer("Let us think this over with care. " * 10 + says(7)) as server:
        result = await solve("q", 40, model=served(server))
    assert (result.answer, result.stop_reason) == ("7", "identical_replies")
    assert result.confidence <= 0.5
    assert len(server.requests) <= 5


@either_way
async def test_cancelling_closes_every_connection(stream):
    async with ChatServer(Hang()) as server:
        model = served(server, stream=stream, concurrency=2)
        async with Solver(model) as solver:
            task = asyncio.create_task(solver.solve("q", Budget(tokens=10**6)))
            await until(lambda: server.active == 2)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            await until(lambda: server.connections == 0)
        assert model.account.limiter.in_flight == 0


@pytest.mark.parametrize("n", [1, 4])
@pytest.mark.parametrize("strategy", STRATEGIES)
@virtual
async def test_cancelling_at_any_await_leaks_nothing(strategy, n, monkeypatch):
    ledgers = []

    def watched(*args, **kwargs):
        ledgers.append(Ledger(*args, **kwargs))
        return ledgers[-1]

    monkeypatch.setattr("suffice._runtime.meter.Ledger", watched)
    for turns in itertools.count():
        script = [says(7), says(8), Choice("", "length"), says(7)]
        model = FakeModel(script, concurrency=2, max_tokens=50, n=n)
        async with no_leaks(model):
            work = solve("q", Budget(samples=2, tokens=10**6), model=model, strategies=strategy)
            task = asyncio.create_task(work)
            for _ in range(turns):
                await asyncio.sleep(0)
            if task.done():
                break
            # Again and again, so that the clean-up is interrupted too.
            while task.cancel():  # noqa: ASYNC110
                await asyncio.sleep(0)
            assert task.cancelled()
        assert all(ledger.reservations == 0 for ledger in ledgers)
    assert turns > 3


@pytest.mark.parametrize(
    "failure", [BackendUnavailable("500"), RateLimited("429", retry_after=1), RateLimited("429")]
)
@virtual
async def test_retries_are_jittered_and_end_within_45_seconds(failure):
    times = []

    def script(_):
        times.append(now())
        return failure

    model = FakeModel(script, concurrency=8)
    outcomes = await asyncio.gather(
        *(solve("q", model=model) for _ in range(50)), return_exceptions=True
    )
    assert all(type(outcome) is type(failure) for outcome in outcomes)
    assert 1 < now() <= 46
    assert len(set(times)) > 5


@virtual
async def test_a_backend_that_worked_is_given_longer_but_not_for_ever():
    lines = itertools.chain([says(7)], itertools.repeat(BackendUnavailable("500")))
    result = await solve("q", 16, model=FakeModel(lambda _: next(lines)))
    assert (result.answer, result.stop_reason) == ("7", "backend_failed")
    assert 30 < now() <= 46


@virtual
async def test_a_dead_arm_leaves_the_question_to_the_next():
    dead = FakeModel([BackendUnavailable("500")], name="dead")
    result = await solve("q", model=[dead, FakeModel(says(7))])
    assert (result.answer, result.stop_reason) == ("7", "settled")


async def test_one_bad_request_does_not_lose_the_votes():
    model = FakeModel([says(7), says(7), BackendError("400"), says(7)], concurrency=1)
    assert (await solve("q", 4, model=model, controller=Fixed())).votes == {"7": 3}


@virtual
async def test_thousands_of_questions_learn_of_an_outage_together():
    model = FakeModel([BackendUnavailable("500")])
    async with no_leaks(model):
        work = (solve(str(n), model=model) for n in range(2000))
        outcomes = await asyncio.gather(*work, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {BackendUnavailable}
    assert now() < 45


@virtual
async def test_an_hours_retry_after_is_an_error_not_a_wait():
    with pytest.raises(RateLimited):
        await solve("q", model=FakeModel([RateLimited("429", retry_after=3600)]))
    assert now() < 1


@virtual
async def test_failures_that_may_be_billed_are_retried_only_a_few_times():
    model = FakeModel([BackendUnavailable("dropped", maybe_billed=True)])
    with pytest.raises(BackendUnavailable):
        await solve("q", 1, model=model)
    assert len(model.requests) == 4
