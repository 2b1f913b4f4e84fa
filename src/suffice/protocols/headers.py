"""What response headers say about rate limits and waiting."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from suffice._messages import Limits

_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"
_PART = re.compile(rf"({_NUMBER})(ms|s|m|h|)")
_DURATION = re.compile(rf"{_NUMBER}|(?:{_NUMBER}(?:ms|s|m|h)){{1,4}}")
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
_LONGEST_USEFUL_RESET = 30


def seconds(duration: str) -> float | None:
    """Read "1.5", "250ms" or "1h2m59.56s"."""
    if not _DURATION.fullmatch(duration := duration.strip()):
        return None
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _PART.findall(duration))


def read_retry_after(headers: Mapping[str, str]) -> float | None:
    """A wait of zero is no advice: obeyed, it would bring every retry straight back."""
    if milliseconds := seconds(headers.get("retry-after-ms", "")):
        return milliseconds / 1000
    value = headers.get("retry-after", "")
    if wait := seconds(value):
        return wait
    try:
        date = parsedate_tz(value)
        return (max(0.0, mktime_tz(date) - time.time()) or None) if date else None
    except (ValueError, OverflowError):
        return None


def read_reset(headers: Mapping[str, str]) -> float | None:
    """The time until a spent limit is whole again, if short. Room comes back well before."""
    waits = [
        seconds(headers.get(f"x-ratelimit-reset-{kind}", "")) or 0
        for kind in ("requests", "tokens", "project-tokens")
        if headers.get(f"x-ratelimit-remaining-{kind}") == "0"
    ]
    return max(waits) if waits and 0 < max(waits) <= _LONGEST_USEFUL_RESET else None


def read_limit(headers: Mapping[str, str], name: str) -> int | None:
    value = headers.get(name, "")
    return int(value) or None if value.isdecimal() and len(value) <= 15 else None


def read_limits(headers: Mapping[str, str], *, per_minute: bool) -> Limits | None:
    """`per_minute` says that the server is known to count by the minute."""
    if "x-ratelimit-limit-requests" not in headers and "x-ratelimit-limit-tokens" not in headers:
        return None

    def limit(kind: str) -> int | None:
        # Other services use these headers for a day's limit, which shows in a long reset.
        if not per_minute and (seconds(headers.get(f"x-ratelimit-reset-{kind}", "")) or 0) > 61:
            return None
        return read_limit(headers, f"x-ratelimit-limit-{kind}")

    tpm = min(filter(None, (limit("tokens"), limit("project-tokens"))), default=None)
    limits = Limits(limit("requests"), tpm)
    return limits if any(limits) else None
