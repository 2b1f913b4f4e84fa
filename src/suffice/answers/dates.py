"""One spelling for a whole date."""

import re
from contextlib import suppress
from datetime import date

from suffice.answers.text import words

_LONGEST = 50
_WEEKDAY = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.I)
_YEAR_LAST = re.compile(r"(\d\d?)([-./])(\d\d?)\2(\d{4})")


def iso_date(text: str) -> str | None:
    """None unless all of the text is a real date with one meaning, which 04/05/2024 is not."""
    if len(text) > _LONGEST:
        return None
    if weekday := _WEEKDAY.match(text := text.strip(" .")):
        text = text[weekday.end() :]
    spellings = [text]
    if parts := _YEAR_LAST.fullmatch(text):
        first, _, second, year = parts.groups()
        spellings = [f"{year}-{first}-{second}", f"{year}-{second}-{first}"]
    meanings = set()
    for spelling in filter(None, map(words.moment, spellings)):
        with suppress(ValueError):
            meanings.add(date.fromisoformat(spelling).isoformat())
    return meanings.pop() if len(meanings) == 1 else None
