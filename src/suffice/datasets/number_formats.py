"""Numbers as spreadsheets write them into CSV: 1,250.25 in some places and 1.250,25 in others."""

import re
from collections.abc import Callable, Iterable

from suffice.datasets.values import BadRow

_GROUPED_BY_SPACES = re.compile(r"-?\d{1,3}([\xa0\u202f']\d{3})+([.,]\d+)?")
_GROUPED_BY_POINTS = re.compile(r"-?[1-9]\d{0,2}((\.\d{3})+,\d+|(\.\d{3}){2,})")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_DECIMAL_POINT = re.compile(r"-?\d+(,\d{3})*\.\d+|-?\d{1,3}(,\d{3}){2,}")
_EITHER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def decimal_mark(golds: Iterable[tuple[str, str | None]]) -> str | None:
    """The one that a file's golds show, if they agree. Each comes with its row's delimiter."""
    marks = set()
    for gold, delimiter in golds:
        if _EITHER.fullmatch(gold):
            continue
        if _shows_decimal_commas(gold, delimiter):
            marks.add(",")
        elif _DECIMAL_POINT.fullmatch(gold):
            marks.add(".")
    return marks.pop() if len(marks) == 1 else None


def _shows_decimal_commas(gold: str, delimiter: str | None) -> bool:
    """Without semicolons, 10.100.200 may be a version and 2,5 a list."""
    if _GROUPED_BY_POINTS.fullmatch(gold):
        return delimiter == ";" or "," in gold
    return delimiter == ";" and bool(_DECIMAL_COMMA.fullmatch(gold))


def unformatted(gold: str, delimiter: str | None, files_mark: Callable[[], str | None]) -> str:
    """Semicolons come from places with decimal commas. `files_mark` may read the whole file."""
    if delimiter is None:
        return gold
    if _GROUPED_BY_SPACES.fullmatch(gold):
        return re.sub(r"[\xa0\u202f']", "", gold).replace(",", ".")
    with_point = gold.replace(".", "").replace(",", ".")
    if _EITHER.fullmatch(gold):
        if files_mark() == ",":
            return with_point
        # A decimal that was typed has no zero at its end.
        if files_mark() is None and (delimiter == ";" or ("." in gold and gold.endswith("0"))):
            raise BadRow(
                f"the gold answer {gold} could be a decimal or thousands. "
                f"Write {gold}0 for the decimal, or {re.sub('[.,]', '', gold)}"
            )
    elif _GROUPED_BY_POINTS.fullmatch(gold) or _DECIMAL_COMMA.fullmatch(gold):
        if _shows_decimal_commas(gold, delimiter) or files_mark() == ",":
            return with_point
        if delimiter == "\t" and re.search(r",\d\d?$", gold):
            raise BadRow(
                f"the gold answer {gold} could be a decimal or a list. "
                f"Write {with_point} or {gold.replace(',', ', ')}"
            )
    return gold
