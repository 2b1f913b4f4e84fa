"""Results beside the rows they came from, in the format that the path's suffix names."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Self

from suffice._files import move_over
from suffice.datasets.rows import Row
from suffice.datasets.sinks import Sink, file_beside, print_line, sink_for
from suffice.datasets.values import is_blank
from suffice.errors import InputError, SufficeError

_RESULT_NAMES = frozenset(
    {"id", "answer", "confidence", "p_correct", "stop_reason", "votes", "samples", "tokens"}
    | {"usd", "correct", "text", "error"}
)


def check_not_input(
    output: str | PathLike[str] | None, source: str | PathLike[str], what: str = "the input file"
) -> None:
    """Refuse an output path that leads to `source` under any name, even if neither exists yet."""
    if output is None:
        return
    is_same = os.path.realpath(output) == os.path.realpath(source)
    with suppress(OSError):
        is_same = os.path.samefile(output, source)
    if is_same:
        raise InputError(f"{output} is {what}. Write the results somewhere else.")


def row_writer(path: str | PathLike[str] | None) -> "RowWriter":
    """In a `with`, gives `write(row, fields)`. With no path, JSON Lines go to standard output."""
    return RowWriter(None if path is None else Path(path))


class RowWriter:
    """If the file already holds something, rows go to a partial file beside it.

    That takes the file's place only if the block ends without an error.
    """

    def __init__(self, target: Path | None) -> None:
        self._target = target
        self._sink: Sink | None = None
        self._partial: Path | None = None
        if target:
            sink_for(target)
            _check_writable(target)

    @property
    def path(self) -> Path | None:
        """The file that holds the rows written so far, if there is one."""
        return self._sink.path if self._sink and self._sink.path.exists() else None

    @property
    def would_replace(self) -> Path | None:
        """The earlier file, while the rows are going to a partial one."""
        return self._partial and self._target

    def __enter__(self) -> Self:
        return self

    def __call__(self, row: Row, fields: Mapping[str, Any]) -> None:
        if self._target is None:
            print_line(*_split(row, fields))
            return
        with _explaining(self._target):
            self._opened(self._target).write(*_split(row, fields))

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._target is None:
            return
        with _explaining(self._target):
            try:
                if self._sink or not error:
                    sink = self._opened(self._target)
                    sink.close()
                    if self._partial and not error:
                        move_over(self._partial, self._target)
                        sink.path, self._partial = self._target, None
            finally:
                if self._partial and not self._partial.stat().st_size:
                    self._partial.unlink()

    def _opened(self, target: Path) -> Sink:
        """Opened for the first row, so that a run that fails at once leaves no file."""
        if not self._sink:
            if not self._partial and target.is_file() and target.stat().st_size:
                self._partial = file_beside(target, "partial")
            self._sink = sink_for(target)(self._partial or target)
        return self._sink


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


def _check_writable(path: Path) -> None:
    try:
        if path.exists():
            path.open("ab").close()
        else:
            path.resolve().touch()
            path.resolve().unlink()
        tempfile.TemporaryFile(dir=path.resolve().parent).close()  # Drafts are written beside it.
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}") from error


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SufficeError(f"Writing {path} failed: {error.strerror or error}") from error
