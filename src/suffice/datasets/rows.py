"""A record's question, options and gold answer."""

import ast
import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from string import ascii_uppercase
from typing import Any

from suffice.datasets.layout import Layout, plain
from suffice.datasets.records import MAX_ROW_CHARACTERS, Record, too_long
from suffice.errors import InputError

_KINDS = ("number", "math", "choice", "yesno", "text")
_ROLES = ("system", "developer", "user", "assistant")
_GSM8K_ENDING = re.compile(r"####\s*(-?[\d,.]+)\Z")


@dataclass(frozen=True, slots=True)
class Row:
    id: Any
    """The file's own id as it is, else the row's number from 1."""
    question: str | list[dict[str, str]]
    """With its lettered options. Empty if there is an error."""
    gold: str | None
    kind: str | None
    """The kind of answer, where the layout says so."""
    columns: Mapping[str, Any]
    error: str | None = None


class _BadRow(Exception):
    """This row can't be asked. The others can."""


def make_row(number: int, record: Record, layout: Layout) -> Row:
    columns = record.columns
    row_id = columns[layout.id] if layout.id and not is_blank(columns[layout.id]) else number
    try:
        if record.fault or layout.question is None:
            raise _BadRow(record.fault)
        question = _question(columns[layout.question], layout.question)
        if len(str(question)) > MAX_ROW_CHARACTERS:
            raise too_long("the question")
        published = columns[layout.gold] if layout.gold else None
        if layout.unshuffled_options:
            options, gold = _shuffle(question, [columns[n] for n in layout.unshuffled_options])
        elif options := _options(columns, layout):
            gold = _gold_letter(published, options, layout)
        else:
            gold = _gold(published, layout, record.decimal_comma)
        question = _with_options(question, options)
    except _BadRow as fault:
        return Row(row_id, "", None, None, columns, f"{record.place}: {fault}")
    kind = layout.kind
    if options:
        kind = "choice"
    elif columns.get("kind") in _KINDS:
        kind = columns["kind"]
    elif isinstance(published, str) and _GSM8K_ENDING.search(published.rstrip()):
        kind = "number"
    return Row(row_id, question, gold, kind, columns)


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _text(value: Any, what: str) -> str:
    if is_blank(value):
        return ""
    if isinstance(value, float):  # GSM-Hard's 72.0 is 72, and 1e-05 is 0.00001.
        return f"{Decimal(repr(value)).normalize():f}"
    if isinstance(value, list | dict | bytes):
        raise _BadRow(f"{what} is a {type(value).__name__}, not text")
    text = str(value).replace("\r\n", "\n").strip()
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise _BadRow(f"{what} holds half a character, {text[error.start]!a}") from error
    return text


def _nested(value: Any, name: str) -> Any:
    """A list or object, which a CSV cell holds as JSON or as pandas writes it."""
    if not isinstance(value, str):
        return value
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(value.strip())
    raise _BadRow(f"{name!r} must be a JSON list, not {value[:40]!r}")


def _question(value: Any, name: str) -> str | list[dict[str, str]]:
    if is_blank(value) or value == []:
        raise _BadRow(f"the question ({name!r}) is empty")
    if plain(name) == "messages":
        value = _nested(value, name)
    if not isinstance(value, list):
        return _text(value, f"the question ({name!r})")
    messages = [_message(message) for message in value]
    if messages[-1]["role"] != "user" or not messages[-1]["content"]:
        raise _BadRow("the last message must be the user's question")
    return messages


def _message(message: Any) -> dict[str, str]:
    if not isinstance(message, dict) or message.get("role") not in _ROLES:
        raise _BadRow(f"each message needs content and a role, one of {', '.join(_ROLES)}")
    content = message.get("content")
    if isinstance(content, list):
        if not all(isinstance(part, dict) and part.get("type") == "text" for part in content):
            raise _BadRow("a message has a part that is not text")
        content = "\n".join(_text(part.get("text"), "a message") for part in content)
    return {"role": message["role"], "content": _text(content, "a message")}


def _options(columns: Mapping[str, Any], layout: Layout) -> list[str]:
    listed = [columns[name] for name in layout.option_columns]
    if layout.option_list and not is_blank(columns[layout.option_list]):
        listed = _nested(columns[layout.option_list], layout.option_list)
        if isinstance(listed, dict):  # {"text": [...], "label": [...]} or {"A": ..., "B": ...}
            listed = listed.get("text") or [listed[label] for label in sorted(listed, key=str)]
        if not isinstance(listed, list) or len(listed) == 1 or len(listed) > 26:
            raise _BadRow(f"{layout.option_list!r} must be a JSON list of 2 to 26 options")
    options = [_text(option, "an option") for option in listed]
    while options and not options[-1]:
        options.pop()
    labels = [
        re.match(rf"\(?{letter}[.):]\s*(?=\S)", option)
        for letter, option in zip(ascii_uppercase, options, strict=False)
    ]
    if all(labels):  # They are lettered already.
        return [label.string[label.end() :] for label in labels if label]
    return options


def _shuffle(question: object, right_first: Sequence[Any]) -> tuple[list[str], str | None]:
    """Order the options by a hash, which unlike `random` is the same in every Python."""
    options = [_text(option, "an option") for option in right_first]
    if not options[0]:
        raise _BadRow("the correct answer is empty")
    order = sorted(
        (index for index, option in enumerate(options) if option),
        key=lambda index: hashlib.sha256(f"{index} {question}".encode()).digest(),
    )
    return [options[index] for index in order], ascii_uppercase[order.index(0)]


def _with_options(
    question: str | list[dict[str, str]], options: Sequence[str]
) -> str | list[dict[str, str]]:
    if not options:
        return question
    listing = "\n".join(f"({ascii_uppercase[i]}) {option}" for i, option in enumerate(options))
    if isinstance(question, str):
        return f"{question}\n\n{listing}"
    return [*question[:-1], {"role": "user", "content": f"{question[-1]['content']}\n\n{listing}"}]


def _gold_letter(published: Any, options: Sequence[str], layout: Layout) -> str | None:
    gold = _text(published, "the gold answer")
    if not gold:
        return None
    letters = list(ascii_uppercase[: len(options)])
    index = int(gold) if layout.option_list and re.fullmatch(r"\d\d?", gold) else None
    if gold in letters:
        return gold
    if gold in options:
        named = letters[options.index(gold)]
        if index is None or index >= len(options) or options[index] == gold:
            return named
        if not layout.is_mmlu:
            if isinstance(published, str):
                return named
            raise _BadRow(
                f"the gold answer {gold} could be option {named} by its text or "
                f"{letters[index]} by its position. Give the letter"
            )
    if index is not None and index < len(options):
        return letters[index]
    if index == len(options):  # Then every other row's gold would be off by one.
        raise InputError(
            f"the gold answer {gold} looks like a position counted from 1. "
            "Give letters, or count from 0."
        )
    if (letter := gold.strip("().").upper()) in letters:
        return letter
    raise _BadRow(f"the gold answer {gold[:40]!r} is none of the options. Give its letter")


def _gold(published: Any, layout: Layout, decimal_comma: bool) -> str | None:
    if isinstance(published, list) and len(published) == 1:
        published = published[0]
    gold = _text(published, "the gold answer")
    if ending := _GSM8K_ENDING.search(gold):
        return ending[1].replace(",", "")
    if "\\boxed" in gold or "\\fbox" in gold:
        from suffice.answers import extract_answer

        return extract_answer(gold, kind="math")
    if plain(layout.gold or "") == "solution" and len(gold.split()) > 5:
        return None  # Working, with no answer marked in it.
    if decimal_comma and re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", gold):
        raise _BadRow(
            f"in a file with semicolons, the gold answer {gold} could be a decimal or thousands. "
            f"Write {gold}0 for the decimal, or {re.sub('[.,]', '', gold)}"
        )
    if decimal_comma and re.fullmatch(r"-?\d+(\.\d{3})*,\d+", gold):
        return gold.replace(".", "").replace(",", ".")
    return gold or None
