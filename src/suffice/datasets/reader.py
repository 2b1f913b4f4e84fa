"""From a path or a name to rows."""

import os
import shutil
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from suffice.datasets import hub
from suffice.datasets.csv_input import read_csv
from suffice.datasets.json_input import read_json, read_json_lines
from suffice.datasets.layout import Layout, find_layout, no_question_column
from suffice.datasets.parquet import read_parquet
from suffice.datasets.records import Record
from suffice.datasets.rows import Row, make_row
from suffice.datasets.spool import SpooledRows
from suffice.datasets.values import is_blank
from suffice.errors import InputError


def read_rows(
    source: str | PathLike[str],
    *,
    question_column: str | None = None,
    gold_column: str | None = None,
) -> Iterator[Row]:
    """The rows of a file or a pipe, or of a published data set by its name.

    The call itself reads the whole source, and nothing reads it again. So a fault on its last line
    is raised before the first question is paid for, and saving it later changes no row. It blocks:
    in a coroutine, use `asyncio.to_thread`.
    """
    return iter(load_rows(source, question_column, gold_column))


def load_rows(
    source: str | PathLike[str], question_column: str | None, gold_column: str | None
) -> SpooledRows:
    """As `read_rows`, but the rows can be counted and found by their position."""
    path, kind = Path(source), None
    with _naming(source):
        if not (path.is_file() or path.is_fifo()):
            if not (data_set := hub.look_up(fspath(source))):
                cause = "this is not a regular file" if path.exists() else "there is no such file"
                raise InputError(
                    f"{cause}. "
                    f"Give a file, or a data set's name: {', '.join(hub.DATA_SETS)}, mmlu:SUBJECT."
                )
            path, kind = hub.download(data_set), data_set.kind
        with _copy_of(path) as copy:
            rows = _checked(_rows(copy, question_column, gold_column), gold_column)
            return SpooledRows(replace(row, kind=kind) if kind else row for row in rows)


def count_answers(path: Path) -> int:
    """How many rows of an earlier output have an answer. Any other file has none."""
    try:
        return sum(not is_blank(each.columns.get("answer")) for each in _records(path, "answer"))
    except (InputError, OSError):
        return 0


@contextmanager
def _copy_of(path: Path) -> Iterator[Path]:
    """Each format's reader opens its file several times, and must find the same bytes."""
    with tempfile.TemporaryDirectory(prefix="suffice-") as folder, path.open("rb") as original:
        copy = Path(folder, "rows" + (path.suffix or _suffix_for(original.peek())))
        before = os.fstat(original.fileno()).st_mtime_ns
        try:
            with copy.open("wb") as file:
                shutil.copyfileobj(original, file)
        except OSError as error:
            raise InputError(f"it can't be copied to {copy.parent.parent}: {error}") from error
        if path.is_file() and os.fstat(original.fileno()).st_mtime_ns != before:
            raise InputError("it changed while it was being read. Try again.")
        yield copy


def _suffix_for(start: bytes) -> str:
    """For a name that has none, such as /dev/stdin."""
    if start.startswith(b"PAR1"):
        return ".parquet"
    is_json = start.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"["))
    return ".jsonl" if is_json else ".csv"


@contextmanager
def _naming(source: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{source}: {getattr(error, 'strerror', None) or error}") from error


def _records(path: Path, question_column: str | None) -> Iterator[Record]:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return read_json_lines(path)
        case ".json":
            return read_json(path)
        case ".csv" | ".tsv":
            return read_csv(path, question_column)
        case ".parquet":
            return read_parquet(path)
    raise InputError("save the questions as .jsonl, .json, .csv, .tsv or .parquet")


def _rows(
    path: Path, question_column: str | None, gold_column: str | None
) -> Iterator[tuple[Row, Layout]]:
    for number, record in enumerate(_records(path, question_column), 1):
        try:
            layout = find_layout(tuple(record.columns), question_column, gold_column)
            if layout.question is None and not record.fault:
                record = replace(record, fault=no_question_column(record.columns, question_column))
            row = make_row(number, record, layout)
        except InputError as error:
            raise InputError(f"{record.place}: {error}") from error
        yield row, layout


def _checked(rows: Iterator[tuple[Row, Layout]], gold_column: str | None) -> Iterator[Row]:
    first_error, has_question, has_gold = None, False, False
    for row, layout in rows:
        first_error = first_error or row.error
        has_question = has_question or row.error is None
        has_gold = has_gold or layout.gold is not None
        yield row
    if not has_question:
        raise InputError(
            f"no row can be used; {first_error}" if first_error else "there are no rows"
        )
    if gold_column is not None and not has_gold:
        raise InputError(f"no column is named {gold_column!r}")
