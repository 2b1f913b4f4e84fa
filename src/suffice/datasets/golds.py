"""Gold answers to open questions, from the forms in which they are published."""

import re
from collections.abc import Callable
from typing import Any

from suffice.datasets.layout import Layout, plain
from suffice.datasets.values import BadRow, listed, text_value

_GSM8K_ENDING = re.compile(r"(?<!#)####(?!#) *([^#\s][^#\n]*)\Z")
_GROUPED_BY_COMMAS = re.compile(r"-?\d+(,\d{3})*(\.\d+)?")
_PLACEHOLDER = re.compile(
    r"(?i:n/a|n\.a\.|tbd)|NA|<NA>|NaN|nan|NULL|\\N|[-–—]"
    r"|#(N/A|NV|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|NAME\?)"
)
_WHOLE_REPLY = re.compile(r"answer( is|:)|\\boxed|####", re.IGNORECASE)
_MOST_WORDS = 5
"""A longer text is working or a whole reply, and not the answer alone."""


def is_placeholder(gold: str, question: str = "") -> bool:
    """Whether it stands for a missing value. A question may offer N/A as one of its labels."""
    return bool(_PLACEHOLDER.fullmatch(gold)) and not re.search(
        rf"(?<!\w){re.escape(gold)}(?!\w)", question
    )


def answer_in(reply: str, question: str) -> str:
    """The answer in a gold reply, read as a model's would be. It is empty if there is none."""
    from suffice.answers import reader_for

    if _GSM8K_ENDING.search(reply) or reply.startswith(("{", "[")):
        return reply
    if len(reply.split()) == 1 and ":" not in reply:
        return reply
    reader = reader_for("auto", question)
    if (vote := reader.extract(reply)) is not None:
        return reader.value(vote)
    return reply if len(reply.split()) <= _MOST_WORDS else ""


def golds_and_kind(
    published: Any, question: str, layout: Layout, unformatted: Callable[[str], str]
) -> tuple[list[str], str | None]:
    """Each acceptable answer. `unformatted` undoes the file's way of writing numbers."""
    golds, kind = [], layout.kind
    column = plain(layout.gold or "")
    acceptable = _acceptable(published, is_plural=column.endswith("s"))
    if column == "answers" and any(_WHOLE_REPLY.search(str(each)) for each in acceptable):
        return [], kind  # These are a model's samples.
    for each in acceptable:
        gold = text_value(each, "the gold answer")
        if column == "output":
            gold = answer_in(gold, question)
        if ending := _GSM8K_ENDING.search(gold):
            gold = ending[1]
            if _GROUPED_BY_COMMAS.fullmatch(gold):
                gold, kind = gold.replace(",", ""), "number"
        elif "\\boxed" in gold or "\\fbox" in gold:
            from suffice.answers import extract_answer

            gold = extract_answer(gold, kind="math") or ""
        elif column == "solution" and len(gold.split()) > _MOST_WORDS:
            continue
        elif layout.kind != "math" and isinstance(each, str):
            gold = unformatted(gold)
        if gold and not is_placeholder(gold, question):
            golds.append(gold)
    return list(dict.fromkeys(golds)), kind


def _acceptable(published: Any, *, is_plural: bool) -> list[Any]:
    if isinstance(published, str) and (items := listed(published)) is not None:
        if is_plural:
            return items
        # The text of a list may also be the answer itself, such as what a program prints.
        return [published, *items] if all(isinstance(i, str) for i in items) else [published]
    if isinstance(published, dict):
        if isinstance(published.get("aliases"), list):  # TriviaQA
            return [published.get("value"), *published["aliases"]]
        if isinstance(published.get("text"), list):  # SQuAD
            return list(published["text"])
    if not isinstance(published, list):
        return [published]
    if len(published) > 1 and not is_plural and not any(isinstance(p, str) for p in published):
        raise BadRow(
            f"the gold answer {str(published)[:40]} could be one list or several acceptable "
            "answers. Write one list as text, or name the column 'answers'"
        )
    return published
