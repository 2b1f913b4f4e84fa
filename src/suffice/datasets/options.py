"""A multiple-choice row's options, and which of them its gold answer names."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from suffice.datasets.golds import is_placeholder
from suffice.datasets.layout import Layout
from suffice.datasets.values import BadRow, is_blank, listed, nested_value, text_value
from suffice.errors import InputError

_BETWEEN_PICKS = re.compile(r"\s*[,;|&/]\s*(?:and\s+)?|\s+and\s+|\s+")


@dataclass(frozen=True, slots=True)
class Options:
    texts: Sequence[str]
    labels: Sequence[str] = ()
    """The file's own names for them, which its gold answers use."""

    @property
    def listing(self) -> str:
        return "\n".join(f"({ascii_uppercase[i]}) {text}" for i, text in enumerate(self.texts))


def options_in(columns: Mapping[str, Any], layout: Layout) -> Options | None:
    given: Any = {label.upper(): columns[name] for label, name in layout.option_columns.items()}
    if layout.option_list and not is_blank(columns[layout.option_list]):
        given = nested_value(columns[layout.option_list], layout.option_list)
    labels: Any = []
    if isinstance(given, dict) and "text" in given:
        given, labels = given["text"], given.get("label")
    elif isinstance(given, dict):
        labels = sorted(given, key=lambda label: (len(str(label)), str(label)))
        given = [given[label] for label in labels]
    elif isinstance(given, list) and all(isinstance(o, dict) and "text" in o for o in given):
        given, labels = [o["text"] for o in given], [o.get("label") for o in given]
    if not isinstance(given, list) or len(given) == 1 or len(given) > 26:
        raise BadRow(f"{layout.option_list!r} must be a JSON list of 2 to 26 options")
    texts = [text_value(option, "an option") for option in given]
    while texts and not texts[-1]:
        texts.pop()
    if not texts:
        return None
    labels = [text_value(label, "a label") for label in labels] if isinstance(labels, list) else []
    # They may be lettered or numbered already. A number needs its space, or 1.5 would lose its 1.
    for own, gap in ((ascii_uppercase, r"\s*"), ([str(n) for n in range(1, 27)], r"\s+")):
        starts = [re.match(rf"\(?{own[i]}[.):]{gap}(?=\S)", text) for i, text in enumerate(texts)]
        if all(starts):
            texts, labels = [start.string[start.end() :] for start in starts if start], list(own)
            break
    return Options(texts, labels[: len(texts)] if all(labels) else [])


def shuffled(question: object, right_first: Sequence[Any]) -> tuple[Options, list[int]]:
    """Order the options by a hash, which unlike `random` is the same in every Python."""
    texts = [text_value(option, "an option") for option in right_first]
    if not texts[0]:
        raise BadRow("the correct answer is empty")
    order = sorted(
        (index for index, text in enumerate(texts) if text),
        key=lambda index: hashlib.sha256(f"{index} {question}".encode()).digest(),
    )
    return Options([texts[index] for index in order]), [order.index(0)]


def right_positions(published: Any, options: Options, layout: Layout) -> list[int]:
    """Of the options that the gold answer names. With several, an answer must name them all."""
    picks = published
    if not isinstance(published, list):
        gold = text_value(published, "the gold answer")
        if not gold or (gold not in options.texts and is_placeholder(gold)):
            return []
        if (position := _position(published, options, layout)) is not None:
            return [position]
        picks = listed(gold) or (list(gold) if _is_run_of_letters(gold) else _picks_in(gold))
    positions = set()
    for pick in picks:
        if (position := _position(pick, options, layout)) is None:
            shown = str(published)[:40]
            raise BadRow(f"the gold answer {shown!r} is none of the options. Give its letter")
        positions.add(position)
    return sorted(positions)


def _is_run_of_letters(gold: str) -> bool:
    """As in ACD. A word such as BAD is out of order."""
    return bool(re.fullmatch("[A-Z]+", gold)) and list(gold) == sorted(set(gold))


def _picks_in(gold: str) -> list[str]:
    # A comma between digits may be a decimal one.
    return [gold] if re.fullmatch(r"\d+[,/]\d+", gold) else _BETWEEN_PICKS.split(gold)


def _position(published: Any, options: Options, layout: Layout) -> int | None:
    gold, texts = text_value(published, "the gold answer"), options.texts
    letters = list(ascii_uppercase[: len(texts)])
    if gold in letters and gold not in options.labels:
        return letters.index(gold)
    by_text = texts.index(gold) if gold in texts else None
    by_place = options.labels.index(gold) if gold in options.labels else None
    is_counted = layout.gold_is_position or (
        layout.option_list and not _are_numbers(options.labels)
    )
    if by_place is not None:
        if layout.option_list or gold in letters:
            return by_place
    elif is_counted and re.fullmatch(r"\d\d?", gold):
        if int(gold) == len(texts) and by_text is None:  # Every other gold would be off by one.
            raise InputError(
                f"the gold answer {gold} looks like a position counted from 1. "
                "Give letters, or count from 0."
            )
        by_place = int(gold) if int(gold) < len(texts) else None
        if by_place is not None and layout.gold_is_position:
            return by_place
        if by_text is not None and isinstance(published, str):
            return by_text
    if by_place is not None:
        if by_text is None or texts[by_place] == gold:
            return by_place
        raise BadRow(
            f"the gold answer {gold} could be option {letters[by_text]} by its text or "
            f"{letters[by_place]} by its position. Give the letter"
        )
    letter = gold.strip("().").upper()
    return letters.index(letter) if by_text is None and letter in letters else by_text


def _are_numbers(labels: Sequence[str]) -> bool:
    return any(label.isdigit() for label in labels)
