"""Votes on JSON and on tool calls."""

import itertools
import json
import sys

import pytest
from pydantic import BaseModel

from tests.server.conftest import QUESTION
from tests.servers import Say

TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
JSON_OBJECT = {"type": "json_object"}
PROSE = "It is a long story, and it goes on for quite a while. " * 4


class Sum(BaseModel):
    reasoning: str
    total: int


def fitting(schema):
    return {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}


def calling(arguments, name="add", text=None, call_id="call_1"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return Say(text, "tool_calls", tool_calls=[call])


async def test_only_the_named_fields_count(proxy):
    turns = itertools.count()

    def script(_):
        turn = next(turns)
        return json.dumps({"reasoning": f"{PROSE}{turn}", "total": 7 if turn else 8})

    rig = await proxy(script)
    reply = await rig.client.chat.completions.parse(
        model="m",
        messages=QUESTION,
        response_format=Sum,
        extra_body={"suffice": {"fields": ["total"]}},
    )
    assert reply.choices[0].message.parsed.total == 7
    assert reply.suffice["votes"] == {'{"total":7}': rig.calls - 1, '{"total":8}': 1}
    assert rig.upstream.requests[0]["response_format"]["json_schema"]["name"] == "Sum"


@pytest.mark.parametrize(
    "form",
    [
        JSON_OBJECT,
        fitting({"type": "object"}),
        fitting({"properties": {"c": {"pattern": "(?=a)"}}}),
        fitting({"$ref": "#"}),
    ],
)
async def test_spelling_does_not_split_a_vote_even_if_the_schema_cannot_be_checked(proxy, form):
    rig = await proxy(['{"a": 1, "b": 100}', '{"b":1e2,"a":1.0}'], strategies="cot")
    reply = await rig.ask(response_format=form)
    assert reply.suffice["votes"] == {'{"a":1,"b":100}': rig.calls}
    assert rig.calls > 1
    assert all(request["messages"] == QUESTION for request in rig.upstream.requests)


async def test_json_is_voted_on_without_the_schema_extra(proxy, monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema_rs", None)
    rig = await proxy(['{"total": 7, "x": 1}', '{"total": 7.0, "x": 2}'])
    form = fitting({"title": "never compiled before"})
    reply = await rig.ask(response_format=form, suffice={"fields": ["total"]})
    assert reply.suffice["votes"] == {'{"total":7}': rig.calls}


async def test_a_misfit_has_no_vote_and_bare_json_is_preferred(proxy):
    rig = await proxy(['{"total": "seven"}', '```json\n{"total": 7}\n```', '{"total": 7}'])
    reply = await rig.ask(response_format=fitting({"properties": {"total": {"type": "integer"}}}))
    assert reply.choices[0].message.content == '{"total": 7}'
    assert reply.suffice["votes"] == {'{"total":7}': rig.calls - 1}


async def test_replies_that_never_fit_end_the_vote(proxy):
    rig = await proxy("Not JSON.")
    assert (await rig.ask(response_format=JSON_OBJECT)).choices[0].message.content == "Not JSON."
    assert rig.calls == 3


@pytest.mark.parametrize(
    ("step", "params"),
    [
        (json.dumps({"poem": PROSE, "lines": 4}), {"response_format": JSON_OBJECT}),
        (Say('{"total": ', "length"), {"response_format": JSON_OBJECT}),
        (PROSE, {"tools": TOOLS}),
    ],
)
async def test_free_text_and_cut_offs_cost_one_call(proxy, step, params):
    rig = await proxy(step)
    reply = await rig.ask("Go on", **params)
    assert (rig.calls, reply.suffice["votes"]) == (1, {})


@pytest.mark.parametrize("streamed", [False, True])
async def test_tool_calls_vote_by_name_and_arguments(proxy, streamed):
    right = '{"a": 3, "b": "</think>"}'
    rig = await proxy(
        [
            calling(right, name="subtract"),
            calling(right, text="<think>Hm.</think>Adding.", call_id="call_2"),
            calling('{"b":"</think>","a":3.0}', call_id="call_3"),
        ]
    )
    if streamed:
        completions = rig.client.chat.completions
        async with completions.stream(model="m", messages=QUESTION, tools=TOOLS) as stream:
            reply = await stream.get_final_completion()
    else:
        reply = await rig.ask(tools=TOOLS)
        assert list(reply.suffice["votes"].values()) == [rig.calls - 1, 1]
    [call] = reply.choices[0].message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("add", json.loads(right))
    assert call.id in ("call_2", "call_3")
    assert reply.choices[0].finish_reason == "tool_calls"


async def test_fields_name_the_arguments_that_count(proxy):
    turns = itertools.count()
    rig = await proxy(lambda _: calling(json.dumps({"a": 3, "why": f"{PROSE}{next(turns)}"})))
    reply = await rig.ask(tools=TOOLS, suffice={"fields": ["a"]})
    assert reply.suffice["votes"] == {'[{"arguments":{"a":3},"name":"add"}]': rig.calls}


@pytest.mark.parametrize(
    ("text", "answer"), [("The answer is 7.", "7"), ("Which numbers did you mean?", "(text)")]
)
async def test_text_can_outvote_a_tool_call(proxy, text, answer):
    rig = await proxy([calling("{}"), text])
    reply = await rig.ask(tools=TOOLS)
    assert (reply.choices[0].message.content, reply.suffice["answer"]) == (text, answer)
    assert reply.choices[0].message.tool_calls is None


async def test_broken_arguments_have_no_vote(proxy):
    rig = await proxy([calling('{"a": '), calling('{"a": 3}')])
    reply = await rig.ask(tools=TOOLS)
    assert reply.choices[0].message.tool_calls[0].function.arguments == '{"a": 3}'
    assert list(reply.suffice["votes"].values()) == [rig.calls - 1]


async def test_tools_and_a_schema_together(proxy):
    rig = await proxy([calling("{}"), '{"total": 7.0}', '{"total":7}'])
    reply = await rig.ask(tools=TOOLS, response_format=JSON_OBJECT)
    assert reply.suffice["answer"] == '{"total":7}'
