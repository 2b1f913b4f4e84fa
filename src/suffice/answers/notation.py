"""One spelling for the many ways of typesetting the same thing."""

import re

_PLAIN = re.compile(r"[A-Za-z0-9.,+/=()-]*(?: [A-Za-z0-9.,+/=()-]+)*")
_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": "/", "⁄": "/"}
    | {"π": r"\pi ", "∞": r"\infty ", "±": r"\pm ", "≤": r"\le ", "≥": r"\ge ", "≠": r"\ne "}
    | {"∪": r"\cup ", "≈": r"\approx ", "°": r"^\circ ", "θ": r"\theta ", "％": "%", "`": ""}
    | {"½": " 1/2", "⅓": " 1/3", "⅔": " 2/3", "¼": " 1/4", "¾": " 3/4", "⅛": " 1/8"}
    | {"\u2009": r"\,", "\u202f": r"\,", "€": "", "£": "", "¥": "", "₹": "", "。": "."}
    | {chr(0xFF10 + digit): str(digit) for digit in range(10)}
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_TEXT_STYLES = r"text(?:bf|it|rm|normal)?|mbox|mathrm"
_RULES = [
    (needle, re.compile(pattern), replacement)
    for needle, pattern, replacement in [
        ("**", r"(?<=[\w)])\*\*(?=[\d(])", "^"),
        ("*", r"\*\*+|^\*|\*(?=\.?$)", ""),
        ("__", r"__", ""),
        ("$", r"(?<=\$)(\d+(?:\.\d+)?)[kK](?=\.?$| [a-z]{2})", r"\1 thousand"),
        ("$", r"\\?\$", ""),
        ("{,}", r"\{,\}", ","),
        ("\\", r"(?<=\d)(?:,\\!\s?|\\[,; ])(?=\d{3}(?!\d))", ","),
        ("\\", r"(\\\\)|\\[,;: ]|\\q?quad", r"\1 "),
        ("\\", r"(\\\\)|\\[()\[\]!]|\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-z])", r"\1"),
        ("frac", r"\\[dtc]frac", r"\\frac"),
        ("frac", r"\\frac ?(\d)", r"\\frac{\1}"),
        ("frac", r"(\\frac\{\w+\}) ?(\d)", r"\1{\2}"),
        ("{", r"\\(?:mathbf|mathit|boldsymbol|bm|operatorname|boxed)\s?\{([^{}]*)\}", r"\1"),
        # A lone letter after a number would read as a variable, so a unit keeps its wrapper.
        ("{", rf"(?<=[\d}}]) ?\\(?:{_TEXT_STYLES})\s?\{{[ ~]?([mgshlL])\}}", r" \\unit{\1}"),
        ("{", rf"\\(?:{_TEXT_STYLES})\s?\{{([^{{}}]*)\}}", r" \1 "),
        ("\\unit", r"\\unit\{", r"\\text{ "),
        ("\\%", r" ?\\%", "%"),
        ("\\", r"\\(le|ge|ne)q(?:slant)?(?![a-z])", r"\\\1"),
        ("<=", r"<=", r"\\le "),
        (">=", r">=", r"\\ge "),
        ("_{", r"_\{(\w)\}", r"_\1"),
        ("circ", r"\^\{\\circ ?\}", r"^\\circ"),
        ("√", r"√ ?(\d+(?:\.\d+)?|[a-z])", r"\\sqrt{\1}"),
        ("√", r"√", r"\\sqrt"),
        ("~", r"~", " "),
    ]
]


def tidy(text: str) -> str:
    """Drop Markdown, currency signs and LaTeX's styling, and spell symbols in LaTeX."""
    if _PLAIN.fullmatch(text):
        return text
    if not text.isascii():
        text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda up: f"^{{{up[0].translate(_SUPERSCRIPTS)}}}", text)
        text = text.translate(_SYMBOLS)
    text = text.replace("`", "")
    for needle, pattern, replacement in _RULES:
        if needle in text:
            text = pattern.sub(replacement, text)
    return " ".join(text.split())
