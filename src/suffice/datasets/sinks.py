"""Writing each output format a row at a time, so that the file is valid after every row."""

import csv
import gzip
import io
import os
import pickle
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from suffice._files import new_file_beside, replacing
from suffice.datasets.cells import as_json, as_spreadsheet_cell
from suffice.datasets.csv_input import allow_long_cells
from suffice.datasets.excel import require_openpyxl, write_workbook
from suffice.datasets.parquet import require_pyarrow, write_parquet
from suffice.errors import InputError

Fields = Mapping[str, Any]
Rows = Callable[[], Iterator[Fields]]


class Sink(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        """Where the rows so far are."""
        self._file = path.open("wb", buffering=0)

    @abstractmethod
    def write(self, inputs: Fields, results: Fields) -> None:
        """Add one row: all of it, or after an error none of it."""

    def close(self) -> None:
        self._file.close()


def sink_for(path: Path) -> type[Sink]:
    match format_of(path):
        case ".jsonl" | ".ndjson":
            return _JsonLines
        case ".json":
            return _JsonList
        case ".csv" | ".tsv":
            return _Csv
        case ".parquet":
            require_pyarrow()
            return _Parquet
        case ".xlsx":
            require_openpyxl()
            return _Workbook
        case ".jsonl.gz" | ".ndjson.gz" | ".json.gz" | ".csv.gz" | ".tsv.gz":
            return _Gzip
    raise InputError(
        f"{path}: the output must end in .jsonl, .json, .csv or .tsv, with or without .gz, "
        "or in .xlsx or .parquet"
    )


def format_of(path: Path) -> str:
    return "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :]).lower()


def file_beside(path: Path, label: str, suffix: str | None = None) -> Path:
    """As `new_file_beside`, but the label goes before both of .csv.gz."""
    if path.suffix.lower() != ".gz":
        return new_file_beside(path, label, suffix)
    new = new_file_beside(path.with_suffix(""), label, suffix or format_of(path))
    if path.exists():
        shutil.copymode(path, new)
    return new


def print_line(inputs: Fields, results: Fields) -> None:
    # JSON is UTF-8 whatever the terminal's encoding is.
    sys.stdout.flush()
    _append(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), _json(inputs, results) + b"\n")


def _json(inputs: Fields, results: Fields) -> bytes:
    return as_json({**inputs, **results}).encode()


def _append(unbuffered: BinaryIO, data: bytes) -> None:
    """A full disk takes a part of the data, which is then cut off again."""
    written = 0
    try:
        while written < len(data):
            written += unbuffered.write(data[written:]) or 0
    except BaseException:
        if written and unbuffered.seekable():
            unbuffered.truncate(unbuffered.seek(-written, os.SEEK_CUR))
        raise


class _Columns:
    """Every name seen so far: the input's, then the results'."""

    def __init__(self) -> None:
        self._inputs: dict[str, None] = {}
        self._results: dict[str, None] = {}

    def add(self, inputs: Fields, results: Fields) -> None:
        self._inputs |= dict.fromkeys(inputs)
        self._results |= dict.fromkeys(results)

    def names(self) -> list[str]:
        return list(self._inputs | self._results) or ["id", "answer"]


class _JsonLines(Sink):
    def write(self, inputs: Fields, results: Fields) -> None:
        _append(self._file, _json(inputs, results) + b"\n")


class _JsonList(Sink):
    """Each row is written over the closing bracket, and brings a new one."""

    _CLOSING = b"\n]\n"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._separator = b"\n"
        _append(self._file, b"[" + self._CLOSING)

    def write(self, inputs: Fields, results: Fields) -> None:
        row = self._separator + _json(inputs, results)
        self._file.seek(-len(self._CLOSING), os.SEEK_CUR)
        try:
            _append(self._file, row + self._CLOSING)
        except BaseException:
            _append(self._file, self._CLOSING)
            raise
        self._separator = b",\n"


class _Csv(Sink):
    """A row with a new column has the file written again under the wider header."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._dialect = "excel-tab" if path.suffix.lower() == ".tsv" else "excel"
        self._columns = _Columns()
        self._header: list[str] = []

    def write(self, inputs: Fields, results: Fields) -> None:
        self._columns.add(inputs, results)
        names, values = self._columns.names(), {**inputs, **results}
        line = self._line(as_spreadsheet_cell(values.get(name)) for name in names)
        if not self._header:
            line = self._first_line(names) + line
        elif names != self._header:
            self._widen(names)
        _append(self._file, line)
        self._header = names

    def close(self) -> None:
        with self._file:
            if not self._header:
                _append(self._file, self._first_line(self._columns.names()))

    def _widen(self, names: list[str]) -> None:
        allow_long_cells()
        with (
            replacing(self.path) as draft,
            self.path.open(encoding="utf-8-sig", newline="") as old,
            draft.open("wb") as new,
        ):
            rows = csv.DictReader(old, self._header, dialect=self._dialect)
            next(rows, None)
            new.write(self._first_line(names))
            new.writelines(self._line(map(row.get, names)) for row in rows)
        self._file.close()
        self._file, self._header = self.path.open("ab", buffering=0), names

    def _first_line(self, names: list[str]) -> bytes:
        # The byte-order mark tells Excel that this is UTF-8.
        return "\ufeff".encode() + self._line(map(as_spreadsheet_cell, names))

    def _line(self, cells: Iterable[object]) -> bytes:
        csv.writer(line := io.StringIO(), self._dialect).writerow(cells)
        return line.getvalue().encode()


class _WrittenAtTheEnd(_JsonLines):
    """For a format that isn't valid until it is closed, or that needs all of its columns first.

    Until then the rows are in a JSONL file, which stays if that end isn't reached. JSON has no
    dates or bytes, so the table itself is made from a pickled copy.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(file_beside(path, "rows", ".jsonl"))
        self._table = path
        self._columns = _Columns()
        self._pickles = tempfile.TemporaryFile(buffering=0, dir=self.path.parent)  # noqa: SIM115
        self._end = 0
        """Of the last row that reached both files."""

    def write(self, inputs: Fields, results: Fields) -> None:
        self._columns.add(inputs, results)
        values = {**inputs, **results}
        plain = {k: dict(v) if isinstance(v, Mapping) else v for k, v in values.items()}
        self._pickles.seek(self._end)
        _append(self._pickles, pickle.dumps(plain))
        super().write(inputs, results)
        self._end = self._pickles.tell()

    def close(self) -> None:
        super().close()
        with io.BufferedReader(self._pickles) as pickles, replacing(self._table) as draft:

            def rows() -> Iterator[Fields]:
                pickles.seek(0)
                while pickles.tell() < self._end:
                    yield pickle.load(pickles)

            self._convert(draft, self._columns.names(), rows)
        self.path.unlink()
        self.path = self._table

    @abstractmethod
    def _convert(self, path: Path, names: list[str], rows: Rows) -> None: ...


class _Parquet(_WrittenAtTheEnd):
    def _convert(self, path: Path, names: list[str], rows: Rows) -> None:
        write_parquet(path, names, rows)


class _Workbook(_WrittenAtTheEnd):
    def _convert(self, path: Path, names: list[str], rows: Rows) -> None:
        write_workbook(path, names, rows)


class _Gzip(_WrittenAtTheEnd):
    def _convert(self, path: Path, names: list[str], rows: Rows) -> None:
        unpacked = path.with_suffix("")
        with closing(sink_for(unpacked)(unpacked)) as sink:
            for row in rows():
                sink.write(dict.fromkeys(names) if isinstance(sink, _Csv) else {}, row)
        with unpacked.open("rb") as source, gzip.open(path, "wb", compresslevel=6) as packed:
            shutil.copyfileobj(source, packed)
