"""Mathematical notation: one way to typeset it, and a key for its structure.

A key is a tree. Its branches are lists, sets, tuples, matrices and relations, and its leaves are
exact numbers, text, or `Expression`s that only algebra can compare.
"""

import re
from collections import Counter
from collections.abc import Hashable
from functools import lru_cache

from suffice.answers.grouping import Expression
from suffice.answers.math import numbers

_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "‑": "-", "‐": "-", "－": "-", "٫": ".", "٬": ",", "．": "."}
    | {"×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": "/", "⁄": "/"}
    | {"π": r"\pi ", "∞": r"\infty ", "±": r"\pm ", "≤": r"\le ", "≥": r"\ge ", "≠": r"\ne "}
    | {"∪": r"\cup ", "≈": r"\approx ", "°": r"^\circ ", "θ": r"\theta ", "％": "%"}
    | {"½": " 1/2", "⅓": " 1/3", "⅔": " 2/3", "¼": " 1/4", "¾": " 3/4", "⅛": " 1/8"}
    | {"\u2009": r"\,", "\u202f": r"\,", "ℝ": r"\mathbb{R}", "℃": r"^\circ C"}
    | {chr(zero + n): str(n) for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xFF10) for n in range(10)}
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_TEXT_STYLES = r"text(?:bf|it|rm|normal)?|mbox|mathrm"
_RULES = [
    (needle, re.compile(pattern), replacement)
    for needle, pattern, replacement in [
        ("**", r"(?<=[\w)])\*\*(?=[\d(])", "^"),
        # Dollar signs in pairs mark a formula. Any other is a currency.
        ("$", r"\$\$|(?<![\\\d])\$((?:[^$\\]|\\.)+)\$(?!\w)", r"\1"),
        ("\\$", r"\\\$", "$"),
        ("{,}", r"(?<![\d.}])(\d+)\{,\}(\d\d?|\d{4,})(?![\d{])", r"\1.\2"),
        ("{,}", r"\{,\}", ","),
        ("\\", r"\\emptyset|\\varnothing|\\\{ ?\\\}", "∅"),
        ("\\", r"(?<=\d)(?:,\\!\s?|\\[,; ])(?=\d{3}(?!\d))", ","),
        ("\\", r"(\\\\)|\\[,;: ]|\\q?quad", r"\1 "),
        ("\\", r"(\\\\)|\\[()\[\]!]|\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-z])", r"\1"),
        ("frac", r"\\[dtc]frac", r"\\frac"),
        ("frac", r"\\frac ?(\d)", r"\\frac{\1}"),
        ("frac", r"(\\frac\{\w+\}) ?(\d)", r"\1{\2}"),
        ("{", r"\\(?:mathbf|mathit|boldsymbol|bm|operatorname|boxed)\s?\{([^{}]*)\}", r"\1"),
        ("{", rf"\\(?:{_TEXT_STYLES})\s?\{{([^{{}}]*)\}}", r" \1 "),
        ("\\%", r" ?\\%", "%"),
        ("\\", r"\\(le|ge|ne)q(?:slant)?(?![a-z])", r"\\\1"),
        ("<=", r"<=", r"\\le "),
        (">=", r">=", r"\\ge "),
        ("_{", r"_\{(\w)\}", r"_\1"),
        ("circ", r"\^\{\\circ ?\}", r"^\\circ"),
        ("√", r"√ ?(\d+(?:\.\d+)?|[a-z])", r"\\sqrt{\1}"),
        ("√", r"√", r"\\sqrt"),
        ("~", r"(?<=.)~", " "),
        ("\\lt", r"\\lt(?![a-z])", "<"),
        ("\\gt", r"\\gt(?![a-z])", ">"),
        ("{array}", r"(?<=begin)\{array\}\{[lcr]+\}|(?<=end)\{array\}", "{matrix}"),
        ("mathbb", r"^\\mathbb ?\{?R\}?$", r"(-\\infty, \\infty)"),
    ]
]
_FUNCTIONS = r"(?:sqrt|(?:arc)?(?:sin|cos|tan)h?|cot|csc|sec(?=[ ({^])|log|ln|exp|pi|mod)(?![a-z])"
_WORD = re.compile(
    rf"(?<![\\a-zA-Z])(?<!begin\{{)(?<!end\{{)(?!{_FUNCTIONS}|and\b)"
    r"(?:[a-zA-Z]{3}|(?:is|of|to|in|at|on|by|no)\b)|[^\0-\u03ff\u2000-\u2bff]"
)
_NAMED = re.compile(
    r"(?:\\angle )?(?:[A-Z]{2,3}|\\?[a-zA-Z]|\\(?:theta|alpha|beta|lambda|mu|phi|omega))"
    r"(?:_\{?\w+\}?)?'?(?:\([a-z\d]\))?|\([a-z](?:, ?[a-z])+\)|\\frac\{[A-Z]+\}\{[A-Z]+\}"
)
_VARIABLE = re.compile(r"(?<![a-zA-Z\\])(?!x \d|(?:of|or|in)\b)[a-zA-Z]{1,2}\b")
_NESTING = r"(?P<open>\\\{|\\begin|[(\[{])|(?P<close>\\\}|\\end|[)\]}])"
_COMMA = re.compile(rf"{_NESTING}|[,;] ?(?:and |or )?| and | or ")
_UNION = re.compile(rf"{_NESTING}|\\cup")
_EQUALS = re.compile(rf"{_NESTING}|(?<![!=])=(?!=)|\\approx|\\in\b")
_RELATION = re.compile(r"(=|<|>|\\[lgn]e(?![a-z]))")
_MATRIX = re.compile(r"[(\[]? ?\\begin\{[pb]?matrix\}(.*)\\end\{[pb]?matrix\} ?[)\]]?")
_MIRRORED = {">": "<", "\\ge": "\\le"}
_NOT_ARITHMETIC = re.compile(
    r"\+?[\d ()]+(?:-\d+)+|\d+(?:/\d+){2,}|\d+/0\d|[^\W\d_]{2,}(?:[-/ ][^\W\d_]+)*|\w(?: \w)+"
    r"|\( ?[\d.]+ ?\)"  # Accounts write a negative amount in brackets.
)


@lru_cache(maxsize=256)  # Finding, comparing and naming a vote each ask.
def tidy(text: str) -> str:
    """Drop LaTeX's styling, and spell symbols in LaTeX."""
    if not text.isascii():
        text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda up: f"^{{{up[0].translate(_SUPERSCRIPTS)}}}", text)
        text = text.translate(_SYMBOLS)
    for needle, pattern, replacement in _RULES:
        if needle in text:
            text = pattern.sub(replacement, text)
    return " ".join(text.split())


def is_formula(text: str) -> bool:
    return not _WORD.search(text) and re.search(r"[\w∅]", text) is not None


def solved(text: str) -> tuple[str, str]:
    """The name and value in "x = 2", or the result of "3 + 4 = 7". An equation stays whole."""
    sides = [side.strip() for side in _split(text, _EQUALS)]
    if len(sides) < 2 or not all(sides):
        return "", text
    if len(sides) > 2 and len(_split(text.partition("=")[2], _COMMA)) > 1:
        return "", text  # Several equations.
    # Of "\sqrt{2} \approx 1.41", the exact side is the answer.
    is_rounded = "\\approx" in text.rpartition("=")[2] and not _NAMED.fullmatch(sides[-2])
    name, value = sides[0], sides[-2 if is_rounded else -1]
    if numbers.NUMBER.fullmatch(name) and _NAMED.fullmatch(value):
        name, value = value, name
    if _NAMED.fullmatch(name):
        recurs = re.search(rf"(?<![a-zA-Z\\]){re.escape(name)}(?![\w'])", value)
        return ("", text) if recurs else (name.replace(" ", ""), value)
    is_sum = re.search(r"\d", name) and re.search(r"[-+*/^!\\(]| x ", name)
    return ("", value) if is_sum and not _VARIABLE.search(name) else ("", text)


def structure(text: str, ordered: bool, depth: int = 6) -> Hashable:
    """The key of a tidied formula. A bare list such as "2, 3" is a set unless `ordered`."""
    text = text.strip()
    number = numbers.quantity(text)
    if number and not number.unit and not re.fullmatch(r"-?\d+,(?:\d\d?|\d{4,})", text):
        return number.number
    if not depth:
        return ("text", text)

    def keys(parts: list[str], ordered: bool = True) -> tuple[Hashable, ...]:
        return tuple(structure(part, ordered, depth - 1) for part in parts)

    if matrix := _MATRIX.fullmatch(text):
        rows = [row for row in matrix[1].split("\\\\") if row.strip()]
        return ("matrix", *(keys(row.split("&")) for row in rows))
    if len(parts := _split(text, _COMMA)) > 1 or (text.count("\\pm") == 1 and parts):
        if len({part.partition("=")[0].strip() for part in parts}) == 1:
            parts = [part.rpartition("=")[2] for part in parts]  # "x = 1, x = 2"
        if not _enclosed(text):
            items = keys(_both_signs(parts))
            return ("list", *items) if ordered else bag(items)
    if len(parts := _split(text, _UNION)) > 1:
        return ("union", frozenset(keys(parts)))
    if re.fullmatch(r"\{[^{}]*,[^{}]*\}", text):
        text = f"\\{text[:-1]}\\}}"  # A set, with its braces unescaped.
    if text.startswith("\\{") and _enclosed(text):
        return bag(tuple(set(keys(_both_signs(_split(text[2:-2], _COMMA) or [text[2:-2]])))))
    if _enclosed(text) and len(parts := _split(text[1:-1], _COMMA)) > 1:
        return (text[0] + text[-1], *keys(parts))
    if len(parts := _RELATION.split(text)) > 1:
        signs, sides = parts[1::2], keys(parts[::2])
        if signs in (["="], ["\\ne"]):
            return (signs[0], frozenset(sides))
        if all(sign in _MIRRORED for sign in signs):
            signs, sides = [_MIRRORED[sign] for sign in reversed(signs)], sides[::-1]
        return (*signs, *sides)
    if text != "pi" and (_NOT_ARITHMETIC.fullmatch(text) or not is_formula(text)):
        return ("text", text)
    return Expression(re.sub(r"(\\[a-zA-Z]+ (?=[a-zA-Z])|\d (?=\d))| ", r"\1", text))


def bag(items: tuple[Hashable, ...]) -> Hashable:
    return ("set", frozenset(Counter(items).items()))


def _both_signs(parts: list[str]) -> list[str]:
    signs = {part: "+-" if part.count("\\pm") == 1 else ["\\pm"] for part in parts}
    return [part.replace("\\pm", sign, 1) for part in parts for sign in signs[part]]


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
