"""Records from JSON and JSON Lines, one row in memory at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from suffice.datasets.records import (
    MAX_ROW_CHARACTERS,
    Record,
    text_lines,
    text_pieces,
    too_long,
)
from suffice.errors import InputError

_ROW_LISTS = frozenset({"data", "examples", "items", "problems", "questions", "records", "rows"})
_VISIBLE = re.compile(r"\S")
_COMMENT = re.compile(r"\s*(#|//|```).*")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} has two values")
    return members


# Not orjson: it rounds long integers and refuses the NaN that Python writes for a missing value.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_constant=lambda _: None, strict=False
)


def read_json_lines(path: Path) -> Iterator[Record]:
    first = next(filter(_has_content, text_pieces(path)), "").strip()
    if first == "{" or re.match(r'\[\s*([{"]|$)', first):  # One JSON document, despite its name.
        yield from read_json(path)
        return
    for number, line in enumerate(text_lines(path), 1):
        if not _has_content(line):
            continue
        try:
            yield _record(number, _DECODER.decode(line.rstrip().removesuffix(",")))
        except (ValueError, RecursionError) as error:
            yield Record(f"line {number}", {}, _explain(error))


def _has_content(line: str) -> bool:
    return not (line.isspace() or _COMMENT.match(line))


def read_json(path: Path) -> Iterator[Record]:
    """Lists of rows, bare or under a key such as "data", or rows one after another."""
    cursor = _Cursor(text_pieces(path))
    while start := cursor.peek():
        if start == "[":
            yield from _list_rows(cursor)
        elif start == "{":
            yield from _object_rows(cursor)
        elif not cursor.skip_comment():
            raise cursor.fault(f"expected [ or {{, found {start!r}")


def _list_rows(cursor: "_Cursor") -> Iterator[Record]:
    for _ in cursor.members("[", "]"):
        yield _record(cursor.line, cursor.value())


def _object_rows(cursor: "_Cursor") -> Iterator[Record]:
    line, columns, holds_rows = cursor.line, {}, False
    for _ in cursor.members("{", "}"):
        key = str(cursor.value())
        cursor.skip(":")
        if cursor.peek() == "[" and key.lower() in _ROW_LISTS and "question" not in columns:
            holds_rows = True
            yield from _list_rows(cursor)
        else:
            columns[key] = cursor.value()
    if not holds_rows:
        yield _record(line, columns)


def _record(line: int, value: Any) -> Record:
    place = f"line {line}"
    if isinstance(value, str):
        return Record(place, {"question": value})
    if isinstance(value, dict):
        return Record(place, value)
    return Record(place, {}, 'a row must be an object, such as {"question": "..."}')


def _explain(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"broken JSON ({error.msg}: {error.doc[error.pos : error.pos + 20]!r})"
    return f"broken JSON ({error})"


class _Cursor:
    """Steps through a document's outer brackets, and hands each value inside to `json`."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that isn't white space, or "" at the end."""
        while not (visible := _VISIBLE.search(self._text, self._at)):
            self._move_to(len(self._text))
            if not self._read_more():
                return ""
        self._move_to(visible.start())
        return visible[0]

    def skip(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise self.fault(f"expected {mark!r}, found {repr(found) if found else 'the end'}")
        self._at += 1

    def skip_comment(self) -> bool:
        if comment := _COMMENT.match(self._text, self._at):
            self._move_to(comment.end())
        return bool(comment)

    def members(self, opening: str, closing: str) -> Iterator[None]:
        self.skip(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.skip(",")
        self.skip(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._text) - 10 or "Unterminated" in error.msg
                if cut_short and len(self._text) - self._at > MAX_ROW_CHARACTERS:
                    raise too_long(f"line {self.line}") from error
                if cut_short and self._read_more():
                    continue
                self._move_to(error.pos)
                raise InputError(f"line {self.line}: {_explain(error)}") from error
            except (ValueError, RecursionError) as error:
                raise self.fault(str(error)) from error
            if end - self._at > MAX_ROW_CHARACTERS:
                raise too_long(f"line {self.line}")
            if end < len(self._text) or not self._read_more():  # A number may go on.
                self._move_to(end)
                return value

    def fault(self, cause: str) -> InputError:
        return InputError(f"line {self.line}: broken JSON ({cause})")

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """At least double what is left, so that a long row is parsed only a few times."""
        wanted = max(len(self._text) - self._at, 65_536)
        pieces = []
        while wanted > 0 and (piece := next(self._pieces, "")):
            pieces.append(piece)
            wanted -= len(piece)
        if pieces:
            self._text, self._at = self._text[self._at :] + "".join(pieces), 0
        return bool(pieces)
