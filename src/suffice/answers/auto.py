"""Reading an answer whose kind isn't known."""

import re

from suffice.answers import maths, numbers, words
from suffice.answers.notation import tidy
from suffice.answers.replies import (
    SPAN,
    Claim,
    abstains,
    is_unfinished,
    last_sentences,
    read_claims,
)

_ASKS_YES_NO = re.compile(
    r"\byes(?: or |/)no\b|(?:^|[.:\n,] ?)(?:is|are|was|were|does|did|has|have|should"
    r"|(?:do|can|could|will|would)(?! you (?:know|tell|help|please|give|find|write|explain)))"
    r" (?:(?! or )[^.?\n]){1,300}\?\s*$",
    re.I,
)
_ASKS_NUMBER = re.compile(
    r"\bhow (?:many|much|old|long|far|fast|tall)\b|\b(?:calculate|compute|evaluate|solve)\b"
    r"|\bwh(?:at|ich) (?:year|number|percent)|\d ?[-+*/×^%] ?\d"
    r"|\b(?:what|find)\b[^.?]{0,40}\b(?:sum|product|value|total|number|area|cost|probability"
    r"|perimeter|volume|length|distance|speed|average|price|remainder)\b",
    re.I,
)
_OPEN_ENDED = re.compile(
    r"\W*(?:please )?(?:explain|write|describe|summari[sz]e|discuss|compose|draft|why)\b", re.I
)
_MONTH = re.compile(rf"\b{words.MONTH}\b")
_NUMBERED_NAME = re.compile(r"^\d+ [A-Z][a-z]{2}|^[A-Z][a-zA-Z]+[ -]?\d+\.?$|^\d+(?:\.\d+){2}")


_CONCLUDES = re.compile(r"\W*(?:So|Therefore|Thus|Hence)\b")


def asks_yes_or_no(question: str) -> bool:
    question = question[-SPAN:]
    asked = _ASKS_YES_NO.search(question)
    return bool(asked) and not re.search(r"\b(?:how|what|which|who)\b[^.?]*\?\s*$", question, re.I)


def asks_number(question: str) -> bool:
    return _ASKS_NUMBER.search(question[-SPAN:]) is not None


def canonical(answer: str) -> str | None:
    """An answer as `read` would give it, or None if it is just text."""
    return _short(Claim(answer, boxed=True)) or None


def read_yes_or_no(text: str) -> str | None:
    """A question can look like a yes-or-no one and still have another answer."""
    return words.read_yesno(text) or read_claims(
        text, lambda c: _short(c) or words.phrase(c.text, 3)
    )


def _short(claim: Claim) -> str | None:
    """A claim that is a number, yes or no, an option or mathematics."""
    if numbers.CANONICAL.fullmatch(plain := claim.text.removesuffix(".")):
        return plain
    text = tidy(claim.text)
    if text[:2].lower() in ("ye", "no") and (said := words.yes_or_no(text)):
        return said
    if re.match(
        r"(?:[Oo]ption |\()?[A-J](?:[).,:]| because| \(| and [A-J]\b| or [A-J]\b|$)|\([a-j]\)\.?$",
        text,
    ):
        lone = re.match(r"[A-J]\. ?(?:[A-Z]\.|[a-z])", text) is None  # Not "J. K. Rowling".
        if lone and (letters := words.letters(text)) is not None:
            return letters
    clause = claim.text if claim.boxed else maths.clause(claim.text)
    plain = tidy(clause)
    if date := words.DATE.match(plain):
        return date[0]
    if _NUMBERED_NAME.search(plain) or _MONTH.search(plain):
        return None
    if re.search(r"[\d\\^+=<>]|^-?[a-z](?: ?[-/*] ?[a-z])+$|^\W*(?:[a-z]|pi)\W*$", plain) and (
        formula := maths.stated_expression(clause, False)
    ):
        return formula
    number = numbers.leading_number(plain)
    if number and plain[0].isalpha() and re.match(r" [A-Z]", number[1]):
        return None  # "One Direction"
    return maths.stated_number(clause)


def read(text: str, question: str, numeric: bool) -> str | None:
    def direct(claim: Claim) -> str | None:
        answer = _short(claim)
        if answer is None and (claim.boxed or (not numeric and claim.text.count(" ") < 3)):
            return in_words(claim)
        return answer

    def in_words(claim: Claim) -> str | None:
        clause = maths.clause(claim.text)
        answer = maths.formula_in(clause, units=False)
        if not answer and (numeric or (not claim.boxed and _counts_something(clause))):
            answer = maths.number_in(clause)
        return answer or words.claimed_text(claim, question)

    if is_unfinished(text):
        return None
    answer = read_claims(text, direct, in_words)
    if answer is None and (numeric or not _OPEN_ENDED.match(question)):
        return _unmarked(text, question, numeric)
    return answer


def _counts_something(sentence: str) -> bool:
    """Whether a number follows an ordinary word, unlike one in a name or a date."""
    counted = re.search(r"\b[a-z]+:? [*$€£]*-?\d", sentence)
    return bool(counted) and not (words.DATE.search(sentence) or _MONTH.search(sentence))


def _unmarked(text: str, question: str, numeric: bool) -> str | None:
    if abstains(text[:80]):
        return None
    line = text[-SPAN:].rpartition("\n")[2]
    if line == text:
        bare = line.count(" ") < 4 or re.match(r"\(?[A-J][.)] ", line) is not None
    else:
        bare = line.count(" ") < 4 and not re.search(r"[=\\:]|[a-z]{3}\W+\d|^\W*\w\w?[.)] ", line)
    if bare and (answer := _short(Claim(line))) and not (numeric and answer in ("yes", "no")):
        return answer
    if numeric:
        return maths.closing_expression(text, units=False) or maths.closing_number(text)
    if text.lstrip("*")[:1] in "YyNn" and (answer := words.yes_or_no(text)):
        return answer
    last = next(last_sentences(text), "")
    if "=" in last or "\\" in last or "^" in last or "$" in last:
        concludes = len(text) < SPAN or _CONCLUDES.match(last)
        if concludes and (answer := maths.closing_expression(text, units=False)):
            return answer
    named = words.closing_text(text, question, most_words=3)
    if named and not re.search(r"(?:^|[a-z] )[$€£]?-?\d", named):
        return named
    # An essay can end on a number too, so one counts only in a brief reply or after a sum.
    worked = re.search(r"\d ?= ?\$?-?\d", text[-SPAN:])
    if (len(text) < 200 or worked) and (_counts_something(last) or "=" in last):
        number = maths.closing_number(text)
        if number and (worked or number not in re.findall(r"\d+", question)):
            return number
    return named and (_short(Claim(named)) or named)
