"""Rows kept in a temporary file, where nothing that happens to their source can change them."""

import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator

from suffice.datasets.rows import Row


class SpooledRows:
    def __init__(self, rows: Iterable[Row]) -> None:
        self._file = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = array("Q")
        for row in rows:
            self._offsets.append(self._file.tell())
            pickle.dump(row, self._file)
        self._file.flush()

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, position: int) -> Row:
        self._file.seek(self._offsets[position])
        row: Row = pickle.load(self._file)
        return row

    def __iter__(self) -> Iterator[Row]:
        return (self[position] for position in range(len(self)))
