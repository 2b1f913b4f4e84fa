"""Comparing answers with a gold one. No controller ever sees the outcome."""

from collections.abc import Iterable

from suffice.answers import Kind, reader_for


def spelt_as_in(
    answers: Iterable[str | None], gold: str | None, kind: Kind, question: str = ""
) -> str | None:
    """The gold answer as `answers` spell it, so that a right answer is an equal string."""
    if gold is None:
        return None
    reader = reader_for(kind, question)
    given = [answer for answer in dict.fromkeys(answers) if answer is not None]
    if gold in given:
        return gold
    return next((answer for answer in given if reader.same(gold, answer)), gold)
