"""Writing each output format, a row at a time."""

import csv
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from suffice.datasets.cells import as_json, as_spreadsheet_cell
from suffice.datasets.csv_input import allow_long_cells
from suffice.datasets.parquet import require_pyarrow, write_parquet
from suffice.errors import InputError

Sink = Callable[[Mapping[str, Any], Mapping[str, Any]], None]
"""Takes one row's input columns and its results."""


def sink_for(path: Path) -> Callable[[Path], AbstractContextManager[Sink]]:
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


def print_line(inputs: Mapping[str, Any], results: Mapping[str, Any]) -> None:
    # JSON is UTF-8 whatever the terminal's encoding is.
    sys.stdout.flush()
    sys.stdout.buffer.write(as_json({**inputs, **results}).encode() + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def _json_lines(path: Path) -> Iterator[Sink]:
    with path.open("w", encoding="utf-8", newline="\n", buffering=1) as file:
        yield lambda inputs, results: print(as_json({**inputs, **results}), file=file)


@contextmanager
def _json_list(path: Path) -> Iterator[Sink]:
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
def _csv(path: Path) -> Iterator[Sink]:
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
def _parquet(path: Path) -> Iterator[Sink]:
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
