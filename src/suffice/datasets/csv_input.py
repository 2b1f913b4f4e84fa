"""Records from CSV and TSV, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile, zip_longest
from pathlib import Path

from suffice.datasets.layout import is_gold_column, is_question_column, no_question_column
from suffice.datasets.records import MAX_ROW_CHARACTERS, Record, text_lines, too_long
from suffice.errors import InputError

_DELIMITERS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 30
_MMLU_COLUMNS = ("question", "A", "B", "C", "D", "answer")
# A Markdown fence, or a row of totals: nothing but its label and numbers.
_NOT_A_ROW = re.compile(r"```\w*|(grand )?totals?\b[\d\s.,:-]*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Header:
    line: int
    cells: Sequence[str]
    delimiter: str


def allow_long_cells() -> None:
    # The csv module has one limit for the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_ROW_CHARACTERS))


def read_csv(path: Path, question_column: str | None) -> Iterator[Record]:
    allow_long_cells()
    header = _find_header(path, question_column)
    names = _column_names(header, question_column)
    padded = any(cell.startswith(" ") for cell in header.cells[1:])
    header_again = [cell.strip() for cell in header.cells]
    for line, cells in _rows(path, header.delimiter, padded=padded):
        if line <= header.line or [cell.strip() for cell in cells] == header_again:
            continue
        if len(header.cells) == 1 and all(cell.startswith(" ") for cell in cells[1:]):
            cells = [header.delimiter.join(cells)]  # In a plain list, commas are the text's own.
        columns = {}
        for position, (name, cell) in enumerate(zip_longest(names, cells, fillvalue=""), 1):
            if name or cell.strip():
                columns[name or f"column_{position}"] = cell
        fault = None
        if _filled(cells[len(names) :]):
            fault = (
                f"{len(cells)} cells under a header of {len(names)}. "
                f"Put double quotes around text that holds {header.delimiter!r}"
            )
        yield Record(f"line {line}", columns, fault, header.delimiter)


class _BrokenQuotes(InputError):
    pass


def _rows(path: Path, delimiter: str, *, padded: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that aren't blank, each with the line it starts on."""
    start, size = 1, 0

    def lines() -> Iterator[str]:
        nonlocal size
        for line in text_lines(path):
            size += len(line)
            if size > MAX_ROW_CHARACTERS:
                raise too_long(f"the row that starts on line {start} (is a quote left open?)")
            yield line

    # Without strict, one stray quote would swallow the rows after it.
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=padded, strict=True)
    try:
        for cells in reader:
            if (text := " ".join(cells).strip()) and not _NOT_A_ROW.fullmatch(text):
                yield start, cells
            start, size = reader.line_num + 1, 0
    except csv.Error as error:
        raise _BrokenQuotes(
            f"line {start}: a quoted cell doesn't end at its closing quote ({error}). "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from error


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _is_mmlu_row(cells: Sequence[str]) -> bool:
    return len(cells) >= 6 and "".join(cells[5:]).strip() in {"A", "B", "C", "D"}


def _find_header(path: Path, question_column: str | None) -> _Header:
    """The delimiter and the row that, together, name a question column."""
    headers, first_rows = [], []
    for delimiter in sorted(_DELIMITERS, key=lambda d: d != "\t" or path.suffix.lower() != ".tsv"):
        top: list[tuple[int, list[str]]] = []
        with suppress(_BrokenQuotes):  # Quotes look broken under the wrong delimiter.
            top.extend(islice(_rows(path, delimiter, padded=False), _ROWS_SEARCHED_FOR_HEADER))
        body = list(dropwhile(lambda row: _filled(row[1]) <= 2, top))
        if body and all(_is_mmlu_row(cells) for _, cells in body):
            return _Header(body[0][0] - 1, _MMLU_COLUMNS, delimiter)
        widest_title = 0
        for line, cells in top:
            # One telling word under rows that are just as wide is data, not a header.
            if any(is_question_column(cell, question_column) for cell in cells) and (
                widest_title < max(_filled(cells), 2) or any(map(is_gold_column, cells))
            ):
                headers.append(_Header(line, cells, delimiter))
            widest_title = max(widest_title, _filled(cells))
        first_rows += [_Header(line, cells, delimiter) for line, cells in top[:1]]
    if headers:
        return max(headers, key=lambda header: (_filled(header.cells), len(header.cells)))
    if not first_rows:
        next(_rows(path, ",", padded=False), None)  # Broken quotes are the better explanation.
        raise InputError("there are no rows")
    first = max(first_rows, key=lambda header: len(header.cells))
    raise InputError(f"line {first.line}: {no_question_column(first.cells, question_column)}")


def _column_names(header: _Header, question_column: str | None) -> list[str]:
    """A name for each column up to the last that has one. A repeated name gets its position."""
    unnamed_tail = len(list(takewhile(lambda cell: not cell.strip(), reversed(header.cells))))
    names: list[str] = []
    for position, cell in enumerate(header.cells[: len(header.cells) - unnamed_tail], 1):
        name = cell.strip()
        if name.startswith('"') and name.endswith('"'):
            name = name[1:-1]
        if name and name in names:
            if is_question_column(name, question_column) or is_gold_column(name):
                raise InputError(f"line {header.line}: two columns are named {name!r}. Rename one.")
            name = f"{name}_{position}"
        names.append(name)
    return names
