"""Structured logs, sent to the standard "suffice" logger: silent until the application listens."""

import logging
from functools import cache
from typing import Any

_standard = logging.getLogger("suffice")


def log(level: int, event: str, **fields: object) -> None:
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
