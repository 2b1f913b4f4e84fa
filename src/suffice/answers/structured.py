"""Votes on JSON: a model's or schema's fields."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any, Generic

from typing_extensions import TypeVar

from suffice.answers import schemas
from suffice.answers.fields import Field, compact
from suffice.answers.reader import Reader
from suffice.answers.records import Record
from suffice.answers.text.stated import visible
from suffice.errors import InputError

T = TypeVar("T", default=Any)

LONGEST = 100_000
"""JSON is searched for in this many characters at the end of a reply."""
_LONGEST_DOCUMENT = 1_000_000
"""JSON that needs no search may be longer. This is about 250,000 tokens."""
_MOST_TRIES = 100
_MISFIT = ValueError, TypeError, RecursionError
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
class Structured(Generic[T]):
    """A record, with a say in how its fields are voted on.

    Attributes:
        schema: A pydantic model or a JSON schema.
        fields: The top-level fields that count. By default, all but free text.
        together: Groups of fields that must come from one sample, such as [("net", "tax")]. Those
            of a nested record or of a list's rows are named as in "lines.price".
    """

    schema: type[T] | Mapping[str, Any]
    fields: Sequence[str] | None = None
    together: Sequence[Sequence[str]] = ()


def _number(text: str) -> int | float:
    """One spelling for 100, 100.0 and 1e2."""
    value = float(text)
    if not math.isfinite(value):
        raise ValueError("not a JSON number")
    return int(Decimal(repr(value))) if value.is_integer() else value


_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=_number)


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
        return [_DECODER.decode(text)] if len(text) <= _LONGEST_DOCUMENT else []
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
        # One long document needs no search, even with a few words on either side.
        start, end = len(re.split(r"[{\[]", text, maxsplit=1)[0]), max(map(text.rfind, "]}")) + 1
        is_one = end - start > LONGEST and not _OPENING.search(text, end)
        if is_one and (whole := decoded(text[start:end])):
            return whole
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


def checker_for(schema: object) -> schemas.Checker:
    if isinstance(schema, Mapping):
        return schemas.for_schema(schema)
    if schemas.is_model(schema):
        return schemas.for_model(schema)
    raise InputError(f"{schema!r} is neither a pydantic model class nor a JSON schema.")


def json_reader(kind: Structured) -> Reader:
    reading = _Reading(kind)
    return Reader(
        f"End with JSON that fits this schema: {reading.checker.text}",
        reading.extract,
        reading.key,
        is_free_text=_has_prose,
        typed=reading.typed,
        schema=reading.checker.given_schema,
        record=Record(reading.top, reading.write, _groups(kind.together, reading.top)),
    )


class _Reading:
    def __init__(self, kind: Structured) -> None:
        self.checker = checker = checker_for(kind.schema)
        self._fields = None if kind.fields is None else _field_names(kind.fields, checker)
        self._is_model = isinstance(kind.schema, type)
        self._optional = _optional_names(checker)
        self.top = Field.of(checker.voting_schema, self._fields)

    def extract(self, reply: str) -> str | None:
        if not (found := self._find(reply)):
            return None
        value = _counted(found[1], self._fields)
        return None if self._fields and not value else compact(value)

    def key(self, answer: str) -> str:
        return next((self.top.key(_counted(v, self._fields)) for v in decoded(answer)), answer)

    def typed(self, _answer: str, reply: str) -> object:
        """From the reply, since the answer may hold only some of the fields."""
        found = self._find(reply)
        return found and self.checker.to_value(found[0])

    def write(self, answer: str, reply: str) -> str | None:
        checker, (value,) = self.checker, decoded(answer)
        if not (found := self._find(reply)):
            return None
        _, own = found
        if self._fields and isinstance(own, dict) and isinstance(value, dict):
            value |= {name: part for name, part in own.items() if name not in self._fields}
        with suppress(*_MISFIT):
            # A model that hides a field, or changes one each time that it is read, can't be mixed.
            if decoded(checker.to_voting(checker.to_given(compact(own)))) == [own]:
                written = checker.to_given(compact(value))
                if self.key(self.extract(written) or "") == self.key(answer):
                    return written
        return None

    def _find(self, reply: str) -> tuple[str, Any] | None:
        """The reply's record, as valid JSON in the given form and as a value in the voting form."""
        documents, names = _documents(reply), self._optional
        # Brackets in the prose after an object are not a later answer.
        objects = [value for value in documents if isinstance(value, dict)]
        for value in documents[-1:] + objects[-1:]:
            if names and isinstance(value, dict) and value and not names & value.keys():
                # It would pass as a record with every field left out. It may wrap the real one.
                value, *others = value.values()
                if others or not isinstance(value, dict) or not names & value.keys():
                    continue
            with suppress(*_MISFIT):
                return self._checked(value)
            # Only a model's value is ours to build. A schema's reply may be passed on as it is.
            if self._is_model:
                with suppress(*_MISFIT):
                    return self._checked(Field.of(self.checker.given_schema).respelt(value))
        return None

    def _checked(self, value: Any) -> tuple[str, Any]:
        given = compact(value)
        given.encode()  # A lone surrogate could be neither stored nor sent.
        return given, _DECODER.decode(self.checker.to_voting(given))


def _has_prose(answer: str) -> bool:
    return any(string.count(" ") > 12 for string in answer.replace('\\"', "'").split('"'))


def _optional_names(checker: schemas.Checker) -> set[str]:
    """The names of a record's fields, if none of them is required."""
    schema: Any = checker.given_schema
    if "$ref" in schema and str(schema["$ref"]).startswith("#/$defs/"):  # A recursive record.
        schema = schema["$defs"].get(schema["$ref"].removeprefix("#/$defs/"))
    if not isinstance(schema, Mapping) or schema.get("required") or not schema.get("properties"):
        return set()
    if schema.get("additionalProperties"):
        return set()
    return Field.of(checker.voting_schema).declared | set(schema["properties"])


def _field_names(names: Sequence[str], checker: schemas.Checker) -> Sequence[str]:
    if not names or not _are_names(names):
        raise InputError(f"fields must be a list of field names, not {names!r}.")
    known = checker.voting_schema.get("properties") or Field.of(checker.voting_schema).declared
    if known and (unknown := [name for name in names if name not in known]):
        raise InputError(f"There is no field {unknown[0]!r}. Choose from: {', '.join(known)}.")
    return tuple(names)


def _groups(together: object, top: Field) -> list[list[tuple[str, ...]]]:
    """The paths of the fields that are kept together."""
    if not isinstance(together, list | tuple) or not all(map(_are_names, together)):
        raise InputError(f'together takes groups such as [("net", "tax")], not {together!r}.')
    groups = [[_path(name, top) for name in group] for group in together]
    if any(len({path[:-1] for path in group}) > 1 for group in groups):
        raise InputError("Fields that are kept together must be in one record. Name their parents.")
    if len({path for group in groups for path in group}) < sum(map(len, groups)):
        raise InputError("A field can be in only one group of together.")
    return groups


def _path(name: str, field: Field) -> tuple[str, ...]:
    for step in [name] if name in field.declared else name.split("."):
        field = field.item if field.item.declared else field
        if field.declared and step not in field.declared:
            known = ", ".join(sorted(field.declared))
            raise InputError(f"There is no field {step!r}. Choose from: {known}.")
        field = field.child(step)
    return field.path


def _are_names(names: object) -> bool:
    return isinstance(names, list | tuple) and {*map(type, names)} == {str}
