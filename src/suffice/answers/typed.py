"""Kinds of answer that are Python types: labels, numbers, truth values and dates."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Context, Decimal, Inexact
from enum import Enum
from fractions import Fraction
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from suffice.answers.dates import iso_date
from suffice.answers.labels import Labels, label_of
from suffice.answers.reader import FIXED_FORM, Reader
from suffice.answers.schemas import is_model
from suffice.answers.text import words
from suffice.answers.text.stated import head_of

Prose = Callable[[str], Reader]
"""The question's reader for a named kind."""


def _whole(answer: str) -> int:
    number = _number(answer)
    if number.denominator != 1:
        raise ValueError("not a whole number")
    return int(number)


def _exact(answer: str) -> Decimal:
    return Context(1000, traps=[Inexact]).divide(*_number(answer).as_integer_ratio())


def _number(answer: str) -> Fraction:
    if "e" in answer.lower():  # The reader has worked out every exponent that is small enough.
        raise ValueError("not a number")
    return Fraction(answer)


_SCALARS: dict[type, tuple[str, str, Callable[[str], object]]] = {
    int: ("number", "the whole number", _whole),
    float: ("number", "the number, as a decimal", lambda answer: float(_number(answer))),
    Decimal: ("number", "the number, as a decimal", _exact),
    bool: ("yesno", '"yes" or "no"', {"yes": True, "no": False}.__getitem__),
    date: ("text", "the date as YYYY-MM-DD", date.fromisoformat),
}
"""For each type, the kind that reads it, what the prompt asks for, and the answer's value."""
SCALARS = tuple(_SCALARS)


def typed_reader(kind: object, prose: Prose) -> Reader | None:
    """None if the kind is no such type."""
    if isinstance(kind, type) and kind in SCALARS:
        return _scalar_reader(kind, prose)
    members, collection = _labels_in(kind)
    if members is None:
        return None
    labels = Labels(members, prose("text"))
    return labels.several(collection) if collection else labels.one()


def type_name(kind: object) -> str | None:
    """What a store knows such a type by. It must never change."""
    if isinstance(kind, type) and kind in SCALARS:
        return kind.__name__
    members, collection = _labels_in(kind)
    if members is None:
        return None
    return f"{'any' if collection else 'one'} of {json.dumps(list(map(label_of, members)))}"


def as_text(value: Any) -> str:
    """A typed value, such as a gold answer, as its reader understands it."""
    if isinstance(value, set | frozenset):
        return json.dumps(sorted(map(label_of, value)))
    if is_model(type(value)):
        return str(value.model_dump_json(round_trip=True))
    return label_of(value)


def _labels_in(kind: object) -> tuple[Sequence[object] | None, type | None]:
    """The labels, and the type of set that holds them if there is one."""
    kind = _unaliased(kind)
    if (origin := get_origin(kind)) in (set, frozenset) and len(get_args(kind)) == 1:
        return _members(get_args(kind)[0]), origin
    return _members(kind), None


def _members(kind: object) -> Sequence[object] | None:
    kind = _unaliased(kind)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return list(kind)
    if get_origin(kind) is Literal:
        return get_args(kind)
    if get_origin(kind) in (Union, UnionType):
        parts = [_members(part) for part in get_args(kind)]
        if None not in parts:
            return list(dict.fromkeys(member for part in parts for member in part or ()))
    return None


def _unaliased(kind: object) -> object:
    """What a `type` statement stands for."""
    return getattr(kind, "__value__", kind)


def _scalar_reader(kind: type, prose: Prose) -> Reader:
    name, asked_for, convert = _SCALARS[kind]
    base = prose(name)

    def typed(answer: str, _: str = "") -> object:
        try:
            return convert(answer)
        except (ValueError, KeyError, ArithmeticError):
            return None

    def spelt(answer: str) -> str:
        return (iso_date(answer) or iso_date(head_of(answer)) or answer) if kind is date else answer

    def extract(reply: str) -> str | None:
        if (vote := base.extract(reply)) is None:
            return None
        vote = spelt(vote)
        return vote if typed(base.value(vote)) is not None or words.abstains(vote) else None

    return replace(
        base,
        instruction=FIXED_FORM.format(asked_for),
        extract=extract,
        key=lambda answer: base.key(spelt(answer)),
        typed=typed,
    )
