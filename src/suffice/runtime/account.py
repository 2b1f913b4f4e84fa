"""What all users of one model on one account share: its limiter, and what it has shown so far."""

import math
from collections.abc import Hashable
from functools import lru_cache

from suffice.runtime.limiter import Limiter

UNSEEN_REPLY = 32_768
"""Tokens to allow a model that hasn't replied yet, since it may be one that reasons at length."""


class Account:
    def __init__(self, rpm: int | None, tpm: int | None, concurrency: int) -> None:
        self.limiter = Limiter(rpm, tpm, concurrency)
        self.replied_at = -math.inf
        self.longest = 0.0
        """Completion tokens. It fades, so that one runaway reply isn't remembered for ever."""
        self.typical = 0.0
        self.slowest = 0.0
        self.hidden_prompt = 0
        """Tokens that the server adds to prompts, beyond what any chat template explains."""
        self.ceiling = math.inf
        """The most that the model can write, once it has refused a larger cap."""
        self.most_choices = math.inf

    @property
    def ample_cap(self) -> int:
        """An output cap that the next reply is unlikely to reach."""
        cap = max(2 * self.longest, 64) if self.longest else UNSEEN_REPLY
        return int(min(cap, self.ceiling))

    def saw_reply(self, completion_tokens: int, seconds: float, now: float) -> None:
        self.replied_at = now
        self.longest = max(completion_tokens, self.longest * 0.999, 1)
        self.typical += (completion_tokens - self.typical) * (0.1 if self.typical else 1)
        self.slowest = max(seconds, self.slowest * 0.99)


@lru_cache(maxsize=4096)
def shared_account(_key: Hashable, rpm: int | None, tpm: int | None, concurrency: int) -> Account:
    """The same account for equal Models, even if each call makes its own."""
    return Account(rpm, tpm, concurrency)
