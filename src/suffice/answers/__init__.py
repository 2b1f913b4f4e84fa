"""From a reply to its answer, and whether two answers are the same."""

from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias, get_args, get_origin

from typing_extensions import TypeForm, TypeVar

from suffice.answers.functions import function_reader
from suffice.answers.reader import Reader
from suffice.answers.structured import Structured, json_reader
from suffice.answers.tools import tool_reader
from suffice.answers.typed import typed_reader
from suffice.errors import InputError

__all__ = ["KINDS", "Kind", "Reader", "Structured", "extract_answer", "reader_for", "same_answer"]

T = TypeVar("T", default=Any)

KindName = Literal["auto", "number", "math", "choice", "yesno", "text", "tool_call"]
KINDS: tuple[KindName, ...] = get_args(KindName)
AUTO: KindName = "auto"
"""By name, since mypy can't tell a default of "auto" from a type in quotes."""
Extractor: TypeAlias = Callable[[str], str | Awaitable[object] | None]
Kind: TypeAlias = KindName | Extractor | TypeForm[T] | Mapping[str, Any] | Structured[T] | Reader
"""One of KINDS, an extractor, a type, a JSON schema, `Structured` or a `Reader`."""


def reader_for(kind: Kind, question: str = "", tools: object = None) -> Reader:
    """How to ask for, extract and compare the answers to a question, which may offer `tools`."""
    if isinstance(kind, Reader):
        return kind
    if kind == "tool_call":
        return tool_reader(tools)
    if isinstance(kind, str) and kind in KINDS:
        return _named_reader(kind, question[-8000:])
    if typed := typed_reader(kind, lambda name: _named_reader(name, question[-8000:])):
        return typed
    if isinstance(kind, Mapping) or hasattr(kind, "model_validate_json"):
        kind = Structured(kind)  # type: ignore[arg-type]
    if isinstance(kind, Structured):
        return json_reader(kind)
    # Types and type hints such as list[str] are callable too, but read nothing.
    is_hint = get_origin(kind) is not None or type(kind).__module__ in ("typing", "types")
    if callable(kind) and not isinstance(kind, type) and not is_hint:
        return function_reader(kind)
    raise InputError(
        f"Unknown kind {kind!r}. Use one of {', '.join(KINDS)}, a function from a reply to its "
        "answer, a Literal or an Enum, a set of either, int, float, Decimal, bool, date, a "
        "pydantic model or a JSON schema."
    )


def extract_answer(text: str, kind: Kind = AUTO) -> str | None:
    """A reply's answer as `Result.answer` would give it, or None if it gives no vote."""
    _require_text(text)
    reader = reader_for(kind)
    vote = reader.extract(text)
    return None if vote is None else reader.value(vote)


def same_answer(a: str, b: str, kind: Kind = AUTO) -> bool:
    """Whether two answers are one vote, when no others compete with them."""
    _require_text(a)
    _require_text(b)
    return reader_for(kind).same(a, b)


@lru_cache(maxsize=64)
def _named_reader(kind: str, question: str) -> Reader:
    from suffice.answers.prose import prose_reader  # Its patterns take a while to compile.

    return prose_reader(kind, question)


def _require_text(value: object) -> None:
    if not isinstance(value, str):
        raise InputError(f"Expected text, not {type(value).__name__}.")
