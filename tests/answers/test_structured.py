import json

import pytest
from pydantic import BaseModel, Field

from suffice.answers import Structured, extract_answer, reader_for, same_answer
from suffice.errors import InputError

SCHEMA = {
    "type": "object",
    "properties": {"why": {"type": "string"}, "total": {"type": "number"}},
    "required": ["total"],
}


class Bill(BaseModel):
    why: str = ""
    total: float


@pytest.mark.parametrize("schema", [SCHEMA, Bill])
@pytest.mark.parametrize(
    ("reply", "total"),
    [
        ('{"total": 100}', 100),
        ('{"total": 1e2, "why": "a } or </think>"}', 100),
        ('Here:\n```json\n{"why": "x", "total": 100.0}\n```\nSee [1].', 100),
        ('<think>{"total": 1}</think>{"total": 100}', 100),
        ('First {"total": 1}, on [0, 1) with \\frac{1}{2}, then {"total": 2.50}', 2.5),
        ('A 5" nail [1 of 2, so {"total": 3}', 3),
        ('<think>{"total": 1}', None),
        ('{"total": 1} No: {"total": "many"}', None),
        ('{"total": 1} No: {"total": 2', None),
        ('{"part": {"total": 1}, "why": "cut', None),
        ('{"part": {"total": 1}}', None),
        ('{"total": NaN}', None),
        ('{"total": 1e999}', None),
        ('{"total": ' + "9" * 9000 + "}", None),
        ("[" * 5000 + "]" * 5000, None),
        ("no JSON", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_votes_on_the_named_fields(schema, reply, total):
    expected = total and f'{{"total":{total}}}'
    assert extract_answer(reply, Structured(schema, fields=["total"])) == expected


@pytest.mark.parametrize("kind", [SCHEMA, Bill])
def test_all_fields_count_by_default(kind):
    assert extract_answer('{"why": "é", "total": 2.0}', kind) == '{"total":2,"why":"é"}'
    assert same_answer('{"why": "a", "total": 2.0}', '{"total":2,"why":"a"}', kind)
    assert not same_answer('{"total": true}', '{"total": 1}', kind)
    assert '"total"' in reader_for(kind).instruction


def test_a_gold_answer_may_have_fields_that_do_not_count():
    assert same_answer('{"total": 2, "why": "a"}', '{"total":2}', Structured(Bill, ["total"]))


def test_a_model_fills_defaults_reads_aliases_and_sorts_sets():
    class Tags(BaseModel):
        names: set[int] = Field(alias="Names")
        note: str = "none"

    answers = {extract_answer(f'{{"Names": {names}}}', Tags) for names in ([0, 8], [8, 0])}
    assert answers == {'{"names":[0,8],"note":"none"}'}


class Draft(BaseModel):
    vendor: str | None = None
    total: float | None = None


@pytest.mark.parametrize("kind", [Draft, Draft.model_json_schema()])
def test_an_object_with_none_of_the_fields_is_not_an_empty_record(kind):
    record = '{"total":5,"vendor":"Acme"}'
    assert extract_answer(f'{{"invoice": {record}}}', kind) == record
    assert extract_answer(f'{{"a": {record}, "b": {record}}}', kind) is None
    assert extract_answer('{"error": "no invoice"}', kind) is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("[4, 8, 15], as the table shows [3].", "[4,8,15]"),
        ("By [1], they are [4, 8] (see [2, 3]).", "[4,8]"),
        ("[4, 8, 15]\n\nSource: [3]", "[4,8,15]"),
        ("[4, 8, 15]\n\n[3] Smith, Tables, 2020", "[4,8,15]"),
        ("At first [4, 8, 15]. But the answer is [3].", "[3]"),
        ("I found [3].", "[3]"),
    ],
)
def test_a_citation_is_not_a_later_list(reply, expected):
    assert extract_answer(reply, {"type": "array", "items": {"type": "integer"}}) == expected


def test_arrays_and_scalars():
    assert extract_answer("So: [1.0, 2]", {"type": "array"}) == "[1,2]"
    assert extract_answer('So:\n```json\n"red"\n```', {"enum": ["red"]}) == '"red"'


def test_a_recursive_schema():
    tree = {"properties": {"kids": {"items": {"$ref": "#"}}}, "required": ["kids"]}
    assert extract_answer('{"kids": [{"kids": []}]}', tree) == '{"kids":[{"kids":[]}]}'
    assert extract_answer('{"kids": [{}]}', tree) is None


def doubling(levels):
    steps = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {"$defs": steps | {f"d{levels}": {}}, "$ref": "#/$defs/d0"}


@pytest.mark.parametrize(
    "kind",
    [
        {"type": "nonsense"},
        {"properties": 3},
        {"$ref": "other.json"},
        {"$ref": "#/nowhere"},
        {"$ref": "#"},
        {"pattern": r"(a*)\1"},
        {"pattern": "((a{999}){999}){999}"},
        {"description": "x" * 200_000},
        {"const": object()},
        doubling(40),
        Structured(SCHEMA, fields=["totl"]),
        Structured(Bill, fields="total"),
        Structured(Bill, fields=[]),
        Structured(int),
        Structured([]),
    ],
)
def test_an_unusable_schema_is_refused(kind):
    with pytest.raises(InputError):
        reader_for(kind)


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (path := tmp_path / "schema.json").write_text("{}")
    with pytest.raises(InputError, match="into the schema itself"):
        reader_for({"$ref": path.as_uri()})


def test_validation_that_would_take_for_ever_gives_no_vote():
    assert extract_answer(json.dumps("a" * 99 + "!"), {"pattern": "^(a+)+$"}) is None
    twice = {"allOf": [{"items": {"$ref": "#"}}] * 2}
    assert extract_answer("[[[]]]", twice) == "[[[]]]"
    assert extract_answer("[" * 60 + "]" * 60, twice) is None


def calls(*pairs, id="1"):
    made = [{"id": id, "function": {"name": name, "arguments": args}} for name, args in pairs]
    return extract_answer(json.dumps({"content": id, "tool_calls": made}), "tool_call")


def test_tool_calls_vote_on_names_and_arguments():
    vote = calls(("add", '{"a": 1.0, "b": 2}'), ("now", ""))
    assert vote == '[{"arguments":{"a":1,"b":2},"name":"add"},{"arguments":{},"name":"now"}]'
    assert calls(("now", "{}"), ("add", '{"b":2,"a":1}'), id="2") == vote
    assert calls(("add", '{"a": 1, "b": 3}'), ("now", "")) != vote


def test_broken_or_missing_tool_calls_give_no_vote():
    assert calls() is calls(("add", '{"a": ')) is calls((None, "{}")) is None
    for reply in ("Hello", "[]", '{"tool_calls": [1]}', '{"tool_calls": null}'):
        assert extract_answer(reply, "tool_call") is None


@pytest.mark.parametrize("schema", [SCHEMA, Bill])
@pytest.mark.parametrize("form", ["{}", "Here: {} Done.", "Sure.\n```json\n{}\n```"])
def test_a_document_too_long_to_search_is_read(schema, form):
    reply = form.format(json.dumps({"why": "a" * 300_000, "total": 7}))
    assert extract_answer(reply, Structured(schema, ["total"])) == '{"total":7}'
    assert extract_answer(reply + ' No: {"total": ', schema) is None


def test_a_large_ordinary_document_still_votes():
    fields = {"id": {"pattern": "^[0-9a-f]{8}-[0-9a-f]{4}$"}, "size": {"enum": ["small", "large"]}}
    rows = [{"id": "0123abcd-00ff", "size": "small"}] * 2000
    assert json.loads(extract_answer(json.dumps(rows), {"items": {"properties": fields}})) == rows
