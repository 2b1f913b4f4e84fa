import asyncio
import itertools
import uuid
from contextlib import asynccontextmanager

from suffice import Model


def says(answer):
    return f"The answer is {answer}."


def scattered():
    """A script whose every reply has a new answer."""
    numbers = itertools.count()
    return lambda _: says(next(numbers))


def served(server, **settings):
    """A model on a loopback server, with a name of its own so that no test shares a limiter."""
    settings.setdefault("price", (1, 2))
    return Model(f"openai:{uuid.uuid4().hex}", base_url=server.url, **settings)


@asynccontextmanager
async def no_leaks(*models):
    before = asyncio.all_tasks()
    yield
    assert asyncio.all_tasks() == before
    for model in models:
        assert model.account.limiter.in_flight == 0
        assert not model.account.limiter._waiters


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
