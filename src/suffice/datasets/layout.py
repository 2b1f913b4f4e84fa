"""Which column holds what, judged by the columns' names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from string import ascii_lowercase

from suffice.errors import InputError

# From the surest to the least sure. Two columns in the first group that matches are ambiguous.
_QUESTION_NAMES = (
    ("question", "questiontext"),
    ("questions", "problem", "messages", "prompt", "input", "instruction", "query"),
    ("text",),
)
_GOLD_NAMES = (
    ("gold", "goldanswer"),
    ("correctanswer", "expectedanswer", "finalanswer", "groundtruth"),
    ("inputanswer",),
    ("answer", "answerkey"),
    ("target", "expected"),
    ("solution",),
)
_ID_NAMES = ("id", "uniqueid", "recordid", "questionid", "problemidx")


@dataclass(frozen=True, slots=True)
class Layout:
    question: str | None
    gold: str | None
    id: str | None
    option_list: str | None
    """One column that holds all the options."""
    option_columns: Sequence[str]
    """A column for each option, in the order of their letters."""
    unshuffled_options: Sequence[str]
    """GPQA's columns: the right answer, then the wrong ones."""
    is_mmlu: bool
    kind: str | None


def plain(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    # A final # counts: "Question #" is not the question.
    return re.sub(r"[^\w#]|_", "", name.casefold()).lstrip("#") or name.strip()


def is_question_column(name: str, question_column: str | None) -> bool:
    if question_column is not None:
        return plain(name) == plain(question_column)
    return any(plain(name) in group for group in _QUESTION_NAMES)


def is_gold_column(name: str) -> bool:
    return any(plain(name) in group for group in _GOLD_NAMES)


def no_question_column(names: Iterable[str], question_column: str | None) -> str:
    found = ", ".join(repr(name[:40]) for name in list(names)[:20]) or "no columns"
    if question_column is not None:
        return f"no column is named {question_column!r} (found {found})"
    return (
        f"no question column (found {found}). "
        "Head one column 'question', or choose one with --question-column"
    )


@lru_cache(maxsize=64)
def find_layout(
    names: tuple[str, ...], question_column: str | None, gold_column: str | None
) -> Layout:
    if "stop_reason" in names and gold_column is None:  # Our output: `answer` is a model's.
        names = tuple(name for name in names if name not in {"answer", "text"})
    by_plain = {plain(name): name for name in reversed(names)}
    question = _pick(names, _QUESTION_NAMES, question_column, "question")
    gold = _pick([name for name in names if name != question], _GOLD_NAMES, gold_column, "gold")

    def series(prefix: str, endings: str) -> list[str]:
        keys = takewhile(by_plain.__contains__, (prefix + ending for ending in endings))
        return [by_plain[key] for key in keys]

    lettered = [series(prefix, ascii_lowercase) for prefix in ("", "option", "choice")]
    numbered = [series(prefix, "123456789") for prefix in ("option", "choice")]
    # Bare columns a and b are more often a sum's terms than options.
    option_columns = max(lettered + numbered, key=len)
    if len(option_columns) < 2 or option_columns == ["a", "b"]:
        option_columns = []
    wrong = series("incorrectanswer", "123456789") if "correctanswer" in by_plain else []

    kind = None
    if by_plain.keys() >= {"input", "code", "target"}:  # GSM-Hard
        kind = "number"
    elif by_plain.keys() >= {"problem", "solution"}:  # MATH
        kind = "math"
    return Layout(
        question=question,
        gold=gold,
        id="id" if "id" in names else next((by_plain[n] for n in _ID_NAMES if n in by_plain), None),
        option_list=by_plain.get("choices") or by_plain.get("options"),
        option_columns=option_columns,
        unshuffled_options=[by_plain["correctanswer"], *wrong] if wrong else [],
        is_mmlu=by_plain.keys() >= {"subject", "choices"},
        kind=kind,
    )


def _pick(
    names: Sequence[str], groups: Sequence[Sequence[str]], chosen: str | None, role: str
) -> str | None:
    if chosen in names:
        return chosen
    for group in groups if chosen is None else [[plain(chosen)]]:
        matches = [name for name in names if plain(name) in group]
        if len(matches) > 1:
            raise InputError(
                f"{matches[0]!r} and {matches[1]!r} could each be the {role} column. "
                f"Choose one with --{role}-column."
            )
        if matches:
            return matches[0]
    return None
