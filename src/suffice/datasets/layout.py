"""Which column holds what, judged by the columns' names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from string import ascii_lowercase, digits

from suffice.datasets.reading import Reading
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
    ("answers", "golds", "goldanswers", "acceptableanswers"),
)
_ID_NAMES = ("id", "uniqueid", "recordid", "questionid", "problemidx")
_PASSAGE_NAMES = frozenset(
    {"passage", "context", "contexts", "body", "article", "document", "paragraph", "story"}
    | {"premise", "instruction", "input", "text", "inputtext"}
)
_OPTION_LIST_NAMES = ("choices", "options", "answerchoices", "answeroptions", "endings")
_OPTION_PREFIXES = ("option", "choice", "opt", "op")


@dataclass(frozen=True, slots=True)
class Layout:
    question: str | None
    """With a template, the first column that it names."""
    parts: Sequence[str]
    """The question and its passages in the order of sending, or the column of each field."""
    missing: str | None
    """Why a row with these columns has no question."""
    gold: str | None
    id: str | None
    option_list: str | None
    """One column that holds all the options."""
    option_columns: Mapping[str, str]
    """A column for each option, in order, by the letter or number that ends its name."""
    unshuffled_options: Sequence[str]
    """GPQA's columns: the right answer, then the wrong ones."""
    gold_is_position: bool
    """Whether that is known from the publisher, even where an option is the same number."""
    kind: str | None
    names: Sequence[str]

    @property
    def options(self) -> Sequence[str]:
        listed = [self.option_list] if self.option_list else list(self.option_columns.values())
        return self.unshuffled_options or listed

    @property
    def unused(self) -> list[str]:
        used = {*self.parts, *self.options, self.gold, self.id}
        return [name for name in self.names if name not in used]


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    # A final # counts: "Question #" is not the question.
    return re.sub(r"[^\w#]|_", "", name.casefold()).lstrip("#") or name.strip()


def is_question_column(name: str, question_column: str | None) -> bool:
    if question_column is not None:
        return plain(name) in (plain(question_column), plain(question_column.partition(".")[0]))
    return any(plain(name) in group for group in _QUESTION_NAMES)


def is_gold_column(name: str) -> bool:
    return any(plain(name) in group for group in _GOLD_NAMES)


def no_question_column(names: Iterable[str], question_column: str | None) -> str:
    found = ", ".join(repr(name[:40]) for name in list(names)[:20]) or "no columns"
    if question_column is not None:
        return f"no column is named {question_column!r} (found {found})"
    return (
        f"no question column (found {found}). "
        "Head one column 'question', or choose with --question-column or --template"
    )


@lru_cache(maxsize=64)
def find_layout(names: tuple[str, ...], reading: Reading) -> Layout:
    if "stop_reason" in names:  # Our output: these are a model's.
        chosen = {reading.question_column, reading.gold_column, *reading.fields}
        names = tuple(name for name in names if name not in {"answer", "text", "error"} - chosen)
    by_plain = {plain(name): name for name in reversed(names)}
    question, parts, missing = _question_columns(names, by_plain, reading)

    def series(prefix: str, labels: str) -> dict[str, str]:
        present = takewhile(lambda label: prefix + label in by_plain, labels)
        return {label: by_plain[prefix + label] for label in present}

    lettered = [series(prefix, ascii_lowercase) for prefix in ("", *_OPTION_PREFIXES, "answer")]
    numbered = [series(p, labels) for p in _OPTION_PREFIXES for labels in (digits, digits[1:])]
    option_columns = max(lettered + numbered, key=len)
    # Bare columns a and b are more often a sum's terms than options.
    if len(option_columns) < 2 or list(option_columns.values()) == ["a", "b"]:
        option_columns = {}
    wrong = series("incorrectanswer", digits[1:]) or series("distractor", digits[1:])
    right = by_plain.get("correctanswer")
    by_last_step = {**by_plain, **{plain(name.rpartition(".")[2]): name for name in parts}}
    option_list = next(filter(None, map(by_last_step.get, _OPTION_LIST_NAMES)), None)

    gold_names = [*_GOLD_NAMES]
    if option_list or option_columns:
        gold_names += [("cop", "correctoption"), ("label",)]
    elif "instruction" in by_plain:  # Alpaca
        gold_names += [("output",)]
    unsent = names if reading.gold_column else [name for name in names if name not in parts]
    gold = _pick(unsent, gold_names, reading.gold_column, "gold")
    if gold != question and not reading.fields:
        parts = [name for name in parts if name != gold]

    kind = None
    if by_plain.keys() >= {"input", "code", "target"}:  # GSM-Hard
        kind = "number"
    elif by_plain.keys() >= {"problem", "solution"}:  # MATH
        kind = "math"
    return Layout(
        question=question,
        parts=parts,
        missing=missing,
        gold=gold,
        id="id" if "id" in names else next((by_plain[n] for n in _ID_NAMES if n in by_plain), None),
        option_list=option_list,
        option_columns=option_columns,
        unshuffled_options=[right, *wrong.values()] if right and wrong else [],
        # MMLU and MedMCQA
        gold_is_position=by_plain.keys() >= {"subject", "choices"} or plain(gold or "") == "cop",
        kind=kind,
        names=names,
    )


def _question_columns(
    names: Sequence[str], by_plain: Mapping[str, str], reading: Reading
) -> tuple[str | None, list[str], str | None]:
    """A Layout's `question`, `parts` and `missing`."""
    if reading.fields:
        parts = []
        for field in reading.fields:
            if (name := field if field in names else by_plain.get(plain(field))) is None:
                return None, [], no_question_column(names, field)
            parts.append(name)
        return parts[0], parts, None
    # In Alpaca's layout, the input is what the instruction is about, and follows it.
    has_input = by_plain.keys() >= {"instruction", "input"} and reading.question_column is None
    candidates = [name for name in names if not (has_input and plain(name) == "input")]
    question = _pick(candidates, _QUESTION_NAMES, reading.question_column, "question")
    if question is None:
        return None, [], no_question_column(names, reading.question_column)
    passages = [name for name in names if plain(name) in _PASSAGE_NAMES and name != question]
    if plain(question) == "instruction":  # Alpaca's `text` is the whole example, with its output.
        passages = [name for name in passages if not (has_input and plain(name) == "text")]
        return question, [question, *passages], None
    return question, [*passages, question], None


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
