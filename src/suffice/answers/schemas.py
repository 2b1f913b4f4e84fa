"""Checking JSON against a pydantic model, or a schema that may come from a stranger."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from suffice.answers.schema_work import Work
from suffice.errors import InputError, needs_extra

Check = Callable[[str, Any], str]
"""From JSON text and its value to the JSON that votes. Raises ValueError if it doesn't fit."""

_LONGEST = 100_000


@lru_cache(maxsize=128)
def for_model(model: Any) -> tuple[str, Check]:
    def check(text: str, _: Any) -> str:
        parsed = model.model_validate_json(text)
        dumped = parsed.model_dump(mode="json")
        return json.dumps(_sorted_sets(dumped, parsed.model_dump()))

    return json.dumps(model.model_json_schema(), separators=(",", ":")), check


def _sorted_sets(dumped: Any, native: Any) -> Any:
    if isinstance(native, set | frozenset) and isinstance(dumped, list):
        return sorted(dumped, key=repr)
    if isinstance(native, dict) and isinstance(dumped, dict):
        return dict(zip(dumped, map(_sorted_sets, dumped.values(), native.values()), strict=True))
    if isinstance(native, list | tuple) and isinstance(dumped, list):
        return list(map(_sorted_sets, dumped, native))
    return dumped


def for_schema(schema: Mapping[str, Any]) -> tuple[str, Check]:
    try:
        text = json.dumps(schema, separators=(",", ":"), default=dict, allow_nan=False)
        if len(text) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST:,} characters")
        return text, _compiled(text)
    except (ValueError, TypeError, RecursionError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"This JSON schema can't be used: {reason}.") from error


@lru_cache(maxsize=128)
def _compiled(text: str) -> Check:
    with needs_extra("schema"):
        import jsonschema_rs

    schema = json.loads(text)
    work = Work(schema)
    # This engine matches in linear time, and so has no lookaround or backreferences.
    patterns = jsonschema_rs.RegexOptions(size_limit=3_000_000 // max(len(work.patterns), 3))
    validator = jsonschema_rs.validator_for(schema, offline=True, pattern_options=patterns)

    def check(text: str, value: Any) -> str:
        if not work.is_bearable(value) or not validator.is_valid(value):
            raise ValueError("doesn't fit the schema")
        return text

    return check
