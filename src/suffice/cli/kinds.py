"""What --kind takes: a name, labels, a schema's file, or a type in the user's own module."""

import argparse
import json
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from suffice.answers import KINDS, Kind, reader_for
from suffice.answers.typed import SCALARS
from suffice.errors import InputError

_NAMED: dict[str, Any] = {name: name for name in KINDS} | {t.__name__.lower(): t for t in SCALARS}
FORMS = (
    f"{', '.join(_NAMED)}; one=LABEL,LABEL or any=LABEL,LABEL; a JSON schema's FILE.json; or "
    "MODULE:NAME of a pydantic model, an Enum or any other kind"
)


def kind(text: str) -> Kind:
    try:
        found: Kind = _find(text)
        reader_for(found)
    except (InputError, OSError, ValueError, ImportError, AttributeError) as error:
        raise argparse.ArgumentTypeError(f"{text!r} can't be used: {error}") from None
    return found


def _find(text: str) -> Any:
    how_many, _, listed = text.partition("=")
    if text in _NAMED:
        return _NAMED[text]
    if how_many in ("one", "any"):
        literal: Any = Literal
        labels = literal[tuple(label.strip() for label in listed.split(","))]
        return labels if how_many == "one" else set[labels]  # type: ignore[valid-type]
    if text.endswith(".json"):
        if not isinstance(schema := json.loads(Path(text).read_bytes()), dict):
            raise InputError("a JSON schema is an object")
        return schema
    if ":" not in text:
        raise InputError(f"choose from {FORMS}")
    sys.path.append(str(Path.cwd()))  # A console script doesn't look there by itself.
    return resolve_name(text)
