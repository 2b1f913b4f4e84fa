"""Parquet in and out, a batch of rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from suffice.datasets.cells import as_text
from suffice.datasets.records import Record
from suffice.errors import InputError, needs_extra

_BATCH_ROWS = 1024


def require_pyarrow() -> None:
    with needs_extra("data"):
        import pyarrow.parquet  # noqa: F401


def read_parquet(path: Path) -> Iterator[Record]:
    require_pyarrow()
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
            rows = (columns for batch in batches for columns in batch.to_pylist())
            for number, columns in enumerate(rows, 1):
                yield Record(f"row {number}", columns)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"it can't be read as Parquet: {error}") from error


def write_parquet(
    path: Path, names: Sequence[str], rows: Callable[[], Iterator[Mapping[str, Any]]]
) -> None:
    """Go through `rows` more than once: a column's type depends on all of its values."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def batches() -> Iterator[dict[str, list[Any]]]:
        remaining = rows()
        while batch := list(islice(remaining, _BATCH_ROWS)):
            yield {name: [row.get(name) for row in batch] for name in names}

    # A column with no one type becomes text. So do votes, or every answer would be a field.
    as_strings = {"votes", "fields"}
    schemas = {name: pa.schema([(name, pa.null())]) for name in names}
    for batch in batches():
        for name in schemas.keys() - as_strings:
            try:
                seen = pa.table({name: batch[name]}).schema
                schemas[name] = pa.unify_schemas(
                    [schemas[name], seen], promote_options="permissive"
                )
            except (pa.ArrowException, OverflowError, UnicodeError):
                as_strings.add(name)
    # Some types that Arrow infers can't hold every value, or can't be stored ({} has no fields).
    for batch in batches():
        for name in schemas.keys() - as_strings:
            try:
                table = pa.table({name: batch[name]}, schema=schemas[name])
                pq.write_table(table.slice(0, 0), pa.BufferOutputStream())
            except (pa.ArrowException, OverflowError):
                as_strings.add(name)

    schema = pa.schema(
        [(name, pa.string() if name in as_strings else schemas[name].types[0]) for name in names]
    )
    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches():
            for name in as_strings & batch.keys():
                batch[name] = [None if value is None else as_text(value) for value in batch[name]]
            writer.write_table(pa.table(batch, schema=schema))
