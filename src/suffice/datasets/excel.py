"""Excel workbooks in and out, a row at a time."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from suffice.datasets import table
from suffice.datasets.cells import as_text
from suffice.datasets.layout import no_question_column, plain
from suffice.datasets.records import Record
from suffice.datasets.values import text_value
from suffice.errors import InputError, SufficeError, require_extra

MAX_UNPACKED_BYTES = 500_000_000
_MAX_CELLS = 20_000_000
"""With the empty ones, which take time to read but no room in the file."""
_MAX_ROWS, _MAX_CELL_LENGTH, _MAX_DIGITS = 1_048_576, 32_767, 15  # Excel's own.
# What XML can't hold is written as _x001B_, and so is the _ of text that already looks like that.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPED = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")


def require_openpyxl() -> None:
    require_extra("excel", "openpyxl")


def read_workbook(path: Path, question_column: str | None, sheet: str | None) -> Iterator[Record]:
    require_openpyxl()
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise _too_large(f"{MAX_UNPACKED_BYTES:,} bytes when unpacked")
        # Its warnings are about styles and extensions, which don't change a value.
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            chosen, header = _sheet_of_questions(book.worksheets, question_column, sheet)
            yield from table.table_records(_rows(chosen), header, question_column)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets the errors of zip, XML and its own lookups through.
        raise InputError(
            f"it can't be read as a workbook ({error}). Save it as .xlsx, without a password."
        ) from error


def _too_large(limit: str) -> InputError:
    return InputError(f"it is over the limit for a workbook, {limit}. Save it as CSV.")


def _sheet_of_questions(
    sheets: Sequence[Any], question_column: str | None, name: str | None
) -> tuple[Any, table.Header]:
    if name is None:
        wanted = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    elif not (wanted := [sheet for sheet in sheets if plain(sheet.title) == plain(name)]):
        raise InputError(f"no sheet is named {name!r} (found {_titles(sheets)})")
    headers, first_rows = {}, []
    for sheet in wanted:
        rows = islice(_rows(sheet), table.ROWS_SEARCHED_FOR_HEADER)
        top = [(number, [str(cell) for cell in cells]) for number, cells in rows]
        found = table.possible_headers(top, question_column)
        if header := table.fullest(table.Header("row", *row) for row in found):
            headers[sheet] = header
        first_rows += [cells for _, cells in top[:1]]
    if len(headers) > 1:
        raise InputError(f"{_titles(list(headers))} each hold questions. Choose one with --sheet.")
    if not first_rows:
        raise InputError("there are no rows")
    if not headers:
        widest = max(first_rows, key=len)
        raise InputError(no_question_column(widest, question_column))
    return headers.popitem()


def _titles(sheets: Sequence[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    count = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if (count := count + len(cells)) > _MAX_CELLS or number > _MAX_ROWS:
            raise _too_large(f"{_MAX_CELLS:,} cells or {_MAX_ROWS:,} rows")
        if table.is_row(values := [_value(cell) for cell in cells]):
            yield number, values


def _value(cell: Any) -> Any:
    """As the person who typed it sees it, but not rounded."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time.min:
        return value.date()
    if type(value) in (int, float) and cell.number_format.endswith("0%"):
        return f"{text_value(value * 100.0, '')}%"
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def write_workbook(
    path: Path, names: Sequence[str], rows: Callable[[], Iterator[Mapping[str, Any]]]
) -> None:
    """Go through `rows` twice: text that is too long for a cell goes on in further columns."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    widths = dict.fromkeys(names, 1)
    for number, row in enumerate(rows(), 2):
        if number > _MAX_ROWS:
            raise SufficeError(f"A workbook holds only {_MAX_ROWS:,} rows. Write CSV or JSONL.")
        for name, value in row.items():
            widths[name] = max(widths[name], len(_cell_values(value)))

    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # Otherwise =1+1 would be a formula, and #N/A an error.
        return text

    header = [f"{name} ({n + 1})" if n else name for name in names for n in range(widths[name])]
    sheet.append([cell(_cell_values(name)[0]) for name in header])
    for row in rows():
        values: list[Any] = []
        for name, width in widths.items():
            values += [*_cell_values(row.get(name)), *[None] * width][:width]
        sheet.append([cell(value) for value in values])
    book.save(path)


def _cell_values(value: Any) -> list[Any]:
    """One value that Excel holds exactly, or the pieces of a long text."""
    if isinstance(value, int | float) and abs(value) < 10**_MAX_DIGITS:
        return [value]
    if isinstance(value, datetime.date | datetime.time) and not getattr(value, "tzinfo", None):
        return [value]
    text = as_text(value)
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(escaped.encode("utf-16-le")) <= 2 * _MAX_CELL_LENGTH:
        return [escaped or None]
    return [*_cell_values(text[: len(text) // 2]), *_cell_values(text[len(text) // 2 :])]
