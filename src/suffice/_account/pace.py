"""A request rate learnt from 429s, for servers that state no limit or enforce it by the second."""

import math

_SAFETY = 0.97
_PROBE_SECONDS, _PROBE_CALLS = 40, 200
"""The pace passes its estimate after both, and then climbs ever faster."""
_FEWEST_CALLS = 3
_LONG_PAUSE = 3.0
_FRUITLESS_PAUSES = 8
_IDLE_SECONDS, _CALM_SECONDS = 30.0, 180.0


class Pace:
    """Spaces calls evenly, just under the rate that the server seems to admit.

    What it admitted between two pauses is a low estimate of that rate, since the pause is in it.
    The pace at which it refused is a high one. The next pace lies between them.
    """

    def __init__(self) -> None:
        self.next_at = self._last_active = -math.inf
        self._estimate = self._too_fast = math.inf
        self._proven = 0.0
        self._sent = self._early_refusals = 0
        self._admitted = 0
        """From `_since` to the last pause. `_sent` counts from there on."""
        self._since = self._paused_at = self._resumes = -math.inf

    @property
    def rate(self) -> float:
        if self._estimate == math.inf:
            return math.inf
        progress = self._sent / max(_PROBE_CALLS, self._estimate * _PROBE_SECONDS)
        return self._estimate * (_SAFETY + (1 - _SAFETY) * progress**3)

    def is_outdated(self, now: float, *, queued: bool) -> bool:
        """Calls or 429s stopped coming, or slowing down didn't help: they have another cause."""
        idle = not queued and now > self._last_active + _IDLE_SECONDS
        calm = now > self._resumes + _CALM_SECONDS > -math.inf
        return idle or calm or self._early_refusals >= _FRUITLESS_PAUSES

    def sent(self, now: float) -> None:
        self._last_active = now
        self._sent += 1
        gap = 1 / self.rate
        self.next_at = max(self.next_at, now - gap / 8) + gap

    def refused(self, sent_at: float, resumes: float, last_minute: int, rpm: float) -> None:
        if sent_at >= self._resumes:  # Not just one more of the burst that began this pause.
            if self._sent > 1 or self._resumes == -math.inf:
                self._begin_pause(sent_at)
            self._admitted += self._sent
            self._sent = 0
        self._admitted -= 1
        self._resumes = self._last_active = max(self._resumes, resumes)

        if self._resumes - self._paused_at > _LONG_PAUSE:
            self._proven = max(self._proven, last_minute / 60)  # The server counts by the minute.
        if self._admitted >= _FEWEST_CALLS and self._resumes > self._since > -math.inf:
            seen = self._admitted / (self._resumes - self._since)
            high = 2 * seen if self._too_fast == math.inf else self._too_fast
            self._estimate = max(math.sqrt(seen * high), 0.8 * high)
        self._estimate = min(max(self._estimate, self._proven), rpm / 60)

    def _begin_pause(self, now: float) -> None:
        self._too_fast, self._paused_at, self._proven = self.rate, now, 0.0
        if self._too_fast < math.inf:
            early = self._sent < _PROBE_CALLS / 2
            self._early_refusals = max(0, self._early_refusals + (1 if early else -2))
        if self._admitted >= _FEWEST_CALLS or self._since == -math.inf:
            self._since, self._admitted = self._resumes, 0
