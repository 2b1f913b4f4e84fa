import pytest

from suffice import Budget, solve
from suffice.control import Fixed
from tests.runtime.helpers import says, scattered, served
from tests.servers import ChatServer, Status, error


async def vote(server, **settings):
    budget = Budget(samples=6, tokens=500_000)
    model = served(server, n=4, max_tokens=100, **settings)
    result = await solve("long prompt " * 100, budget, model=model, controller=Fixed())
    assert sum(result.votes.values()) == 6
    assert result.usage.tokens == server.prompt_tokens + server.completion_tokens
    return [request.get("n", 1) for request in server.requests]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_round_is_one_request_and_pays_for_one_prompt(stream):
    async with ChatServer(scattered()) as server:
        assert sorted(await vote(server, stream=stream)) == [2, 4]


async def test_no_vote_is_lost_where_n_is_ignored():
    async with ChatServer(scattered(), honours_n=False) as server:
        assert (await vote(server))[2:] == [1] * 4


async def test_no_vote_is_lost_where_n_is_refused():
    refusal = error(400, "Unsupported parameter: 'n'", param="n", code="unsupported_parameter")
    async with ChatServer(lambda body: refusal if "n" in body else says(7)) as server:
        assert (await vote(server)).count(1) == 6


async def test_a_failed_request_is_retried_for_all_its_samples():
    async with ChatServer([Status(500), says(7)]) as server:
        assert sum(await vote(server)) > 6
