"""Samples that other tools took, as recordings.

Each tool's module turns its files into `Exchange`s, and `assembly` reads the answers in them.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from suffice.bench.logs import batch, inspect_ai, lm_eval
from suffice.bench.logs.exchange import Exchange, explained, first_object
from suffice.datasets import Row

__all__ = ["Exchange", "is_log", "read_logs"]


def is_log(path: Path) -> bool:
    if inspect_ai.is_log(path):
        return True
    first = first_object(path)
    return lm_eval.is_log(first) or batch.is_input(first) or batch.is_output(first)


def read_logs(paths: Sequence[Path], golds: Sequence[Row]) -> Iterator[Exchange]:
    """`golds` are for batches, whose files hold none."""
    batches = []
    for path in paths:
        with explained(path):
            if inspect_ai.is_log(path):
                yield from inspect_ai.read(path)
            elif lm_eval.is_log(first_object(path)):
                yield from lm_eval.read(path)
            else:
                batches.append(path)
    yield from batch.read(batches, golds)
