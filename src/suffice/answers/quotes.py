"""Quotation marks and brackets that stand around an answer, and are no part of it."""

import re

_CLOSING = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»", "(": ")"}
_CLOSES = re.compile(r"""["'”’»)](?!\w)""")
_LEFT_OPEN = re.compile(r"""(?<![^\s*])(["'“‘«(])[^"'“”‘’«»()\]\n]*\Z""")


def unquoted(text: str) -> str:
    """The text without the marks of a quotation that it starts with, if that is its only one."""
    opening = text[:1]
    if opening == "(" or opening not in _CLOSING:  # A bracket may open a tuple.
        return text
    inside, closing, after = text[1:].rpartition(_CLOSING[opening])
    if not inside or opening in inside or closing in inside or after[:1].isalnum():
        return text
    return inside + after


def within_quotation(before: str, rest: str) -> str:
    """`rest`, as far as the end of any quotation or bracket that is still open `before` it.

    If that ends at once, as in '"The answer is" 6', what follows it is kept instead.
    """
    if not (_CLOSES.search(rest) and (opened := _LEFT_OPEN.search(before))):
        return rest
    opening, closing = opened[1], _CLOSING[opened[1]]
    for mark in _CLOSES.finditer(rest):
        if mark[0] == closing:
            inside = rest[: mark.start()]
            opens, closes = inside.count(opening), inside.count(closing)
            if opens % 2 == 0 if opening == closing else opens == closes:
                return inside or rest[mark.end() :].lstrip(": ") or rest
    return rest
