"""A schema for a provider to enforce, in which the model reasons before it answers."""

from collections.abc import Mapping
from typing import Any

from suffice.answers.fields import compact
from suffice.answers.structured import decoded

# In alphabetical order, since some providers sort them, and unlike any name of the user's.
_REASONING, _ANSWER = "reasoning_first", "then_the_answer"
_ROOM_TO_REASON = {"type": "string", "description": "All of your working, before you answer."}
_KEPT = ("type", "enum", "description")
_LEFT_TO_VALIDATION = ("allOf", "oneOf", "not", "if", "prefixItems", "patternProperties")


def response_format(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if the strict form that providers accept would forbid a valid answer's meaning."""
    try:
        whole = _object({_REASONING: _ROOM_TO_REASON, _ANSWER: _strict(schema)})
        if definitions := schema.get("$defs"):
            whole["$defs"] = {name: _strict(part) for name, part in definitions.items()}
    except (ValueError, RecursionError):
        return None
    form = {"name": "answer", "strict": True, "schema": whole}
    return {"type": "json_schema", "json_schema": form}


def as_plain_reply(reply: str) -> str:
    """A reply in that format, as it would have been written without it. Any other is unchanged."""
    match decoded(reply) if _ANSWER in reply else ():
        case [dict(parts)] if parts.keys() == {_REASONING, _ANSWER}:
            return f"{parts[_REASONING]}\n\nAnswer:\n```json\n{compact(parts[_ANSWER])}\n```"
    return reply


def _strict(schema: object) -> dict[str, Any]:
    """Its structure, with every field required. Bounds and patterns are checked on arrival."""
    if not isinstance(schema, Mapping) or schema.keys() & _LEFT_TO_VALIDATION:
        raise ValueError("it has no strict form")
    if str(schema.get("$ref")).startswith("#/$defs/"):
        return {"$ref": schema["$ref"]}
    strict = {keyword: schema[keyword] for keyword in _KEPT if keyword in schema}
    if "const" in schema:
        strict["enum"] = [schema["const"]]
    if "anyOf" in schema and "type" not in schema:
        return strict | {"anyOf": [_strict(part) for part in schema["anyOf"]]}
    if not (types := schema.get("type")) or "anyOf" in schema:
        raise ValueError("it takes any value")
    if "array" in types:
        strict["items"] = _strict(schema.get("items"))
    if "object" in types:
        fields = schema.get("properties")
        if not fields or schema.get("additionalProperties"):
            raise ValueError("its keys are not fixed")
        optional = fields.keys() - schema.get("required", ())
        if not all(_can_say_nothing(fields[name]) for name in optional):
            raise ValueError("the model would have to make a value up")
        strict = _object({name: _strict(part) for name, part in fields.items()}) | strict
    return strict


def _can_say_nothing(schema: Any) -> bool:
    if not isinstance(schema, Mapping):
        return False
    is_listed = any(name in schema.get("type", ()) for name in ("null", "array"))
    return is_listed or "default" in schema or any(map(_can_say_nothing, schema.get("anyOf", ())))


def _object(fields: Mapping[str, Any]) -> dict[str, Any]:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}
