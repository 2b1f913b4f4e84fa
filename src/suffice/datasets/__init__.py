"""Data sets in, results out."""

from suffice.datasets.output import check_not_input, row_writer
from suffice.datasets.reader import read_rows
from suffice.datasets.rows import Row

__all__ = ["Row", "check_not_input", "read_rows", "row_writer"]
