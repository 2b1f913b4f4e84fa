"""Signs that a row holds a passage or options under a name that no layout knows."""

import re
from collections.abc import Mapping
from typing import Any

from suffice.datasets.layout import Layout, plain
from suffice.datasets.questions import last_text
from suffice.datasets.rows import Row

_NOT_FOR_THE_MODEL = re.compile(
    "solution|answer|expla|^exp$|rationale|reason|^cot|thought|think|proof|steps|code|output"
    "|respon|reply|completion|generat|note|comment|feedback|url|link"
)
_SHORTEST_PASSAGE = 80
"""In characters."""


def omission(row: Row, columns: Mapping[str, Any], layout: Layout) -> str | None:
    """What the question seems to lack, and what to do about it."""
    if layout.kind or layout.unshuffled_options:  # A published layout, whose columns are known.
        return None
    question = last_text(row.question)
    own, asked = str(columns[layout.question or ""]).strip(), f"{{{layout.question}}}"
    unused = [name for name in layout.unused if not _NOT_FOR_THE_MODEL.search(plain(name))]
    advice = 'Send {} with --template "{}", or the question alone with --template "{}".'
    for name in unused:
        cell = columns[name]
        is_long = isinstance(cell, str) and len(cell) > max(len(question), _SHORTEST_PASSAGE)
        # A cell that holds the question is a prompt that was made from it.
        if is_long and isinstance(row.question, str) and own not in cell:
            both = f"{{{name}}}\\n\\n{asked}"
            return f"{name!r} may be a passage. " + advice.format("it", both, asked)
    is_letter = re.fullmatch("[A-E]", row.gold or "") and not layout.options
    if is_letter and len(unused) > 2 and not re.search(rf"\b{row.gold}\b", str(row.question)):
        listing = f"{asked}\\n(A) {{{unused[0]}}}\\n(B) ..."
        return "the golds are letters, but no options were found. " + advice.format(
            "them", listing, asked
        )
    return None
