"""From a reply to its canonical answer, and whether two answers are the same."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from suffice.errors import InputError


@dataclass(frozen=True)
class Structured:
    schema: type | Mapping[str, Any]
    fields: Sequence[str] | None = None


Kind: TypeAlias = str | Callable[[str], str | None] | type | Mapping[str, Any] | Structured


@dataclass(frozen=True)
class Reader:
    instruction: str
    extract: Callable[[str], str | None]

    async def match(self, answer: str, known: Collection[str]) -> str:
        return next((other for other in known if other.lower() == answer.lower()), answer)


def _stated(text: str) -> str | None:
    text = text.rpartition("</think>")[2]
    found = re.findall(r"(?i)(?:answer(?: is|:)+|\\boxed\{)\s*([^\n}]+)", text)
    found = found or re.findall(r"-?\d+(?:\.\d+)?", text)
    return found[-1].strip(" .*()") if found else None


def reader_for(kind: Kind, question: str = "") -> Reader:
    if kind in ("auto", "number", "math", "choice", "yesno", "text"):
        return Reader('End with "The answer is" and your answer.', _stated)
    if callable(kind) and not isinstance(kind, type):
        return Reader("", kind)
    raise InputError(f"Unknown kind {kind!r}.")


def extract_answer(text: str, kind: Kind = "auto") -> str | None:
    return reader_for(kind).extract(text)


def same_answer(a: str, b: str, kind: Kind = "auto") -> bool:
    return (extract_answer(a, kind) or a) == (extract_answer(b, kind) or b)
