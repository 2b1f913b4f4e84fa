"""Finding a secret in what a server said, however the server has spelt it."""

import re
from collections.abc import Iterable
from html.entities import html5

from yarl import URL

_PUBLIC_FIELDS = frozenset({"api-version"})


def query_secrets(url: URL) -> list[str]:
    """Any value in a query may be a credential, and so may a name that stands alone."""
    return [value or name for name, value in url.query.items() if name not in _PUBLIC_FIELDS]


def pattern_for(secrets: Iterable[str]) -> re.Pattern[str]:
    """It matches each secret as it is, or escaped for a URL, JSON or HTML."""
    spelt = []
    for secret in sorted(filter(None, secrets), key=len, reverse=True):  # One may hold another.
        # A placeholder such as "x" must not be cut out of every word.
        edge = r"\b" if len(secret) < 8 and secret.isalnum() else ""
        spelt.append(edge + "".join(map(_spellings, secret)) + edge)
    return re.compile("|".join(spelt) or "(?!)", re.IGNORECASE)


def _spellings(character: str) -> str:
    ways = []
    for same in " +" if character in " +" else character:  # A query's plus is read as a space.
        code = ord(same)
        ways.append("".join(f"%(?:25)*{byte:02x}" for byte in same.encode(errors="replace")))
        if not (same.isascii() and same.isalnum()):
            names = "".join(f"{name}|" for name, text in html5.items() if text == same)
            ways += [rf"&(?:{names}#0*{code};|#x0*{code:x};)", rf"\\{{1,4}}u{code:04x}"]
            ways.append(rf"\\{{1,4}}{re.escape(same)}")
        ways.append(re.escape(same))
    return f"(?:{'|'.join(ways)})"
