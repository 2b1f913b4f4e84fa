"""Results beside the rows they came from, in the format that the path's suffix names."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from suffice.datasets.rows import Row
from suffice.datasets.sinks import Sink, print_line, sink_for
from suffice.datasets.values import is_blank
from suffice.errors import InputError, SufficeError

_RESULT_NAMES = frozenset(
    {"id", "answer", "confidence", "p_correct", "stop_reason", "votes", "samples", "tokens"}
    | {"usd", "correct", "text", "error"}
)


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
        yield lambda row, fields: print_line(*_split(row, fields))
        return
    target = Path(path)
    open_sink = sink_for(target)
    _check_writable(target)
    sink: Sink | None = None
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
