"""What every format's reader yields, and the lines of text that most of them start from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from suffice.errors import InputError

MAX_ROW_CHARACTERS = 8_000_000


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    """Where a person finds it: "line 7"."""
    columns: Mapping[str, Any]
    fault: str | None = None
    delimiter: str | None = None
    """Its table's delimiter, which hints at how numbers are written."""


def too_long(place: str) -> InputError:
    return InputError(
        f"{place} is over the limit for a row, {MAX_ROW_CHARACTERS:,} characters. "
        "Shorten it or take it out."
    )


def text_pieces(path: Path) -> Iterator[str]:
    """The file's lines, ending in "\\n". A line too long for a row comes in several pieces."""
    line = 1
    with path.open(encoding="utf-8-sig") as file:
        try:
            while piece := file.readline(MAX_ROW_CHARACTERS + 1):
                yield piece
                line += piece.endswith("\n")
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise InputError(
                f"line {line} is not UTF-8 text (byte {error.object[error.start]:#04x}). "
                "For Excel's plain CSV or text, add --encoding cp1252 (or your Windows code page), "
                'and for its Unicode Text, --encoding utf-16. Or save it as "CSV UTF-8".'
            ) from error


def text_lines(path: Path) -> Iterator[str]:
    for number, line in enumerate(text_pieces(path), 1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise too_long(f"line {number}")
        # Files joined with cat keep their byte-order marks.
        yield line.removeprefix("\ufeff") or "\n"
