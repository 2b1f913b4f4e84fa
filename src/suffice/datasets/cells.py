"""Values as the text that an output file holds."""

import base64
import json
import math
import re
from collections.abc import Mapping
from typing import Any

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
# JSON allows these bare, but readers that split lines or terminals would act on them.
_UNSAFE_IN_A_LINE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _jsonable(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): _jsonable(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(member) for member in value]
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def as_json(value: Any) -> str:
    text = json.dumps(_jsonable(value), ensure_ascii=False)
    return _UNSAFE_IN_A_LINE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def as_text(value: Any) -> str:
    value = _jsonable(value)
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return "" if value is None else as_json(value)


def as_spreadsheet_cell(value: Any) -> str:
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
