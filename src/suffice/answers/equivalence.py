"""The structure of a mathematical answer: lists, sets, tuples, matrices and relations."""

import re
from collections import Counter
from collections.abc import Hashable

from suffice.answers import maths, numbers, words
from suffice.answers.grouping import Expression, expressions

_MATRIX = re.compile(r"\\begin\{[pb]?matrix\}(.*)\\end\{[pb]?matrix\}")
_NESTING = r"(?P<open>\\\{|\\begin|[(\[{])|(?P<close>\\\}|\\end|[)\]}])"
_COMMA = re.compile(rf"{_NESTING}|[,;] ?(?:and |or )?| and | or ")
_UNION = re.compile(rf"{_NESTING}|\\cup")
_RELATION = re.compile(r"(=|<|>|\\[lgn]e(?![a-z]))")
_MIRRORED = {">": "<", "\\ge": "\\le"}
_NOT_ARITHMETIC = re.compile(r"\d+(?:-\d+)+|\d+(?:/\d+){2,}|[^\W\d_]+(?:[-/ ][^\W\d_]{2,})*")
_DEEPEST = 6
_MOST_EXPRESSIONS = 32


def math_key(answer: str, ordered: bool = False, units: bool = True) -> Hashable:
    """A bare list such as "2, 3" is a set of solutions unless `ordered`."""
    text = maths.canonical(answer, units)
    value, _, unit = text.rpartition(" \\text{ ")
    measured = value and re.fullmatch(r"\w+\}", unit)
    key = _key(value if measured else text, ordered, _DEEPEST)
    if len(expressions(key)) > _MOST_EXPRESSIONS:
        return ("text", text)
    return ("measure", key, unit) if measured else key


def _key(text: str, ordered: bool, depth: int) -> Hashable:
    text = text.strip()
    number = numbers.leading_number(text)
    if number and not number[1]:
        return number[0].removesuffix("%")
    if not depth:
        return ("text", text)

    def keys(parts: list[str], ordered: bool = True) -> tuple[Hashable, ...]:
        return tuple(_key(part, ordered, depth - 1) for part in parts)

    if matrix := _MATRIX.fullmatch(text):
        rows = [row for row in matrix[1].split("\\\\") if row.strip()]
        return ("matrix", *(keys(row.split("&")) for row in rows))
    if len(parts := _split(text, _COMMA)) > 1 or (text.count("\\pm") == 1 and parts):
        if len({part.partition("=")[0].strip() for part in parts}) == 1:
            parts = [part.rpartition("=")[2] for part in parts]  # "x = 1, x = 2"
        if not _enclosed(text):
            items = keys(_both_signs(parts))
            return ("list", *items) if ordered or any(map(maths.is_prose, parts)) else _bag(items)
    if len(parts := _split(text, _UNION)) > 1:
        return ("union", frozenset(keys(parts)))
    if text.startswith("\\{") and _enclosed(text):
        return _bag(tuple(set(keys(_both_signs(_split(text[2:-2], _COMMA) or [text[2:-2]])))))
    if _enclosed(text) and len(parts := _split(text[1:-1], _COMMA)) > 1:
        return (text[0] + text[-1], *keys(parts))
    if len(parts := _RELATION.split(text)) > 1:
        signs, sides = parts[1::2], keys(parts[::2])
        if signs in (["="], ["\\ne"]):
            return (signs[0], frozenset(sides))
        if all(sign in _MIRRORED for sign in signs):
            signs, sides = [_MIRRORED[sign] for sign in reversed(signs)], sides[::-1]
        return (*signs, *sides)
    if option := re.fullmatch(r"\(?([A-Z])\)?", text):
        return ("text", option[1].lower())
    if (
        len(text) > 1
        and text != "pi"
        and (_NOT_ARITHMETIC.fullmatch(text) or _reads_as_words(text))
    ):
        return ("text", words.fold(text))
    return Expression(re.sub(r"(\\[a-zA-Z]+ (?=[a-zA-Z])|\d (?=\d))| ", r"\1", text))


def _reads_as_words(text: str) -> bool:
    return maths.is_prose(text) and (
        not re.search(r"[\\^+]", text) or re.search(r"(?<![\\a-z])[a-zA-Z]{5}", text) is not None
    )


def _bag(items: tuple[Hashable, ...]) -> Hashable:
    return ("set", frozenset(Counter(items).items()))


def _both_signs(parts: list[str]) -> list[str]:
    return [
        part.replace("\\pm", sign, 1)
        for part in parts
        for sign in ("+-" if part.count("\\pm") == 1 else ["\\pm"])
    ]


def _split(text: str, separator: re.Pattern[str]) -> list[str]:
    """Split outside brackets. Empty if the brackets don't nest."""
    parts, start, depth = [], 0, 0
    for mark in separator.finditer(text):
        depth += bool(mark["open"]) - bool(mark["close"])
        if depth < 0:
            return []
        if not depth and not mark["close"]:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [] if depth else [*parts, text[start:]]


def _enclosed(text: str) -> bool:
    """Whether one pair of brackets holds the whole text."""
    brackets = re.fullmatch(r"\\\{(.*)\\\}|[(\[](.*)[)\]]", text)
    return bool(brackets and _split(brackets[1] or brackets[2] or "", _COMMA))
