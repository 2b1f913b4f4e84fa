"""Noticing that the traffic or a model has changed, by cumulative sums of evidence (CUSUM)."""

from math import exp, log

_DIFFERENCE_ODDS, _DIFFERENCE_ALARM = 6.0, 5.5
_TAKEN_ODDS, _TAKEN_ALARM = 8.0, 12.0
"""The change in odds that is looked for, and the log likelihood ratio that counts as finding it."""
_RAREST = 0.03


class Changes:
    """Watches two things: checks that differ, and how often stand-ins agree, which is free."""

    def __init__(self) -> None:
        self._differing = self._more_taken = self._fewer_taken = 0.0

    @property
    def suspicion(self) -> float:
        """How many times as often to check. It is 1 while nothing looks wrong."""
        return exp(self._differing)

    @property
    def found(self) -> bool:
        taken = max(self._more_taken, self._fewer_taken)
        return self._differing > _DIFFERENCE_ALARM or taken > _TAKEN_ALARM

    def add_check(self, difference: float, expected: float) -> None:
        self._differing = _summed(self._differing, difference, expected, _DIFFERENCE_ODDS)

    def add_question(self, taken: bool, expected: float) -> None:
        self._more_taken = _summed(self._more_taken, taken, expected, _TAKEN_ODDS)
        self._fewer_taken = _summed(self._fewer_taken, not taken, 1 - expected, _TAKEN_ODDS)


def _summed(evidence: float, seen: float, expected: float, odds: float) -> float:
    """The evidence that an event's odds have grown by `odds`, after one more chance to see it."""
    return max(evidence + seen * log(odds) - log(1 + (odds - 1) * max(expected, _RAREST)), 0)
