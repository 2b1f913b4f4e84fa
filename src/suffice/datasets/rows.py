"""A record's question, options and gold answer."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from suffice.datasets.golds import gold_and_kind, gold_letter
from suffice.datasets.layout import Layout, plain
from suffice.datasets.records import MAX_ROW_CHARACTERS, Record, too_long
from suffice.datasets.values import BadRow, is_blank, nested_value, text_value

_KINDS = ("number", "math", "choice", "yesno", "text")
_ROLES = ("system", "developer", "user", "assistant")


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


def make_row(number: int, record: Record, layout: Layout) -> Row:
    columns = record.columns
    row_id = columns[layout.id] if layout.id and not is_blank(columns[layout.id]) else number
    try:
        if record.fault or layout.question is None:
            raise BadRow(record.fault)
        question = _question(columns[layout.question], layout.question)
        if len(str(question)) > MAX_ROW_CHARACTERS:
            raise too_long("the question")
        published = columns[layout.gold] if layout.gold else None
        kind: str | None = "choice"
        if layout.unshuffled_options:
            options, gold = _shuffle(question, [columns[n] for n in layout.unshuffled_options])
        elif options := _options(columns, layout):
            gold = gold_letter(published, options, layout)
        else:
            gold, kind = gold_and_kind(published, layout, record.delimiter)
        question = _with_options(question, options)
    except BadRow as fault:
        return Row(row_id, "", None, None, columns, f"{record.place}: {fault}")
    if not options and columns.get("kind") in _KINDS:
        kind = columns["kind"]
    return Row(row_id, question, gold, kind, columns)


def _question(value: Any, name: str) -> str | list[dict[str, str]]:
    if is_blank(value) or value == []:
        raise BadRow(f"the question ({name!r}) is empty")
    if plain(name) == "messages":
        value = nested_value(value, name)
    if not isinstance(value, list):
        return text_value(value, f"the question ({name!r})")
    messages = [_message(message) for message in value]
    if messages[-1]["role"] != "user" or not messages[-1]["content"]:
        raise BadRow("the last message must be the user's question")
    return messages


def _message(message: Any) -> dict[str, str]:
    if not isinstance(message, dict) or message.get("role") not in _ROLES:
        raise BadRow(f"each message needs content and a role, one of {', '.join(_ROLES)}")
    content = message.get("content")
    if isinstance(content, list):
        if not all(isinstance(part, dict) and part.get("type") == "text" for part in content):
            raise BadRow("a message has a part that is not text")
        content = "\n".join(text_value(part.get("text"), "a message") for part in content)
    return {"role": message["role"], "content": text_value(content, "a message")}


def _options(columns: Mapping[str, Any], layout: Layout) -> list[str]:
    listed = [columns[name] for name in layout.option_columns]
    if layout.option_list and not is_blank(columns[layout.option_list]):
        listed = nested_value(columns[layout.option_list], layout.option_list)
        if isinstance(listed, dict):  # {"text": [...], "label": [...]} or {"A": ..., "B": ...}
            listed = listed.get("text") or [listed[label] for label in sorted(listed, key=str)]
        if not isinstance(listed, list) or len(listed) == 1 or len(listed) > 26:
            raise BadRow(f"{layout.option_list!r} must be a JSON list of 2 to 26 options")
    options = [text_value(option, "an option") for option in listed]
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
    options = [text_value(option, "an option") for option in right_first]
    if not options[0]:
        raise BadRow("the correct answer is empty")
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
