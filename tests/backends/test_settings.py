"""A Model's settings, as they reach its server and its account."""

from suffice import Solver
from tests.runtime.helpers import served
from tests.servers import ChatServer


async def test_integer_logit_bias_keys_work_with_a_store(tmp_path):
    async with ChatServer() as server:
        model = served(server, params={"logit_bias": {50256: -100}})
        for bias in ({50256: -100}, {"50256": -100}, {1: 5}):
            async with Solver(model.replace(params={"logit_bias": bias})) as solver:
                results = solver.solve_many(["q"], 1, store=tmp_path / "store.db")
                assert [result.answer async for result in results] == ["7"]
    assert [body["logit_bias"] for body in server.requests] == [{"50256": -100}, {"1": 5}]
