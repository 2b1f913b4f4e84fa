"""Checking JSON against a pydantic model, or a schema that may come from a stranger."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from suffice.answers.schema_work import Work
from suffice.errors import InputError, needs_extra

_LONGEST = 100_000


class Checker(NamedTuple):
    """A record has two forms: as a reply gives it, and as it votes, with defaults and no aliases.

    Each function takes JSON, and raises ValueError if it doesn't fit.
    """

    text: str
    """The schema as the prompt shows it. A store knows the kind by it."""
    given_schema: Mapping[str, Any]
    voting_schema: Mapping[str, Any]
    to_voting: Callable[[str], str]
    to_given: Callable[[str], str]
    to_value: Callable[[str], object]
    """From the given form."""


@lru_cache(maxsize=128)
def for_model(model: Any) -> Checker:
    def to_voting(text: str) -> str:
        parsed = model.model_validate_json(text)
        form = {"by_alias": False, "round_trip": True}
        dumped = parsed.model_dump(mode="json", **form)
        return json.dumps(_sorted_sets(dumped, parsed.model_dump(**form)))

    def to_given(text: str) -> str:
        parsed = model.model_validate_json(text, by_alias=False, by_name=True)
        return str(parsed.model_dump_json(by_alias=True, round_trip=True))

    given, voting = model.model_json_schema(), model.model_json_schema(by_alias=False)
    text = json.dumps(given, separators=(",", ":"))
    return Checker(text, given, voting, to_voting, to_given, model.model_validate_json)


def _sorted_sets(dumped: Any, native: Any) -> Any:
    if isinstance(native, set | frozenset) and isinstance(dumped, list):
        return sorted(dumped, key=repr)
    if isinstance(native, dict) and isinstance(dumped, dict):
        return dict(zip(dumped, map(_sorted_sets, dumped.values(), native.values()), strict=True))
    if isinstance(native, list | tuple) and isinstance(dumped, list):
        return list(map(_sorted_sets, dumped, native))
    return dumped


def for_schema(schema: Mapping[str, Any]) -> Checker:
    try:
        text = json.dumps(schema, separators=(",", ":"), default=dict, allow_nan=False)
        if len(text) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST:,} characters")
        return _compiled(text)
    except (ValueError, TypeError, RecursionError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"This JSON schema can't be used: {reason}.") from error


@lru_cache(maxsize=128)
def _compiled(text: str) -> Checker:
    with needs_extra("schema"):
        import jsonschema_rs

    schema = json.loads(text)
    work = Work(schema)
    # This engine matches in linear time, and so has no lookaround or backreferences.
    patterns = jsonschema_rs.RegexOptions(size_limit=3_000_000 // max(len(work.patterns), 3))
    validator = jsonschema_rs.validator_for(schema, offline=True, pattern_options=patterns)

    def check(text: str) -> str:
        value = json.loads(text)
        if not work.is_bearable(value) or not validator.is_valid(value):
            raise ValueError("doesn't fit the schema")
        return text

    return Checker(text, schema, schema, check, check, json.loads)
