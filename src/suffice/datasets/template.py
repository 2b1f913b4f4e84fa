"""Templates such as "{passage}\\n\\n{question}". They name columns and can compute nothing."""

import re
from collections.abc import Mapping
from functools import lru_cache

_MARK = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")


@lru_cache(maxsize=8)
def fields_in(template: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, _MARK.findall(template))))


def filled(template: str, texts: Mapping[str, str]) -> str:
    """In one pass, so that braces in a cell stay text."""
    return _MARK.sub(lambda mark: texts[mark[1]] if mark[1] else mark[0][0], template).strip()
