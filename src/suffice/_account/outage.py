"""Telling a backend that is down from a few calls that failed."""

import math
from collections.abc import Hashable

_WITNESSES = 3
"""Questions that must fail before the fault is the backend's rather than theirs."""
_LULL = 10.0
_LONGEST_GAP = 60.0


class Outage:
    """The current run of failures with no reply between them."""

    def __init__(self) -> None:
        self.since = math.inf
        self._next_attempt = -math.inf
        self._questions: set[int] = set()

    @property
    def is_widespread(self) -> bool:
        return len(self._questions) >= _WITNESSES

    def saw_reply(self) -> None:
        self._next_attempt = -math.inf

    def saw_failure(self, question: Hashable, now: float, next_attempt: float) -> None:
        # Time in which nobody was asking says nothing about the backend.
        if now > self._next_attempt + _LULL:
            self.since = self._next_attempt = now
            self._questions.clear()
        self._next_attempt = max(self._next_attempt, min(next_attempt, now + _LONGEST_GAP))
        if not self.is_widespread:
            self._questions.add(hash(question))
