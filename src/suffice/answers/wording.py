"""Telling free wording, which no two samples share, from values, in which a difference counts."""

import re
from collections import Counter
from collections.abc import Sequence

_COMMENTARY = (
    "reasoning|rationale|explanation|justification|thoughts?|thinking|why|summary|comment|notes?"
)
_COMMENTARY_NAME = re.compile(rf"(?:^|_)(?:{_COMMENTARY})$")
_ASKING = f"q|quer(?:y|ies)|search|keywords?|question|prompt|reason|{_COMMENTARY}"
_ASKING_NAME = re.compile(rf"(?:^|_)(?:{_ASKING})$")
"""Text that asks or explains, and so commits the caller to nothing."""
_MESSAGE = "message|body|subject|title|description"
_MESSAGE_NAME = re.compile(rf"(?:^|_)(?:{_MESSAGE})$|^text$")
"""Text for people to read. A short `content` or `old_text` is more often part of a file."""
_WORDY_NAME = re.compile(rf"(?:^|_)(?:text|content|{_MESSAGE}|{_ASKING})$")
_FIGURE = re.compile(r"[-$€£¥]*\d+(?:[.,:/-]\d+)*%?")
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|without)\b|n['\u2019]t\b", re.I)
_VALUE_NAME = re.compile(r"(?:^|_)(?:answer|result|verdict|label|name|address|street)$")
_SQL = re.compile(
    r"\s*(?:(?:with\s.+)?select\s.+\sfrom|insert\s+into|update\s.+\sset|delete\s+from"
    r"|drop\s+table)\s",
    re.I | re.S,
)
_CODE = re.compile(r"[=;{}|<>\\]|\w\(|\s--?\w|(?:^|\s)[.~]?/\w")
_CLAUSE = re.compile(
    r"[.!?\u3002\uff1f]$|\b(?:an?|the|is|are|was|were|has|have|i|we|it|they|this|to)\s", re.I
)
_SMALL_WORD = re.compile(r"(?<!\S)[^\W\dA-Z_]{2,}(?=[\s.,?!]|$)|[\u3040-\u9fff]{5}")
_WORD = re.compile(r"[\u3040-\u9fff]{3}|\S+")
_LOOKED_AT = 400
_PHRASE, _SENTENCE = 3, 12
"""Lengths in words."""


def is_commentary(name: str) -> bool:
    """Whether a field's name says that it explains the answer and is no part of it."""
    return bool(_COMMENTARY_NAME.search(_snake_case(name)))


def what_counts(name: str, value: str) -> str | None:
    """What two calls' arguments must share to be one vote: all of a value, and little of wording.

    Text is a value unless its name says otherwise, since a split costs less than a wrong merge.
    """
    name, start = _snake_case(name), value[:_LOOKED_AT]
    words = len(_SMALL_WORD.findall(start))
    if not words or _length(value) == 1 or not _is_wording(name, value):
        return value
    if _ASKING_NAME.search(name):
        return None
    fewest = _PHRASE if _MESSAGE_NAME.search(name) else _SENTENCE
    is_prose = _WORDY_NAME.search(name) and words >= fewest and not _CODE.search(start)
    if not is_prose and not value.endswith(("?", "\uff1f")):
        return value
    return " ".join([*_FIGURE.findall(value), *["not"] * bool(_NEGATION.search(value))]) or None


def is_worded_freely(name: str, values: Sequence[str]) -> bool:
    """Whether most samples fill a field with a long sentence, or with a phrase of their own."""
    name, counts, half = _snake_case(name), Counter(values), len(values) / 2
    if _VALUE_NAME.search(name) or all(_is_term(name, value) for value in counts):
        return False
    is_scattered = len(counts) > half and max(counts.values()) <= half
    fewest = _PHRASE if is_scattered else _SENTENCE + 1
    return sum(_length(value) >= fewest and _is_wording(name, value) for value in values) > half


def _is_wording(name: str, value: str) -> bool:
    """Names, addresses, amounts, short labels and code are not."""
    start = value[:_LOOKED_AT]
    words = len(_SMALL_WORD.findall(start))
    if _SQL.match(start) or (_CODE.search(start) and words < _SENTENCE):
        return False
    return words >= _PHRASE or bool(_WORDY_NAME.search(name))


def _is_term(name: str, value: str) -> bool:
    """Samples that give different terms, such as diagnoses, disagree."""
    return not (_WORDY_NAME.search(name) or _length(value) >= _SENTENCE or _CLAUSE.search(value))


def _length(value: str) -> int:
    return len(_WORD.findall(value[:_LOOKED_AT]))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
