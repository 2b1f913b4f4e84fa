"""The kinds of answer that are written in prose: how each is asked for, read and compared."""

import re
from collections.abc import Callable, Hashable
from functools import lru_cache, partial

from suffice.answers import auto, maths, words
from suffice.answers.equivalence import math_key
from suffice.answers.notation import tidy
from suffice.answers.quotes import unquoted
from suffice.answers.reader import Reader
from suffice.answers.replies import SPAN, visible

INSTRUCTIONS = {
    "auto": 'End with "The answer is" and your short final answer.',
    "number": 'End with "The answer is" and the number.',
    "math": "Put the final answer, without units, inside \\boxed{...}.",
    "choice": 'End with "The answer is" and the option that you choose.',
    "letter": 'End with "The answer is" and the letter of your option.',
    "yesno": 'End with "The answer is yes" or "The answer is no".',
    "text": 'End with "The answer is" and your answer in a few words.',
}
_ASKS_SEVERAL = re.compile(r"(?:select|choose|list) all|all that|more than one|one or more", re.I)
_ASKS_ORDER = re.compile(r"\b(?:order|sort|arrange|rank|sequence|respectively)", re.I)


def prose_reader(kind: str, question: str) -> Reader:
    options = words.listed_options(question) if kind in ("auto", "choice") else {}
    ordered = kind in ("auto", "math") and _ASKS_ORDER.search(question[-SPAN:]) is not None
    read: Callable[[str], str | None]
    if options or kind == "choice":
        several = kind == "auto" or _ASKS_SEVERAL.search(question) is not None
        kind = "letter" if options else kind
        read = partial(words.read_choice, options=options, several=several)
    elif kind == "auto" and auto.asks_yes_or_no(question):
        read = auto.read_yes_or_no
    elif kind == "auto":
        read = partial(auto.read, question=question, numeric=auto.asks_number(question))
    elif kind == "text":
        read = partial(words.read_text, question=question)
    else:
        read = {"number": maths.read_number, "math": maths.read_math}.get(kind, words.read_yesno)
    return Reader(
        INSTRUCTIONS[kind],
        lambda reply: read(unquoted(visible(reply))) or None,
        lambda answer: answer if len(answer) > 2 * SPAN else _key(answer, kind, ordered),
    )


@lru_cache(maxsize=8192)
def _key(answer: str, kind: str, ordered: bool) -> Hashable:
    answer = answer.strip()
    if kind in ("number", "math"):
        return math_key(answer, ordered, units=kind == "math")
    if kind == "auto":
        short = auto.canonical(answer)
        return ("text", words.fold(answer)) if short is None else math_key(short, ordered, False)
    if kind == "yesno":
        return words.yes_or_no(answer) or words.fold(answer)
    if kind == "text":
        return words.fold(answer)
    return words.fold(words.letters(tidy(answer)) or answer)
