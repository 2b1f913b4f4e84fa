"""Results beside the rows they came from, in the format that the path's suffix names."""

import csv
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from suffice.datasets.cells import as_json, as_spreadsheet_cell
from suffice.datasets.csv_input import allow_long_cells
from suffice.datasets.parquet import require_pyarrow, write_parquet
from suffice.datasets.rows import Row
from suffice.datasets.values import is_blank
from suffice.errors import InputError, SufficeError

_RESULT_NAMES = frozenset(
    {"id", "answer", "confidence", "p_correct", "stop_reason", "votes", "samples", "tokens"}
    | {"usd", "correct", "text", "error"}
)

# Takes one row's input columns and its results.
_Sink = Callable[[Mapping[str, Any], Mapping[str, Any]], None]


def check_not_input(output: str | PathLike[str] | None, source: str | PathLike[str]) -> None:
    """Refuse an output path that leads to the input file, under any name."""
    with suppress(OSError):  # If either is missing, they are not the same.
        if output is not None and os.path.samefile(output, source):
            raise InputError(f"{output} is the input file. Write the results somewhere else.")


@contextmanager
def row_writer(
    path: str | PathLike[str] | None,
) -> Iterator[Callable[[Row, Mapping[str, Any]], None]]:
    """Give `write(row, fields)`. With no path, it writes JSON Lines to standard output."""
    if path is None:
        yield lambda row, fields: _print_line(*_split(row, fields))
        return
    target = Path(path)
    open_sink = _sink_for(target)
    _check_writable(target)
    sink: _Sink | None = None
    stack = ExitStack()

    def write(row: Row, fields: Mapping[str, Any]) -> None:
        nonlocal sink
        with _explaining(target):
            # Opened only now, so that a run that fails at once leaves an older file whole.
            sink = sink or stack.enter_context(open_sink(target))
            sink(*_split(row, fields))

    try:
        yield write
        if sink is None:
            with _explaining(target):
                stack.enter_context(open_sink(target))
    finally:
        with _explaining(target):
            stack.close()  # The file is finished in the same way after an error or Ctrl-C.


def _split(row: Row, fields: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The input's columns, renamed where a result would take their name, and the results."""
    inputs = {} if "id" in row.columns else {"id": row.id}
    for name, value in row.columns.items():
        if name == "id":
            inputs[name] = row.id if is_blank(value) else value
            continue
        if name in _RESULT_NAMES or name in fields:
            while name in row.columns:
                name = f"input_{name}"
        inputs[name] = value
    return inputs, {"answer": None, **fields}


def _sink_for(path: Path) -> Callable[[Path], AbstractContextManager[_Sink]]:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return _json_lines
        case ".json":
            return _json_list
        case ".csv" | ".tsv":
            return _csv
        case ".parquet":
            require_pyarrow()
            return _parquet
    raise InputError(f"{path}: the output must end in .jsonl, .json, .csv, .tsv or .parquet")


def _check_writable(path: Path) -> None:
    try:
        if path.exists():
            path.open("ab").close()
        else:
            path.resolve().touch()
            path.resolve().unlink()
        tempfile.TemporaryFile(dir=path.resolve().parent).close()  # Tables are finished beside it.
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}") from error


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SufficeError(f"Writing {path} failed: {error.strerror or error}") from error


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place once it is whole."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".suffice-") as folder:
        draft = Path(folder, path.name)
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


class _Columns:
    """Every name seen so far: the input's, then the results'."""

    def __init__(self) -> None:
        self._inputs: dict[str, None] = {}
        self._results: dict[str, None] = {}

    def add(self, inputs: Mapping[str, Any], results: Mapping[str, Any]) -> None:
        self._inputs |= dict.fromkeys(inputs)
        self._results |= dict.fromkeys(results)

    def names(self) -> list[str]:
        return list(self._inputs | self._results) or ["id", "answer"]


def _print_line(inputs: Mapping[str, Any], results: Mapping[str, Any]) -> None:
    # JSON is UTF-8 whatever the terminal's encoding is.
    sys.stdout.flush()
    sys.stdout.buffer.write(as_json({**inputs, **results}).encode() + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def _json_lines(path: Path) -> Iterator[_Sink]:
    with path.open("w", encoding="utf-8", newline="\n", buffering=1) as file:
        yield lambda inputs, results: print(as_json({**inputs, **results}), file=file)


@contextmanager
def _json_list(path: Path) -> Iterator[_Sink]:
    with path.open("w", encoding="utf-8", newline="\n", buffering=1) as file:
        separator = "\n"

        def sink(inputs: Mapping[str, Any], results: Mapping[str, Any]) -> None:
            nonlocal separator
            text, separator = separator + as_json({**inputs, **results}), ",\n"
            file.write(text)

        file.write("[")
        yield sink
        file.write("\n]\n")


@contextmanager
def _csv(path: Path) -> Iterator[_Sink]:
    """Late columns go at the right as they come, and the file is put in order at the end."""
    dialect = "excel-tab" if path.suffix.lower() == ".tsv" else "excel"
    columns = _Columns()
    header: list[str] = []
    written: dict[str, None] = {}
    # The byte-order mark tells Excel that this is UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="", buffering=1) as file:
        writer = csv.writer(file, dialect)

        def sink(inputs: Mapping[str, Any], results: Mapping[str, Any]) -> None:
            columns.add(inputs, results)
            values = {**inputs, **results}
            written.update(dict.fromkeys(values))
            if not header:
                header.extend(values)
                writer.writerow(map(as_spreadsheet_cell, header))
            writer.writerow([as_spreadsheet_cell(values.get(name)) for name in written])

        yield sink
    if header == (names := columns.names()):
        return
    allow_long_cells()
    with (
        _replacing(path) as draft,
        path.open(encoding="utf-8-sig", newline="") as old,
        draft.open("w", encoding="utf-8-sig", newline="") as new,
    ):
        rows = csv.DictReader(old, list(written), dialect=dialect)
        next(rows, None)
        ordered = csv.DictWriter(new, names, dialect=dialect)
        ordered.writerow({name: as_spreadsheet_cell(name) for name in names})
        ordered.writerows(rows)


@contextmanager
def _parquet(path: Path) -> Iterator[_Sink]:
    """Rows wait on disk, because a Parquet file needs its columns and their types up front."""
    columns = _Columns()
    with tempfile.TemporaryFile(dir=path.resolve().parent) as spool:
        end = 0

        def sink(inputs: Mapping[str, Any], results: Mapping[str, Any]) -> None:
            nonlocal end
            columns.add(inputs, results)
            values = {**inputs, **results}
            plain = {k: dict(v) if isinstance(v, Mapping) else v for k, v in values.items()}
            end += spool.write(pickle.dumps(plain))

        def rows() -> Iterator[Mapping[str, Any]]:
            spool.seek(0)
            while spool.tell() < end:
                yield pickle.load(spool)

        yield sink
        with _replacing(path) as draft:
            write_parquet(draft, columns.names(), rows)
