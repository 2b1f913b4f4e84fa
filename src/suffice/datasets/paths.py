"""Columns inside columns, named by dotted paths such as doc.question or turns.0."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from suffice.datasets.layout import plain
from suffice.datasets.reading import Reading
from suffice.datasets.values import BadRow, nested_value


def flattened(columns: Mapping[str, Any], reading: Reading) -> Mapping[str, Any]:
    """The columns, and each nested one that is asked for under its path.

    The members of the question's own object become columns too, since its passage, options and
    gold answer are usually among them.
    """
    question = columns.get("question")
    if isinstance(question, dict) and "stem" in question:  # ARC and OpenBookQA, as first published.
        columns = {**columns, **question, "question": question["stem"]}
        del columns["stem"]
    found, beside, opened = {}, {}, None
    for path in (reading.question_column, *reading.fields, reading.gold_column):
        if not path or "." not in path or path in columns:
            continue
        root, *steps = path.split(".")
        with suppress(LookupError, ValueError, BadRow):
            name = _key(columns, root)
            value = columns[name]
            for step in steps:
                parent = nested_value(value, path)
                value = parent[key := _key(parent, step)]
            found[path] = value
            if path == reading.first_column:
                opened = name
                beside = dict(parent) if isinstance(parent, dict) else {}
                beside.pop(key, None)
    return beside | {name: value for name, value in columns.items() if name != opened} | found


def _key(container: Any, step: str) -> Any:
    if isinstance(container, list):
        return int(step)
    if not isinstance(container, Mapping):
        raise LookupError(step)
    return step if step in container else {plain(str(key)): key for key in container}[plain(step)]
