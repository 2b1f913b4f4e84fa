"""Votes on JSON: a model's or schema's fields."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from suffice.answers import schemas
from suffice.answers.reader import Reader
from suffice.answers.text.stated import visible
from suffice.errors import InputError

LONGEST = 100_000
"""JSON is looked for in this many characters at the end of a reply."""
_MOST_TRIES = 100
_OPENING = re.compile(r'\{(?=\s{0,200}["}])|\[(?=\s{0,200}[-\d"\[\]{tfn])')
_REFERENCE = re.compile(r"\[\d{1,3}(?:, ?\d{1,3}){0,2}\]")
_FOOTNOTE = re.compile(r":? [A-Zh]")
_INTRODUCES = re.compile(
    r"(?:\b(?:is|are|be|get|gives|leaves|so|actually)|(?<!source)(?<!sources)(?<!see)(?<!ref)"
    r"(?<!reference)(?<!references):|=|\n(?<!:\n)|```json)[\s*`]*$",
    re.I,
)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]|\)(?=[ .,$])')


@dataclass(frozen=True)
class Structured:
    """A pydantic model or JSON schema, and the top-level fields that count (None for all)."""

    schema: type | Mapping[str, Any]
    fields: Sequence[str] | None = None


def _number(text: str) -> int | float:
    """One spelling for 100, 100.0 and 1e2."""
    value = float(text)
    if not math.isfinite(value):
        raise ValueError("not a JSON number")
    return int(Decimal(repr(value))) if value.is_integer() else value


_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=_number)
compact = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


def _counted(value: Any, fields: Sequence[str] | None) -> Any:
    if fields and isinstance(value, dict):
        return {name: value[name] for name in fields if name in value}
    return value


@lru_cache(maxsize=128)
def json_key(answer: str, fields: Sequence[str] | None = None) -> str:
    return next((compact(_counted(value, fields)) for value in decoded(answer)), answer)


def decoded(text: str) -> list[Any]:
    """The value in a list of one, or an empty list if the text isn't JSON."""
    try:
        return [_DECODER.decode(text)] if len(text) <= LONGEST else []
    except (ValueError, RecursionError):
        return []


def _documents(reply: str) -> list[Any]:
    """The outermost JSON values in a reply."""
    # The whole reply comes first, as a string inside the JSON may hold a reasoning tag.
    if whole := decoded(reply) or decoded(text := visible(reply)):
        return whole
    fenced = text.rpartition("```")[0].rpartition("```")[2]
    if not _OPENING.search(text[text.rfind("```") :]) and (
        whole := decoded(fenced.removeprefix("json"))
    ):
        return whole
    if len(text) > LONGEST:
        text = text[text.rfind("\n{") :]  # Never start in the middle of a document.
    spans: list[tuple[int, int]] = []
    at = strays = 0
    while len(text) <= LONGEST and (opening := _OPENING.search(text, at)):
        at = _end_of_brackets(text, opening.start())
        if at:
            spans.append((opening.start(), at))
        elif (strays + 1) * len(text) > LONGEST // 2 or re.match(
            r"\[?\s*\{", text[opening.start() :]
        ):
            return []  # The last document broke off, so any before it were drafts.
        else:
            at, strays = opening.end(), strays + 1
    del spans[:-_MOST_TRIES]
    spans = [span for span in spans if not _is_citation(text, *span)] or spans[:1]
    return [value for start, end in spans for value in decoded(text[start:end])]


def _is_citation(text: str, start: int, end: int) -> bool:
    """Whether brackets hold a reference such as [3], which nothing introduces as an answer."""
    if not _REFERENCE.fullmatch(text, start, end):
        return False
    return not _INTRODUCES.search(text[max(start - 30, 0) : start]) or bool(
        _FOOTNOTE.match(text, end)
    )


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]})")
        if not depth:
            return token.end()
        if depth > 200:
            break
    return 0


def json_reader(kind: Structured) -> Reader:
    if isinstance(kind.schema, Mapping):
        schema, check = schemas.for_schema(kind.schema)
    elif hasattr(kind.schema, "model_validate_json") and isinstance(kind.schema, type):
        schema, check = schemas.for_model(kind.schema)
    else:
        raise InputError(f"{kind.schema!r} is neither a pydantic model class nor a JSON schema.")
    fields = None if kind.fields is None else _field_names(kind)
    names = _optional_names(kind)

    def extract(reply: str) -> str | None:
        documents = _documents(reply)
        # Brackets in the prose after an object are not a later answer.
        objects = [value for value in documents if isinstance(value, dict)]
        for value in documents[-1:] + objects[-1:]:
            if names and isinstance(value, dict) and value and not names & value.keys():
                # It would pass as a record with every field left out. It may wrap the real one.
                value, *others = value.values()
                if others or not isinstance(value, dict) or not names & value.keys():
                    continue
            try:
                value = _counted(_DECODER.decode(check(compact(value), value)), fields)
                answer = compact(value)
                answer.encode()  # A lone surrogate could be neither stored nor sent.
            except (ValueError, TypeError, RecursionError):
                continue
            return None if fields and not value else answer
        return None

    instruction = f"End with JSON that fits this schema: {schema}"
    return Reader(instruction, extract, partial(json_key, fields=fields), is_free_text=_has_prose)


def _has_prose(answer: str) -> bool:
    return any(string.count(" ") > 12 for string in answer.replace('\\"', "'").split('"'))


def _optional_names(kind: Structured) -> set[str]:
    """The names of a record's fields, if none of them is required."""
    schema: Any = kind.schema
    if not isinstance(schema, Mapping):
        own, schema = set(schema.model_fields), json.loads(schemas.for_model(schema)[0])
    else:
        own = set()
    if "$ref" in schema and str(schema["$ref"]).startswith("#/$defs/"):  # A recursive record.
        schema = schema["$defs"].get(schema["$ref"].removeprefix("#/$defs/"))
    if not isinstance(schema, Mapping) or schema.get("required") or not schema.get("properties"):
        return set()
    return set() if schema.get("additionalProperties") else own | set(schema["properties"])


def _field_names(kind: Structured) -> Sequence[str]:
    names = kind.fields
    if not isinstance(names, list | tuple) or not names or not all(type(n) is str for n in names):
        raise InputError(f"fields must be a list of field names, not {names!r}.")
    if isinstance(kind.schema, Mapping):
        known = kind.schema.get("properties")
    else:
        known = getattr(kind.schema, "model_fields", None)
    if known and (unknown := [name for name in names if name not in known]):
        raise InputError(f"There is no field {unknown[0]!r}. Choose from: {', '.join(known)}.")
    return tuple(names)
