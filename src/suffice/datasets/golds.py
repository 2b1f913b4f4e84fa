"""Gold answers, from the forms in which they are published."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from suffice.datasets.layout import Layout, plain
from suffice.datasets.values import BadRow, text_value
from suffice.errors import InputError

_GSM8K_ENDING = re.compile(r"(?<!#)####(?!#) *([^#\s][^#\n]*)\Z")
_GROUPED_BY_COMMAS = re.compile(r"-?\d+(,\d{3})*(\.\d+)?")


def gold_and_kind(
    published: Any, layout: Layout, delimiter: str | None
) -> tuple[str | None, str | None]:
    if isinstance(published, list) and len(published) == 1:
        published = published[0]
    gold = text_value(published, "the gold answer")
    if ending := _GSM8K_ENDING.search(gold):
        if _GROUPED_BY_COMMAS.fullmatch(ending[1]):
            return ending[1].replace(",", ""), "number"
        return ending[1], layout.kind
    if "\\boxed" in gold or "\\fbox" in gold:
        from suffice.answers import extract_answer

        gold = extract_answer(gold, kind="math") or ""
    elif plain(layout.gold or "") == "solution" and len(gold.split()) > 5:
        gold = ""  # Working, with no answer marked in it.
    elif delimiter and layout.kind != "math":
        gold = _spreadsheet_number(gold, delimiter)
    return gold or None, layout.kind


def _spreadsheet_number(gold: str, delimiter: str) -> str:
    """Undo a spreadsheet's number format. Semicolons come from places with decimal commas."""
    if re.fullmatch(r"-?\d{1,3}([\xa0\u202f']\d{3})+([.,]\d+)?", gold):
        return re.sub(r"[\xa0\u202f']", "", gold).replace(",", ".")
    if delimiter == ";" and re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", gold):
        raise BadRow(
            f"in a file with semicolons, the gold answer {gold} could be a decimal or thousands. "
            f"Write {gold}0 for the decimal, or {re.sub('[.,]', '', gold)}"
        )
    if delimiter == ";" and re.fullmatch(r"-?(\d+(\.\d{3})*,\d+|\d{1,3}(\.\d{3}){2,})", gold):
        return gold.replace(".", "").replace(",", ".")
    if delimiter == "\t" and re.fullmatch(r"-?\d+,\d\d?", gold):
        raise BadRow(
            f"the gold answer {gold} could be a decimal or a list. "
            f"Write {gold.replace(',', '.')} or {gold.replace(',', ', ')}"
        )
    return gold


def gold_letter(published: Any, options: Sequence[str], layout: Layout) -> str | None:
    gold = text_value(published, "the gold answer")
    if not gold:
        return None
    letters = list(ascii_uppercase[: len(options)])
    index = int(gold) if layout.option_list and re.fullmatch(r"\d\d?", gold) else None
    if gold in letters:
        return gold
    if gold in options:
        named = letters[options.index(gold)]
        if index is None or index >= len(options) or options[index] == gold:
            return named
        if not layout.is_mmlu:
            if isinstance(published, str):
                return named
            raise BadRow(
                f"the gold answer {gold} could be option {named} by its text or "
                f"{letters[index]} by its position. Give the letter"
            )
    if index is not None and index < len(options):
        return letters[index]
    if index == len(options):  # Then every other row's gold would be off by one.
        raise InputError(
            f"the gold answer {gold} looks like a position counted from 1. "
            "Give letters, or count from 0."
        )
    if (letter := gold.strip("().").upper()) in letters:
        return letter
    raise BadRow(f"the gold answer {gold[:40]!r} is none of the options. Give its letter")
