"""From a path or a name to rows."""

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
from suffice.errors import InputError


def read_rows(
    source: str | PathLike[str],
    *,
    question_column: str | None = None,
    gold_column: str | None = None,
) -> Iterator[Row]:
    """Stream the rows of a file, or of a published data set by its name.

    The call itself goes through the whole file once, so that a fault on its last line is raised
    before the first question is paid for. It blocks: in a coroutine, use `asyncio.to_thread`.
    """
    path, kind = Path(source), None
    with _naming(source):
        if not path.is_file():
            if not (data_set := hub.look_up(fspath(source))):
                cause = "this is not a regular file" if path.exists() else "there is no such file"
                raise InputError(
                    f"{cause}. "
                    f"Give a file, or a data set's name: {', '.join(hub.DATA_SETS)}, mmlu:SUBJECT."
                )
            path, kind = hub.download(data_set), data_set.kind
        _check(_rows(path, question_column, gold_column), gold_column)

    def stream() -> Iterator[Row]:
        with _naming(source):
            for row, _ in _rows(path, question_column, gold_column):
                yield replace(row, kind=kind) if kind else row

    return stream()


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


def _check(rows: Iterator[tuple[Row, Layout]], gold_column: str | None) -> None:
    first_error, has_question, has_gold = None, False, False
    for row, layout in rows:
        first_error = first_error or row.error
        has_question = has_question or row.error is None
        has_gold = has_gold or layout.gold is not None
    if not has_question:
        raise InputError(
            f"no row can be used; {first_error}" if first_error else "there are no rows"
        )
    if gold_column is not None and not has_gold:
        raise InputError(f"no column is named {gold_column!r}")
