"""Schemas that a provider enforces."""

import json
from typing import Literal

import jsonschema_rs
import pytest
from pydantic import BaseModel, Field

from suffice import Budget, Model, Solver, solve
from suffice.testing import FakeModel
from tests.servers import ChatServer, error

Topic = Literal["billing", "bug"]


class Line(BaseModel):
    price: float = Field(gt=0)


class Bill(BaseModel):
    answer: Topic
    lines: list[Line]
    payer: str | None = None


BILL = {"answer": "bug", "lines": [{"price": 2}], "payer": None}


def enforcing(answer):
    """Like a provider, it fills in the schema's fields in order."""

    def reply(request):
        if not (form := request.params.get("response_format")):
            return "Some principles."
        schema = form["json_schema"]["schema"]
        written = dict(zip(schema["properties"], ["Answer: not yet.", answer], strict=True))
        jsonschema_rs.validate(schema, written)
        return json.dumps(written)

    return FakeModel(reply, enforce_schemas=True)


@pytest.mark.parametrize(
    ("kind", "answer", "value"),
    [
        (Topic, "bug", "bug"),
        (Literal[1, 2], "2", 2),
        (set[Topic], ["bug"], {"bug"}),
        (set[Topic], [], set()),
        (Bill, BILL, Bill(**BILL)),
    ],
)
async def test_the_model_reasons_and_then_answers(kind, answer, value):
    result = await solve("Which?", model=enforcing(answer), kind=kind)
    assert result.value == value
    assert result.text.startswith("Answer: not yet.")


async def test_only_the_call_that_asks_for_the_answer_is_held_to_it():
    model = enforcing("bug")
    assert (await solve("Which?", 1, model=model, kind=Topic, strategies="step_back")).value
    assert ["response_format" in request.params for request in model.requests] == [False, True]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (Topic, {"enforce_schemas": None}),
        (Topic, {"params": {"response_format": {"type": "text"}}}),
        (int, {}),
        ({"type": "object"}, {}),
        ({"type": "object", "properties": {"optional": {"type": "number"}}}, {}),
    ],
)
async def test_requests_that_are_left_alone(kind, settings):
    model = FakeModel("Answer: bug", **{"enforce_schemas": True, **settings})
    await solve("Which?", 1, model=model, kind=kind)
    assert model.requests[0].params == model.params


async def test_a_server_that_refuses_the_format_is_asked_without_it(tmp_path):
    def script(body):
        return error(400, "Unknown field.") if "response_format" in body else "Answer: bug"

    async with ChatServer(script) as server:
        solver = Solver(Model("openai:m", base_url=server.url, enforce_schemas=True), kind=Topic)
        for _ in range(2):
            (result,) = [r async for r in solver.solve_many(["Which?"], store=tmp_path / "s.db")]
            assert (result.value, result.stop_reason) == ("bug", "settled")
        sent = len(server.requests)
        assert sent == 2 * result.usage.samples
        await solver.solve("And this?")
        assert not any("response_format" in body for body in server.requests[sent:])


async def test_a_budget_allows_for_the_schema():
    labels = Literal[tuple(f"label number {n}" for n in range(100))]
    caps = []
    for enforced in (False, True):
        model = FakeModel("Answer: label number 1", enforce_schemas=enforced)
        await solve("Which?", Budget(tokens=5000, samples=1), model=model, kind=labels)
        caps.append(model.requests[0].max_tokens)
    assert caps[1] < caps[0] - 300


@pytest.mark.parametrize(
    ("url", "enforces"), [("https://api.openai.com/v1", True), ("http://127.0.0.1:1/v1", False)]
)
def test_by_default_only_known_providers_are_asked(url, enforces):
    assert Model("openai:m", base_url=url, api_key="key").enforces_schemas is enforces
