"""Comparing answers with a gold one. No controller ever sees the outcome."""

import re
from collections.abc import Iterable
from fractions import Fraction

from suffice.answers import Kind, reader_for

_UNROUNDED = re.compile(r"-?\d{1,20}\.\d{6,30}")
"""A gold answer that was printed from a float, as GSM-Hard's were."""
_UNIT = re.compile(r"\\(?:text|mbox|mathrm)")
_PLAIN_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30}|/[1-9]\d{0,29})?")


def spelt_as_in(
    answers: Iterable[str | None], gold: str | None, kind: Kind, question: str = ""
) -> str | None:
    """The gold answer as `answers` spell it, so that a right answer is an equal string."""
    if gold is None:
        return None
    given = [answer for answer in dict.fromkeys(answers) if answer is not None]
    if gold in given:
        return gold
    reader = reader_for(kind, question)
    # Maths prompts ask for no units, so a gold answer's own don't count against a bare one.
    bare = reader_for("number", question) if kind == "math" and _UNIT.search(gold) else reader
    for answer in given:
        if (reader if _UNIT.search(answer) else bare).same(gold, answer) or _rounds_to(
            answer, gold
        ):
            return answer
    return gold


def is_right(answer: str | None, golds: Iterable[str], kind: Kind, question: str = "") -> bool:
    return any(spelt_as_in([answer], gold, kind, question) == answer for gold in golds)


def _rounds_to(answer: str, gold: str) -> bool:
    if not (_UNROUNDED.fullmatch(gold) and _PLAIN_NUMBER.fullmatch(answer)):
        return False
    exact = Fraction(gold)
    return abs(Fraction(answer) - exact) <= min(Fraction(1), abs(exact)) / 10_000
