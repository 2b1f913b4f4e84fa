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
_WORDY_NAME = re.compile(
    rf"(?:^|_)(?:message|text|body|content|subject|title|description|{_ASKING})$"
)
_FIGURE = re.compile(r"\d+(?:[.,:/-]\d+)*")
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|without)\b|n['\u2019]t\b", re.I)
_VALUE_NAME = re.compile(r"(?:^|_)(?:answer|result|verdict|label|name|address|street)$")
_CODE = re.compile(
    r"^\s*(?i:select\s.+\sfrom|insert\s+into|update\s.+\sset|delete\s+from|drop\s+table)\s"
    r"|[=;{}|<>\\]|\w\(|\s--?\w|(?:^|\s)[.~]?/\w",
    re.S,
)
_SMALL_WORD = re.compile(r"(?<!\S)[^\W\dA-Z_]{2,}(?=[\s.,?!]|$)|[\u3040-\u9fff]{5}")
_WORD = re.compile(r"[\u3040-\u9fff]{3}|\S+")
_LOOKED_AT = 400
_PHRASE, _SENTENCE = 3, 12
"""Lengths in words."""


def is_commentary(name: str) -> bool:
    """Whether a field's name says that it explains the answer and is no part of it."""
    return bool(_COMMENTARY_NAME.search(_snake_case(name)))


def is_wording(name: str, value: str) -> bool:
    """Names, addresses, amounts, short labels and code are not."""
    start = value[:_LOOKED_AT]
    words = len(_SMALL_WORD.findall(start))
    if _CODE.search(start) and words < _SENTENCE:
        return False
    if _WORDY_NAME.search(_snake_case(name)):
        return " " in start.strip() or words > 0 or start.isalpha()
    return words >= _PHRASE


def what_counts(name: str, value: str) -> str | None:
    """What two calls' arguments must share to be one vote: all of a value, and little of wording.

    A phrase is a value unless its name says otherwise, since a split costs less than a wrong merge.
    """
    if not is_wording(name, value):
        return value
    name, words = _snake_case(name), len(_WORD.findall(value[:_LOOKED_AT]))
    if _ASKING_NAME.search(name):
        return None
    figures = sorted(set(_FIGURE.findall(value)))
    if _WORDY_NAME.search(name):
        return value if words == 1 else " ".join(figures) or None
    if words < _SENTENCE and not value.endswith(("?", "\uff1f")):
        return value
    return " ".join([*figures, *["not"] * bool(_NEGATION.search(value))]) or None


def is_worded_freely(name: str, values: Sequence[str]) -> bool:
    """Whether most samples fill a field with a long sentence, or with a phrase of their own."""
    if _VALUE_NAME.search(_snake_case(name)):
        return False
    counts, half = Counter(values), len(values) / 2
    is_scattered = len(counts) > half and max(counts.values()) <= half
    fewest = _PHRASE if is_scattered else _SENTENCE + 1
    wordy = (v for v in counts if len(_WORD.findall(v[:_LOOKED_AT])) >= fewest)
    return sum(counts[value] for value in wordy if is_wording(name, value)) > half


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
