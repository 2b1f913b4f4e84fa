"""Reading numbers and mathematical answers."""

import re

from suffice.answers import numbers
from suffice.answers.notation import tidy
from suffice.answers.replies import (
    Claim,
    abstains,
    first_sentence,
    is_unfinished,
    last_sentences,
    read_claims,
)

_MEASURES = {
    name: names.split()[0]
    for names in (
        "mm millimeter millimetre", "cm centimeter centimetre", "m meter metre",
        "km kilometer kilometre", "in inch inche", "ft foot feet", "yd yard", "mi mile",
        "mg milligram", "g gram", "kg kilogram", "lb pound", "oz ounce",
        "ml milliliter millilitre", "l liter litre", "ms millisecond", "s sec second",
        "min minute", "h hr hour", "day", "week", "month", "year",
    )
    for name in names.split()
}  # fmt: skip
_FUNCTIONS = r"(?:sqrt|(?:arc)?(?:sin|cos|tan)h?|cot|csc|sec(?=[ ({^])|log|ln|exp|pi|mod)(?![a-z])"
_UNIT = re.compile(
    rf"(?<=[\w}})%])(?:(?: ?\\text\{{ |(?:(?<=\d)|(?<=[-^{{]\d\}}))(?<!\}}\{{\d\}}) )"
    rf"(?P<letter>[mgshlL])\b\}}?|(?: |(?<=\d)(?=(?:[ckm]m|kg|ft)\b))"
    rf"(?!{_FUNCTIONS}|(?:or|and)\b)(?:sq\.? |square |cubic )?"
    rf"(?P<word>[a-zA-Z]{{3,}}|[ckm]m|[mk]g|m[lLis]|in|ft|yd|lb|oz|hr)\b"
    rf"| ?\^\\circ(?: ?[CF]\b)?|(?<=\d)(?:st|nd|rd|th)\b)"
    r"(?P<rest>(?: ?\^\{?-?[23]\}?|[ /]+[a-zA-Z]+)*+)$"
)
_WORD = re.compile(rf"(?<![\\a-zA-Z])(?<!begin\{{)(?<!end\{{)(?!{_FUNCTIONS})[a-zA-Z]{{3,}}")
_SMALL_WORDS = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]+ [a-z]{2}| (?:is|of|to|in|at|on|by)\b")
_COUNTS = re.compile(r"\b(?:is|are|was|were|has|have|had|contains|appears) (?!one\b(?! \w+\.?$))")
_HEDGE = re.compile(
    r"(?:(?:about|approximately|approx\.?|around|roughly|exactly|equal to|a total of|that|USD|US"
    r"|Rs\.?|\\approx)(?![a-z]) ?)+"
)
_ASSIGNMENT = re.compile(r"(?:\\?[a-zA-Z]+(?:_\{?\w+\}?)?(?:\([a-z]\))?) ?(?:=|\\approx|\\in\b) ?")
_EQUALS = re.compile(r"=|\\approx")
_ASIDE = re.compile(
    r"[,;]? (?:because|since|which|where|when|if|so|as|but|after|and (?:I|it|this|that)|not|i\.e\.)"
    r"(?= )|(?<=[\w%.}]) \((?![^()]*\) ?[-=+*/^\\(])(?=[^()]*(?:[a-z]{3}|=))"
    r"|(?<=\d) \((?=[^()a-z]*\)\.?$)|—| - (?=[a-zA-Z]{3})"
)
_ALTERNATIVE = re.compile(r"(?: [a-z]+)?,? (?:or|to) (?:maybe |perhaps )?-?\d")
_COMPOUND = re.compile(
    r" (?!(?:in|for|of|per|times|plus|minus)\b)[a-z]{2,},?(?: and)? \d+ [a-z]{2}"
)
_GOES_ON = re.compile(r" ?(?:[-+*/^_:,x] ?[-\d({\\]|[\\^!<>_]|\.?\d|[-+] ?[a-z]\b|pi\b|sqrt)|\(")
_VARIABLE = re.compile(r"(?![kKmgshL]$)[a-z]{1,2}\b(?<!st|nd|rd|th|[ckm]m|kg|ft|ml)")
_INLINE = re.compile(
    r"\$\$(.+?)\$\$|\$(?! )([^$]+)(?<! )\$(?!\d)|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.S
)
BOLD = re.compile(r"\*\*([^*\n]{1,100})(?<!:)\*\*(?!:)")
_IN_PROSE = re.compile(r"(?<![\w.^{/:)])(?:-|\\frac|\.?[0-9])")
_BACKGROUND = re.compile(
    r"\b(?:after|in|for|over|within|per|among|from|out of|on"
    r"|all|the|those|these|away|every|by|than)"
    r"(?: [a-z]+ing)?(?: the| all)? $",
    re.I,
)
_NOT_A_VALUE = re.compile(r"^[#* ]*(?:step \d+\b|\d+[.)](?= |$))|\bstep \d+", re.I)
_CONCLUDES = re.compile(r"\b(?:therefore|thus|hence|so|is|are|equals|get|gives)\b", re.I)
_CHECKS = re.compile(r"\W*(?:to |let's |as a |double.|quick )?(?:check|verif)", re.I)


def is_prose(text: str) -> bool:
    return _WORD.search(text) is not None


def canonical(text: str, units: bool = True) -> str:
    """An answer's canonical text. With `units`, a unit of measure stays part of it."""
    if numbers.CANONICAL.fullmatch(text):
        return text
    text = tidy(text).rstrip(". ,;")
    text = text[hedge.end() :] if (hedge := _HEDGE.match(text)) else text
    if _EQUALS.search(text) or "\\in" in text:
        text = _result(text)
    text, unit = _split_unit(text)
    number = numbers.leading_number(text)
    if number and not number[1]:
        text = number[0]
    return f"{text} \\text{{ {unit}}}" if unit and units else text


def _result(text: str) -> str:
    """The value in "x = 2" or "3 + 4 = 7". A true equation, or a list of them, stays whole."""
    if re.search(r"(?:[,;]| or | and )[^=]*=", text):
        return text
    name = _ASSIGNMENT.match(text)
    sides = _EQUALS.split(text[name.end() :] if name else text)
    if len(sides) == 1:
        recurs = name and re.search(rf"(?<![a-zA-Z\\]){re.escape(name[0][0])}\b", sides[0])
        return text if recurs and "=" in text else sides[0].strip()
    if not name and (
        re.search(r"(?<![a-zA-Z\\])(?!x \d)[a-zA-Z]{1,2}\b", sides[0])
        or re.search(r"(?<![a-zA-Z\\])[a-z]\b", _split_unit(sides[-1].strip())[0])
    ):
        return text
    exact = text.partition("\\approx")[0]
    return exact.rpartition("=")[2].strip() or sides[-1].strip()


def _split_unit(text: str) -> tuple[str, str]:
    if (number := numbers.leading_number(text)) and not number[1]:
        return text, ""
    unit = _UNIT.search(text, len(text) - len(number[1]) if number else 0)
    if not unit:
        return text, ""
    value = text[: unit.start()]
    if is_prose(value) and not (number and len(value) + len(number[1]) == len(text)):
        return text, ""
    if not re.search(r"\d|\\pi", value) and not number:
        return text, ""
    word = (unit["word"] or unit["letter"] or "").lower()
    return value, _MEASURES.get(word) or _MEASURES.get(word.removesuffix("s"), "")


def clause(text: str) -> str:
    """A claim without the explanation that follows it."""
    return _ASIDE.split(first_sentence(text), 1)[0]


def stated_number(text: str) -> str | None:
    """The number that a clause starts with or works out. Empty if it offers several."""
    text = tidy(text)
    text = text[hedge.end() :] if (hedge := _HEDGE.match(text)) else text
    text = _EQUALS.split(text)[-1].strip()
    if not (number := numbers.leading_number(text)):
        return None
    value, rest = number
    if _ALTERNATIVE.match(rest):
        return ""
    if _COMPOUND.match(rest):
        return text.rstrip(". ")  # "2 hours 30 minutes" is not 2.
    if rest.startswith(("^\\circ", " \\text")):
        return value
    return None if _GOES_ON.match(rest) or _VARIABLE.match(rest) else value


def stated_expression(text: str, units: bool) -> str | None:
    """The mathematics that a clause consists of, or starts with."""
    answer = canonical(text, units)
    bare = answer.partition(" \\text{")[0].replace(" and ", ",")
    if answer and not is_prose(bare) and not _SMALL_WORDS.search(bare):
        return answer if re.search(r"\w", answer) else None
    inline = _INLINE.match(text.lstrip("* "))
    return canonical(inline[0], units) or None if inline else None


def number_in(sentence: str) -> str | None:
    """The number that a sentence is about: a bold one, a result, or else the last."""
    if "**" in sentence:
        for bold in reversed(BOLD.findall(sentence)):
            if value := stated_number(bold):
                return value
    text = tidy(_NOT_A_VALUE.sub("", sentence))
    text = _EQUALS.split(re.sub(r"(?<=[a-z\d]) \([^()]*\)(?! ?=)", "", text))[-1]
    found, end = [], 0
    for start in _IN_PROSE.finditer(text):
        if start.start() >= end and (number := numbers.NUMBER.match(text, start.start())):
            end = number.end()
            found.append(number)
    for number in reversed(found):
        if not _BACKGROUND.search(text, max(number.start() - 24, 0), number.start()):
            break
    else:
        if not found:
            spelled = (
                numbers.leading_number(text[verb.end() :]) for verb in _COUNTS.finditer(text)
            )
            return next((number[0] for number in spelled if number), None)
        number = found[-1]
    if re.match(r"[/:.]\d|\^(?!\\circ)| ?\\(?:sqrt|pi)", text[number.end() :]):
        return ""  # Part of a date, a time or an expression.
    return numbers.canonical(number) or ""


def closing_number(text: str) -> str | None:
    """The number in the last sentence that has one."""
    if abstains(text[:80]):
        return None
    for sentence in last_sentences(text):
        if not _CHECKS.match(sentence) and (value := number_in(sentence)) is not None:
            return value
    return None


def closing_expression(text: str, units: bool) -> str | None:
    """The mathematics that is the whole reply, or that a concluding sentence ends with."""
    if len(text) < 200 and "\n" not in text and (whole := stated_expression(text, units)):
        return whole
    sentence = next(last_sentences(text), "").rstrip(".* ")
    formulas = list(_INLINE.finditer(sentence))
    if formulas and formulas[-1].end() == len(sentence) and _CONCLUDES.search(sentence):
        return canonical(formulas[-1][0], units)
    return None


def _claimed_number(claim: Claim) -> str | None:
    if numbers.CANONICAL.fullmatch(plain := claim.text.removesuffix(".")):
        return plain
    text = claim.text if claim.boxed else clause(claim.text)
    if (value := stated_number(text)) is not None:
        return value
    expression = stated_expression(text, units=False)
    if expression and re.search(r"\d|\\pi", expression):
        return expression
    return (number_in(text) or "") if claim.boxed else None


def _claimed_math(claim: Claim) -> str | None:
    if claim.boxed:
        return "" if abstains(claim.text) else canonical(claim.text)
    text = clause(claim.text)
    return stated_expression(text, units=True) or stated_number(text)


def _in_claimed_sentence(claim: Claim) -> str | None:
    return number_in(first_sentence(claim.text))


def read_number(text: str) -> str | None:
    answer = read_claims(text, _claimed_number, _in_claimed_sentence)
    if answer is None:
        answer = closing_number(text)
    if answer is None and len(text) < 40:
        answer = stated_number(text)
    return answer


def formula_in(text: str, units: bool) -> str | None:
    formulas = list(_INLINE.finditer(text))
    return canonical(formulas[-1][0], units) if formulas else None


def _claimed_in_words(claim: Claim) -> str | None:
    text = clause(claim.text)
    if formula := formula_in(text, units=True):
        return formula
    if len(text.split()) <= 3 and not abstains(text):
        return canonical(text)
    return number_in(text)


def read_math(text: str) -> str | None:
    if is_unfinished(text):
        return None
    answer = read_claims(text, _claimed_math, _claimed_in_words)
    if answer is None:
        answer = closing_expression(text, units=True)
    # Working is full of numbers, so only a finished sentence of words can conclude with one.
    if answer is None and text.endswith((".", ".**")):
        sentence = next(last_sentences(text), "")
        if (len(text) < 300 or _CONCLUDES.search(sentence)) and not re.search(r"[\\^]", sentence):
            answer = number_in(sentence)
    return answer
