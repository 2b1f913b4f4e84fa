"""When two votes in prose are the same. Nothing here sees a reply.

A vote has a value only if all of it is an option, a date, a time, a quantity or a formula. Anything
else is compared as text. A wrong split costs one more sample and a wrong merge gives a confident
wrong answer, so doubt splits. That is why the kind and the question have a say: 3.10 is a number
under "number", and may be a version under "auto".
"""

import re
from collections.abc import Hashable
from functools import cached_property
from math import gcd

from suffice.answers.grouping import Measured, expressions
from suffice.answers.math import notation, numbers
from suffice.answers.math.notation import is_formula, tidy
from suffice.answers.text import words
from suffice.answers.text.question import Question
from suffice.answers.text.stated import SPAN, is_code, unwrapped

_MOST_EXPRESSIONS = 32
_LATEX = re.compile(r"\\(?:text|math|frac|sqrt|[(\[$%,])|\$[^$]+\$(?!\w)|\^\{?\\circ")
_IDENTIFIER = re.compile(r"^[^\\^=]*(?:[A-Z]{2}|(?:[a-zA-Z]|[a-z]{2}-)\d|[A-Z]\b|\d:\d)[^\\^=]*$")
_FORMULA_AND_UNIT = re.compile(r"(.*?[\w})])((?: [a-zA-Z/]+(?:\^\{?\d\}?)?)+|\^\\circ)")
_MARKED_LETTER = re.compile(
    r"\([A-Ja-j]\)$|\(?[A-J]\)(?: |$)|[A-J] \([^()]+\)$|Option [A-J]$"
    r"|[A-J]\. (?:An?|The|It|This|Option) "
)
_STILL_FORMULA = re.compile(r"^(?:and|or|pi|sqrt|sin|cos|tan|ln|log|[a-fi-kn-rt-z])\b|[\\+=(]")
_SUBJECT = re.compile(r"(?:no )?(.+?) (?:is|are|was|can|could)(?: ?not|n?['’]t)?\b")
_NO_TOPIC = {"i", "we", "it", "this", "that", "there", "answer", "question", "information"}
_HOW_MANY = re.compile(r"(?:how many|wie viele|combien de|cuánt[oa]s) ([\w']+)")


def without_latex(text: str) -> str:
    """Other text is left alone, since tidying would change a path or a name such as a~b."""
    return unwrapped(tidy(text)) if _LATEX.search(text) else text


class Keys:
    """The meaning of each answer to one question, under one kind."""

    def __init__(self, kind: str, question: Question) -> None:
        self.kind, self.question = kind, question
        self.options = question.options if kind in ("auto", "choice") else {}

    @cached_property
    def wants(self) -> str | None:
        """The kind that was named, or else what the question shows that it wants."""
        if self.kind not in ("auto", "text"):
            return self.kind
        return "choice" if self.options else self.question.wants

    def key(self, answer: str) -> Hashable:
        answer = answer.strip()
        if is_code(answer):
            return ("text", answer[1:-1].strip())
        if len(answer) > 2 * SPAN:
            return ("text", answer)
        # A gold answer, or a caller's, comes here without having been read from a reply.
        said = unwrapped(without_latex(answer))
        said = self.option(said) or said
        if words.abstains(said) and not self._says_more(said.lower()):
            return ("abstention",)
        if self.wants == "spelling":
            return ("text", said)
        if moment := words.moment(said):
            return ("text", moment)
        if self.kind not in ("choice", "yesno") and (key := self._value_key(said)) is not None:
            return key
        folded = said.upper() if len(said) == 1 and self.kind == "choice" else words.fold(said)
        if len(items := tuple(re.split(r",? and |[,;] ", folded))) > 1:
            return notation.bag(items) if self.question.wants_a_set else ("list", *items)
        return ("text", {"true": "yes", "false": "no"}.get(folded, folded))

    def has_value(self, said: str) -> bool:
        """Whether all of it is an option, a date, a time, a quantity or a formula."""
        said = without_latex(said)
        return bool(self.option(said) or words.moment(said)) or self._value_key(said) is not None

    def _value_key(self, said: str) -> Hashable:
        """None unless all of the answer is a quantity or a formula."""
        name, text = notation.solved(tidy(said))
        if amount := self.quantity(text):
            number = text.partition(" ")[0] if amount.unit else text  # The 3.10 of "3.10 LTS"
            if not amount.is_plain and self.keeps_spelling(number):
                return None
            return self._measured(amount.number, amount, name)
        is_math = self.kind in ("math", "number")
        if self.kind == "text" or (not is_math and text != "pi" and _IDENTIFIER.match(text)):
            return None
        amount = numbers.Quantity("", "")
        if (parts := _FORMULA_AND_UNIT.fullmatch(text)) and re.search(r"\d|\\pi", parts[1]):
            measure = numbers.Quantity("", numbers.unit(parts[2].replace("^\\circ", "°")))
            if measure.is_plain:
                text, amount = parts[1], measure
        if not is_formula(text) and not (is_math and re.search(r"[\\^]", text)):
            return None
        if not is_math and (self.keeps_spelling(text) or (" or " in text and "=" not in text)):
            return None
        is_set = self.question.wants_a_set or is_math or not self.question.text
        key = notation.structure(text, self.question.is_about_order or not is_set)
        is_bearable = len(expressions(key)) <= _MOST_EXPRESSIONS
        return self._measured(key, amount, name) if is_bearable else None

    def _measured(self, value: Hashable, amount: numbers.Quantity, name: str) -> Hashable:
        if not amount.unit:
            return Measured(value, f"{name}=", True) if name else value
        # A bare 0.5 beside 0.5% more likely means 50%.
        is_share = amount.unit == "%" and amount.number.lstrip("-").startswith("0.")
        is_plain = amount.is_plain or self._is_asked_for(amount.unit)
        return Measured(
            value, re.sub(r"(?<=[a-z]{3})s$", "", amount.unit), is_plain and not is_share
        )

    def quantity(self, text: str) -> numbers.Quantity | None:
        if self.kind == "math" and re.fullmatch(r"-?\d+,(?:\d\d?|\d{4,})", text):
            return None  # A list of two.
        if self.kind == "number" and text[-1:].isalpha():
            text = re.sub(r"^([\d.]+)([gmshlL])$", r"\1 \2", text)
        amount = numbers.quantity(text)
        if amount and self.kind != "number" and _STILL_FORMULA.search(amount.unit):
            return None if is_formula(text) else amount
        # "29 pencils left" is "29 pencils", unless the question is about turning.
        if amount and amount.unit and "right" not in self.question.words:
            amount = amount._replace(unit=re.sub(r"(?<=s) (?:left|inch total)$", "", amount.unit))
        return amount

    def keeps_spelling(self, number: str) -> bool:
        """Whether a number may be a code, a version, a date or a score: 02134, 3.10, 10/12."""
        if self.kind != "auto":
            return self.kind == "text"
        if re.fullmatch(r"0\d+", number):
            return self.wants != "number"
        fraction = re.fullmatch(r"([1-9]\d{0,8})/([1-9]\d{0,8})", number)
        if fraction and gcd(*map(int, fraction.groups())) == 1:
            return False  # In lowest terms, it shares its value with no other spelling of its form.
        is_doubtful = (
            re.fullmatch(r"\d+\.\d*[1-9]0+|\d+,\d\d?|\+?\d*[+*/( eE][\d ()*]+", number)
            and self.question.text
        )
        return bool(is_doubtful) and self.wants != "number"

    def _is_asked_for(self, unit: str) -> bool:
        """Whether the question itself supplies the unit, as "How many pencils" does."""
        asked = _HOW_MANY.search(self.question.asking)
        return asked is not None and numbers.unit(asked[1]) in (unit, f"{unit}s")

    def _says_more(self, said: str) -> bool:
        """Whether an abstention may mean something else than "I can't tell what you ask"."""
        offered = set(words.NO_ANSWER_LABEL.findall(self.question.asking))
        if "applicable" in said or (len(offered) > 1 and said in offered):
            return True
        # To "What is wrong?", "The date is not given" is a finding.
        subject = _SUBJECT.match(said)
        named = set(re.findall(r"\w+", subject[1] if subject else "")) - {"the", "of", "for", "s"}
        return bool(named) and named.isdisjoint(self.question.words | _NO_TOPIC)

    def value(self, name: str) -> str:
        """A vote without what the caller's own question or kind already says."""
        if is_code(name):
            return name[1:-1]
        if self.kind not in ("auto", "number", "math") or numbers.INTEGER.fullmatch(name):
            return name
        if len(name) > SPAN or self.wants == "spelling":
            return name
        variable, text = notation.solved(tidy(name))
        if not (amount := self.quantity(text)):
            is_maths = self.wants in ("number", "math") or not self.question.text
            return text if variable and is_maths and is_formula(text) else name
        if self.kind == "number":
            return amount.number if amount.is_one_number else name
        if amount.unit == "%":
            return f"{amount.number}%"
        is_implied = amount.unit == "$" or self._is_asked_for(amount.unit)
        return amount.number if is_implied or (variable and not amount.unit) else name

    def option(self, said: str) -> str | None:
        """The letters, or the yes or no, that a statement amounts to."""
        if self.kind == "yesno" or (self.kind == "auto" and self.wants == "yesno"):
            return words.yes_or_no(said)
        if self.wants == "choice":
            picked = words.letters(said, self.options)
            return words.closing_letter(said, self.options) if picked is None else picked
        if self.kind == "auto" and re.fullmatch(r"(?i:yes|no)", said):
            return said.lower()
        is_marked = self.kind != "text" and _MARKED_LETTER.match(said)
        return words.letters(said, {}) if is_marked else None
