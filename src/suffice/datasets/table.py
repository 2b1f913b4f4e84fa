"""Records from rows of cells, as in CSV or a workbook: finding the header, and what is no row."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile, zip_longest
from typing import Any

from suffice.datasets.layout import is_gold_column, is_question_column
from suffice.datasets.records import Record
from suffice.errors import InputError

ROWS_SEARCHED_FOR_HEADER = 30
_MMLU_COLUMNS = ("question", "A", "B", "C", "D", "answer")
# A Markdown fence, or a row of totals: nothing but its label and numbers.
_NOT_A_ROW = re.compile(r"```\w*|(grand )?totals?\b[\d\s.,:-]*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Header:
    place: str
    """What a person counts: "line" in a text file, and "row" in a workbook."""
    number: int
    cells: Sequence[str]
    delimiter: str | None = None


def is_row(cells: Sequence[Any]) -> bool:
    text = " ".join(map(str, cells)).strip()
    return bool(text) and not _NOT_A_ROW.fullmatch(text)


def filled(cells: Sequence[Any]) -> int:
    return sum(1 for cell in cells if str(cell).strip())


def possible_headers(
    top: Sequence[tuple[int, Sequence[str]]], question_column: str | None
) -> Iterator[tuple[int, Sequence[str]]]:
    """Those of a table's first rows that name a question column."""
    body = list(dropwhile(lambda row: filled(row[1]) <= 2, top))
    if body and all(_is_mmlu_row(cells) for _, cells in body):
        yield body[0][0] - 1, _MMLU_COLUMNS
        return
    widest_title = 0
    for number, cells in top:
        # One telling word under rows that are just as wide is data, not a header.
        if any(is_question_column(cell, question_column) for cell in cells) and (
            widest_title < max(filled(cells), 2) or any(map(is_gold_column, cells))
        ):
            yield number, cells
        widest_title = max(widest_title, filled(cells))


def fullest(headers: Iterable[Header]) -> Header | None:
    return max(headers, key=lambda each: (filled(each.cells), len(each.cells)), default=None)


def table_records(
    rows: Iterable[tuple[int, Sequence[Any]]], header: Header, question_column: str | None
) -> Iterator[Record]:
    names = _column_names(header, question_column)
    header_again = [cell.strip() for cell in header.cells]
    for number, cells in rows:
        if number <= header.number or [str(cell).strip() for cell in cells] == header_again:
            continue
        columns = {}
        for position, (name, cell) in enumerate(zip_longest(names, cells, fillvalue=""), 1):
            if name or str(cell).strip():
                columns[name or f"column_{position}"] = cell
        fault = None
        if header.delimiter and filled(cells[len(names) :]):
            fault = (
                f"{len(cells)} cells under a header of {len(names)}. "
                f"Put double quotes around text that holds {header.delimiter!r}"
            )
        # Numbers that a workbook holds as text are written as they would be in TSV.
        yield Record(f"{header.place} {number}", columns, fault, header.delimiter or "\t")


def _is_mmlu_row(cells: Sequence[str]) -> bool:
    return len(cells) >= 6 and "".join(cells[5:]).strip() in {"A", "B", "C", "D"}


def _column_names(header: Header, question_column: str | None) -> list[str]:
    """A name for each column up to the last that has one. A repeated name gets its position."""
    unnamed_tail = len(list(takewhile(lambda cell: not cell.strip(), reversed(header.cells))))
    names: list[str] = []
    for position, cell in enumerate(header.cells[: len(header.cells) - unnamed_tail], 1):
        name = cell.strip()
        if name.startswith('"') and name.endswith('"'):
            name = name[1:-1]
        if name and name in names:
            if is_question_column(name, question_column) or is_gold_column(name):
                place = f"{header.place} {header.number}"
                raise InputError(f"{place}: two columns are named {name!r}. Rename one.")
            name = f"{name}_{position}"
        names.append(name)
    return names
