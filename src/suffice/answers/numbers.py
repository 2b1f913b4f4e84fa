"""Exact numbers: finding them in tidied text, and one spelling for each value."""

import re
from fractions import Fraction

MOST_DIGITS = 300

_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_NUMBER_WORD = "|".join([*_WORDS, *_SCALES])
_SPELLED = re.compile(
    rf"(minus |negative )?((?:{'|'.join(_WORDS)})\b(?:(?:[ -]| and )(?:{_NUMBER_WORD})\b)*+)"
    r"(?![ -](?:half|third|quarter|f\w+th|point|of)s?\b)",
    re.I,
)
_DECIMAL = (
    r"(?:(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d){1,4},\d{3}|(?:[ ]\d{3})+(?!/))(?!\d)|\d++)"
    r"(?:\.\d++)?|\.\d++)"
)
NUMBER = re.compile(
    rf"""(?P<sign>[-+]\ ?|(?:negative|minus)\ )?
    (?: (?:(?P<whole>\d++)(?:\ ?(?=\\frac\{{\d+\}})|\ (?=\d+/\d)))?
        (?: \\frac\{{(?P<top>-?{_DECIMAL})\}}\{{(?P<bottom>-?{_DECIMAL})\}}
          | (?P<over>{_DECIMAL})\ ?/\ ?(?P<under>-?{_DECIMAL}) )
      | (?P<fixed>\d*+\.\d*+)\\overline\{{(?P<cycle>\d++)\}}
      | (?P<digits>{_DECIMAL})
        (?: (?:[eE]|\ ?(?:\\times|\\cdot|[x*])\ ?10\^)
            (?P<brace>[{{(])?(?P<power>[-+]?\d++)(?(brace)[}})]) )? )
    (?:\ (?P<scale>{"|".join(_SCALES)})\b)?
    (?P<percent>\ ?%|\ per\ ?cent\b)?""",
    re.X | re.A,
)
CANONICAL = re.compile(rf"0|-?[1-9][0-9]{{0,{MOST_DIGITS - 1}}}")


def spell(value: Fraction) -> str:
    """A whole number, a decimal if that is exact and not much longer, or else a fraction."""
    top, bottom = value.as_integer_ratio()
    if bottom == 1:
        return str(top)
    fraction, places = f"{top}/{bottom}", bottom.bit_length()
    scaled, remainder = divmod(abs(top) * 10**places, bottom)
    if remainder:
        return fraction
    whole, part = divmod(scaled, 10**places)
    decimals = str(part).zfill(places).rstrip("0")
    decimal = f"{'-' * (top < 0)}{whole}.{decimals}"
    return decimal if len(decimals) <= 6 or len(decimal) <= len(fraction) + 2 else fraction


def canonical(number: re.Match[str]) -> str | None:
    """The spelling of a match of NUMBER, or None if it is undefined or too large."""
    if CANONICAL.fullmatch(number[0]):
        return number[0]
    if len(number[0]) > MOST_DIGITS or abs(power := int(number["power"] or 0)) > MOST_DIGITS:
        return None
    if number["digits"]:
        value = _decimal(number["digits"])
    elif cycle := number["cycle"]:
        places = len(number["fixed"].partition(".")[2])
        value = _decimal(number["fixed"] + "0")
        value += Fraction(int(cycle), (10 ** len(cycle) - 1) * 10**places)
    elif bottom := _decimal(number["bottom"] or number["under"]):
        value = _decimal(number["top"] or number["over"]) / bottom + int(number["whole"] or 0)
    else:
        return None
    if power := power + _SCALES.get(number["scale"], 0):
        value *= Fraction(10) ** power
    if number["sign"] and number["sign"][0] != "+":
        value = -value
    return spell(value) + "%" * bool(number["percent"])


def leading_number(text: str) -> tuple[str, str] | None:
    """The number that a text starts with, in digits or words, and the text after it."""
    if number := NUMBER.match(text):
        value = canonical(number)
        return (value, text[number.end() :]) if value else None
    if not (words := _SPELLED.match(text, 0, 200)):
        return None
    total = group = 0
    for word in re.split(" and |[ -]", words[2].lower()):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * 10 ** _SCALES[word], 0
        elif word in _WORDS and group % (10 if _WORDS[word] < 10 else 100) == 0:
            group += _WORDS[word]
        else:
            return None  # A list, such as "two and three".
    return str((total + group) * (-1 if words[1] else 1)), text[words.end() :]


def _decimal(text: str) -> Fraction:
    whole, _, part = text.replace(",", "").replace(" ", "").partition(".")
    return Fraction(int(whole + part), 10 ** len(part))
