"""A private copy of a file or a pipe, unpacked and in UTF-8, and the records in it."""

import codecs
import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from suffice.datasets.csv_input import read_csv
from suffice.datasets.excel import read_workbook
from suffice.datasets.json_input import read_json, read_json_lines
from suffice.datasets.parquet import read_parquet
from suffice.datasets.reading import Reading
from suffice.datasets.records import Record
from suffice.errors import InputError

MAX_UNPACKED_BYTES = 1_000_000_000
_PIECE = 1 << 16


def records_in(path: Path, reading: Reading) -> Iterator[Record]:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return read_json_lines(path)
        case ".json":
            return read_json(path)
        case ".csv" | ".tsv" | ".txt":
            return read_csv(path, reading.first_column)
        case ".parquet":
            return read_parquet(path)
        case ".xlsx" | ".xlsm":
            return read_workbook(path, reading.first_column, reading.sheet)
    raise InputError("save the questions as .jsonl, .json, .csv, .tsv, .txt, .xlsx or .parquet")


@contextmanager
def copy_of(path: Path, encoding: str | None = None) -> Iterator[Path]:
    """Each format's reader opens its file several times, and must find the same bytes."""
    with tempfile.TemporaryDirectory(prefix="suffice-") as folder, path.open("rb") as original:
        before = os.fstat(original.fileno()).st_mtime_ns
        try:
            copy = _copy(original, path, Path(folder), encoding)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"it can't be unpacked: {error}") from error
        except (UnicodeError, LookupError) as error:
            raise InputError(f"it can't be read with --encoding {encoding}: {error}") from error
        except OSError as error:
            raise InputError(f"it can't be copied to {Path(folder).parent}: {error}") from error
        if path.is_file() and os.fstat(original.fileno()).st_mtime_ns != before:
            raise InputError("it changed while it was being read. Try again.")
        yield copy


def _copy(original: io.BufferedReader, path: Path, folder: Path, encoding: str | None) -> Path:
    is_packed = path.suffix.lower() == ".gz"
    source = gzip.GzipFile(fileobj=original) if is_packed else original
    suffix = (path.with_suffix("") if is_packed else path).suffix or _suffix_for(source.peek(64))
    pieces: Iterator[bytes] = iter(partial(source.read, _PIECE), b"")
    if encoding and suffix.lower() not in (".parquet", ".xlsx", ".xlsm"):
        pieces = map(str.encode, codecs.iterdecode(pieces, encoding))
    with (copy := folder / f"rows{suffix}").open("wb") as file:
        for piece in pieces:
            file.write(piece)
            if is_packed and file.tell() > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"it unpacks to more than the limit, {MAX_UNPACKED_BYTES:,} bytes. "
                    "Unpack it yourself first."
                )
    return copy


def _suffix_for(start: bytes) -> str:
    """For a name that has none, such as /dev/stdin."""
    if start.startswith(b"PAR1"):
        return ".parquet"
    if start.startswith(b"PK\x03\x04"):
        return ".xlsx"
    is_json = start.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))
    return ".jsonl" if is_json else ".csv"
