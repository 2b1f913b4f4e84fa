"""From a reply to its canonical answer, and whether two answers are the same."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from suffice.answers.reader import Reader
from suffice.answers.replies import visible
from suffice.answers.structured import Structured, json_key, json_reader, read_tool_calls
from suffice.errors import InputError

__all__ = ["KINDS", "Kind", "Reader", "Structured", "extract_answer", "reader_for", "same_answer"]

KINDS = ("auto", "number", "math", "choice", "yesno", "text", "tool_call")
_SAME_FOR_ALL = ("number", "yesno", "tool_call")
"""Kinds that are read without regard to the question, so one reader serves all."""

KindName = Literal["auto", "number", "math", "choice", "yesno", "text", "tool_call"]
Kind: TypeAlias = KindName | Callable[[str], str | None] | type | Mapping[str, Any] | Structured
"""One of KINDS, an extractor, a pydantic model, a JSON schema, or `Structured`."""


def reader_for(kind: Kind, question: str = "") -> Reader:
    """How to ask for, extract and compare the answers to one question."""
    if isinstance(kind, str) and kind in KINDS:
        return _named_reader(kind, "" if kind in _SAME_FOR_ALL else question[-8000:])
    if isinstance(kind, Mapping) or hasattr(kind, "model_validate_json"):
        kind = Structured(kind)  # type: ignore[arg-type]
    if isinstance(kind, Structured):
        return json_reader(kind)
    if callable(kind) and not isinstance(kind, type):
        return _users_reader(kind)
    raise InputError(
        f"Unknown kind {kind!r}. Use one of {', '.join(KINDS)}, a function from a reply to its "
        "answer, a pydantic model or a JSON schema."
    )


def extract_answer(text: str, kind: Kind = "auto") -> str | None:
    """A reply's answer as canonical text, or None if it gives no vote."""
    _require_text(text)
    return reader_for(kind).extract(text)


def same_answer(a: str, b: str, kind: Kind = "auto") -> bool:
    """Whether two answers are one vote. This is an equivalence relation."""
    _require_text(a)
    _require_text(b)
    return reader_for(kind).same(a, b)


@lru_cache(maxsize=64)
def _named_reader(kind: str, question: str) -> Reader:
    if kind == "tool_call":
        return Reader("", read_tool_calls, json_key)
    from suffice.answers.kinds import prose_reader  # Its patterns take a while to compile.

    return prose_reader(kind, question)


def _users_reader(extractor: Callable[[str], object]) -> Reader:
    def extract(reply: str) -> str | None:
        answer = extractor(visible(reply))
        return None if answer is None else str(answer) or None

    return Reader("", extract, str)


def _require_text(value: object) -> None:
    if not isinstance(value, str):
        raise InputError(f"Expected text, not {type(value).__name__}.")
