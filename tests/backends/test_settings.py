"""A Model's settings, as they reach its server and its account."""

import asyncio
import gc
import math
from collections import Counter

from suffice import Model, Solver, solve
from suffice.backends import BaseBackend, Choice, Reply, Tokens, Traits
from tests.clock import now, virtual
from tests.runtime.helpers import says, served
from tests.servers import ChatServer, Status


class OneAccount(BaseBackend):
    def __init__(self):
        self.traits = Traits("m", account=object())
        self.started, self.active, self.most = [], Counter(), Counter()

    async def complete(self, request):
        self.started.append(now())
        self.active[request.params.get("user")] += 1
        self.most |= self.active
        await asyncio.sleep(1)
        self.active[request.params.get("user")] -= 1
        return Reply([Choice(says(7))], Tokens(1, 1))


@virtual
async def test_models_share_the_lowest_rate_and_keep_their_own_concurrency():
    backend = OneAccount()
    models = [
        Model(backend, params={"user": "a"}, concurrency=2, rpm=30),
        Model(backend, params={"user": "b"}, concurrency=5),
        Model(backend, params={"user": "c"}, concurrency=3, rpm=500),
    ]
    await asyncio.gather(*(solve("q", 1, model=model) for model in models * 20))
    assert Counter(at // 60 for at in backend.started) == {0: 30, 1: 30}
    assert backend.most == {"a": 2, "b": 5, "c": 3}


def test_a_limit_goes_with_the_model_that_stated_it():
    backend = OneAccount()
    model = Model(backend, rpm=10, tpm=1000)
    model = Model(backend, rpm=600)
    gc.collect()
    limiter = model.account.limiter
    assert (limiter.rpm, limiter.tpm, limiter.concurrency) == (600, math.inf, 64)


async def test_integer_logit_bias_keys_work_with_a_store(tmp_path):
    async with ChatServer() as server:
        model = served(server, params={"logit_bias": {50256: -100}})
        for bias in ({50256: -100}, {"50256": -100}, {1: 5}):
            async with Solver(model.replace(params={"logit_bias": bias})) as solver:
                results = solver.solve_many(["q"], 1, store=tmp_path / "store.db")
                assert [result.answer async for result in results] == ["7"]
    assert [body["logit_bias"] for body in server.requests] == [{"50256": -100}, {"1": 5}]


async def test_a_firewall_on_the_first_row_does_not_end_the_batch():
    def script(body):
        return Status(403, {"message": "Forbidden"}) if "DROP" in str(body) else says(7)

    async with ChatServer(script) as server, Solver(served(server, concurrency=1)) as solver:
        answers = [result.answer async for result in solver.solve_many(["DROP", "a", "b"], 1)]
    assert answers == [None, "7", "7"]
