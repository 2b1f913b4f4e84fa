"""What suffice shows to people: structured logs, and others' text made safe to print."""

import logging
from functools import cache
from typing import Any

_standard = logging.getLogger("suffice")


def log(level: int, event: str, **fields: object) -> None:
    """To the standard "suffice" logger, which is silent until the application listens."""
    if _standard.isEnabledFor(level) and _standard.hasHandlers():
        _structured().log(level, event, **fields)


@cache
def _structured() -> Any:
    # structlog takes a tenth of a second to import, which silent programs shouldn't pay.
    import structlog

    if structlog.is_configured():
        return structlog.wrap_logger(_standard)
    renderer = structlog.processors.KeyValueRenderer(key_order=["event"])
    return structlog.wrap_logger(_standard, processors=[renderer])


def printable(text: str, width: int | None = None) -> str:
    """One line, with nothing in it that a terminal would obey or that would break an SVG."""
    line = "".join(c if c.isprintable() else " " for c in text)
    return line if width is None or len(line) <= width else line[: width - 1] + "…"
