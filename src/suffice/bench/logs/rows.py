"""A data set whose rows each hold a list of a model's replies."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from suffice.bench.logs.exchange import Exchange, golds_of, text_of
from suffice.datasets import Row
from suffice.datasets.values import listed
from suffice.errors import InputError

_NAME = re.compile(r"resp|repl[iy]|complet|output|generat|sample|pred|rollout|attempt", re.I)
_STATES_ANSWER = re.compile(r"answer( is|:)|\\boxed|####", re.I)
_ROWS_TO_LOOK_AT = 20


def replies_column(rows: Sequence[Row], named: str | None) -> str | None:
    """A column of lists of text, if its name or its text says that they are replies."""
    if named is not None:
        if not any(_texts(row.columns.get(named)) for row in rows):
            raise InputError(f"No row has a list of replies under {named!r}.")
        return named
    seen: dict[str, list[str]] = {}
    for row in rows[:_ROWS_TO_LOOK_AT]:
        for name, cell in row.columns.items():
            seen.setdefault(name, []).extend(_texts(cell))
    found = [
        name
        for name, texts in seen.items()
        if texts and (_NAME.search(name) or 2 * sum(map(_is_reply, texts)) > len(texts))
    ]
    if len(found) > 1:
        found = [name for name in found if any(map(_is_reply, seen[name]))] or found
    if len(found) > 1:
        raise InputError(f"{' and '.join(found)} could each be the replies. Give --replies-column.")
    return found[0] if found else None


def read(source: str, rows: Sequence[Row], column: str) -> Iterator[Exchange]:
    """Rows with one question are pooled, and a `model` column tells arms apart."""
    for row in rows:
        prompt = text_of(row.question)
        yield Exchange(
            source,
            Path(source).stem,
            prompt,
            prompt,
            golds_of(row),
            text_of(row.columns.get("model")) or None,
            [] if row.error else [(text, False) for text in _texts(row.columns.get(column))],
            kind=row.kind,
        )


def _is_reply(text: str) -> bool:
    return bool(_STATES_ANSWER.search(text))


def _texts(cell: Any) -> list[str]:
    """Nothing, unless the cell is a list of texts or of an assistant's messages."""
    if isinstance(cell, str):
        cell = listed(cell)
    if not isinstance(cell, list):
        return []
    for item in cell:
        is_message = isinstance(item, dict) and item.get("role", "assistant") == "assistant"
        if not (is_message or isinstance(item, str | None)):
            return []
    texts = [*map(text_of, cell)]
    return texts if any(texts) else []
