"""A cell's value as text or as a list."""

import ast
import json
import math
from contextlib import suppress
from decimal import Decimal
from typing import Any


class BadRow(Exception):
    """This row can't be asked. The others can."""


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def text_value(value: Any, what: str) -> str:
    if is_blank(value):
        return ""
    if isinstance(value, float):  # GSM-Hard's 72.0 is 72, and 1e-05 is 0.00001.
        digits = repr(value) if value.is_integer() else f"{value:.15g}"  # Without binary noise.
        return f"{Decimal(digits).normalize():f}"
    if isinstance(value, list | dict | bytes):
        raise BadRow(f"{what} is a {type(value).__name__}, not text")
    text = str(value).replace("\r\n", "\n").strip()
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise BadRow(f"{what} holds half a character, {text[error.start]!a}") from error
    return text


def nested_value(value: Any, name: str) -> Any:
    """A list or object, which a CSV cell holds as JSON or as pandas writes it."""
    if not isinstance(value, str):
        return value
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(value.strip())
    raise BadRow(f"{name!r} must be a JSON list, not {value[:40]!r}")


def listed(text: str) -> list[Any] | None:
    """The list that a cell's text spells, if it is one."""
    with suppress(BadRow):
        if text.lstrip().startswith("[") and isinstance(items := nested_value(text, ""), list):
            return items
    return None
