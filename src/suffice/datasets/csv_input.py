"""Records from CSV and TSV, as spreadsheets save them."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from suffice.datasets import table
from suffice.datasets.layout import no_question_column
from suffice.datasets.records import MAX_ROW_CHARACTERS, Record, text_lines, too_long
from suffice.datasets.table import Header
from suffice.errors import InputError

_DELIMITERS = ",;\t|"


def allow_long_cells() -> None:
    # The csv module has one limit for the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_ROW_CHARACTERS))


def read_csv(path: Path, question_column: str | None) -> Iterator[Record]:
    allow_long_cells()
    header = _find_header(path, question_column)
    padded = any(cell.startswith(" ") for cell in header.cells[1:])
    delimiter = header.delimiter or ","
    rows = _rows(path, delimiter, padded=padded)
    if len(header.cells) == 1:  # In a plain list, commas are the text's own.
        rows = (
            (line, [delimiter.join(cells)] if all(c.startswith(" ") for c in cells[1:]) else cells)
            for line, cells in rows
        )
    return table.table_records(rows, header, question_column)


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
            if table.is_row(cells):
                yield start, cells
            start, size = reader.line_num + 1, 0
    except csv.Error as error:
        raise _BrokenQuotes(
            f"line {start}: a quoted cell doesn't end at its closing quote ({error}). "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from error


def _find_header(path: Path, question_column: str | None) -> Header:
    """The delimiter and the row that, together, name a question column."""
    headers, first_rows = [], []
    prefers_tabs = path.suffix.lower() != ".csv"
    for delimiter in sorted(_DELIMITERS, key=lambda each: not (each == "\t" and prefers_tabs)):
        top: list[tuple[int, list[str]]] = []
        with suppress(_BrokenQuotes):  # Quotes look broken under the wrong delimiter.
            top.extend(islice(_rows(path, delimiter, padded=False), table.ROWS_SEARCHED_FOR_HEADER))
        found = table.possible_headers(top, question_column)
        headers += [Header("line", *row, delimiter) for row in found]
        first_rows += top[:1]
    if header := table.fullest(headers):
        return header
    if not first_rows:
        next(_rows(path, ",", padded=False), None)  # Broken quotes are the better explanation.
        raise InputError("there are no rows")
    line, cells = max(first_rows, key=lambda row: len(row[1]))
    raise InputError(f"line {line}: {no_question_column(cells, question_column)}")
