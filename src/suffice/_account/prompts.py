"""How a model's server counts a prompt, and how it bills one that is sent more than once."""

import math
import time
from collections.abc import Hashable

_REMEMBERED_SECONDS = 600
_MISSES_OF_NO_CACHE = 4


class PromptStats:
    def __init__(self) -> None:
        self.scale = 1.0
        """The server's count of a prompt, as a multiple of our estimate."""
        self.most_choices = math.inf
        self.bills_once: bool | None = None
        """Whether a request for several choices pays for one prompt. None until one is tried."""
        self.caches: bool | None = None
        self.caches_late = False
        """A prompt can be read from the cache only once its first reply is complete."""
        self.cached_at_first = 0.0
        """The usual part of a new question that is already cached, as a system prompt may be."""
        self._misses = 0
        self._excess: tuple[Hashable, int] = None, 0
        self._hidden, self._hidden_until = 0, -math.inf
        self._missed, self._missed_until = 0.0, -math.inf

    def hidden_tokens(self) -> int:
        """What the server adds to every prompt, beyond any chat template."""
        # It lapses, because a figure that no budget could afford would never be corrected.
        return self._hidden if self._hidden and time.monotonic() < self._hidden_until else 0

    def saw_count(self, question: Hashable, scale: float | None, excess: int) -> None:
        """`excess` is how far the count passed our bound. It takes two questions to believe it."""
        if scale:
            self.scale += (min(max(scale, 0.5), 2) - self.scale) / 4
        earlier, before = self._excess
        if question != earlier:
            self._hidden, self._hidden_until = (
                max(0, min(before, excess)),
                time.monotonic() + _REMEMBERED_SECONDS,
            )
        self._excess = question, excess

    def choices_may_miss(self, seconds: float) -> bool:
        """Whether a request for several has lately outlasted such a deadline.

        It waits for its slowest choice, so it loses them all where separate requests lose one.
        """
        return seconds <= self._missed and time.monotonic() < self._missed_until

    def saw_choices_miss(self, seconds: float) -> None:
        if seconds < math.inf:
            self._missed, self._missed_until = seconds, time.monotonic() + _REMEMBERED_SECONDS

    def saw_most_choices(self, choices: int) -> None:
        self.most_choices = min(self.most_choices, choices)

    def saw_choices_billed(self, *, once: bool) -> None:
        self.bills_once = once

    def saw_first_request(self, cached_part: float) -> None:
        self.cached_at_first += (cached_part - self.cached_at_first) / 8
        self.caches = self.caches or cached_part > 0 or self.caches

    def saw_repeat(self, *, cached: bool, after_reply: bool) -> None:
        """A prompt was sent again, after the first request's reply or only after a wait."""
        if cached:
            self.caches, self._misses = True, 0
        elif not after_reply:
            self.caches_late = True
        else:
            self._misses += 1
            if self._misses >= _MISSES_OF_NO_CACHE:
                self.caches = False
