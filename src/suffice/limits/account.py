"""What all users of one model on one account share: its limiter, and what it has shown so far."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache

from suffice.limits.limiter import Limiter

LONG_REPLY = 32_768
"""Tokens that a model may need if it reasons at length."""
_SHORT_REPLY = 256
_LULL = 10.0


@dataclass(slots=True)
class Silence:
    """Failures with no reply between them."""

    since: float
    next_attempt: float
    questions: set[int] = field(default_factory=set)


class Account:
    def __init__(self, rpm: int | None, tpm: int | None, concurrency: int) -> None:
        self.limiter = Limiter(rpm, tpm, concurrency)
        self.lobby = Limiter(None, None, max(256, 2 * concurrency))
        """Questions beyond what keeps the backend full wait here, where they weigh little."""
        self.replies = 0
        self.longest = 0.0
        """Completion tokens. It fades, so that one runaway reply isn't remembered for ever."""
        self.ample_cap = LONG_REPLY
        """An output cap that the next reply is unlikely to reach."""
        self.typical = 0.0
        self.slowest = 0.0
        self.counts_tokens = True
        self.hidden_prompt = 0
        """Tokens that the server adds to prompts, beyond what any chat template explains."""
        self.ceiling = math.inf
        """The most that the model can write, once it has refused a larger cap."""
        self.most_choices = math.inf
        self._silence: Silence | None = None

    def saw_reply(self, tokens: int, seconds: float, *, squeezed: bool) -> None:
        """A `squeezed` reply was cut off by a cap of our own choosing, and wanted more."""
        self.replies += 1
        self._silence = None
        wanted = max(tokens, min(4 * tokens, LONG_REPLY)) if squeezed else tokens
        self.longest = max(wanted, self.longest * 0.999)
        self.ample_cap = int(min(max(2 * self.longest, _SHORT_REPLY), self.ceiling))
        self.typical += (tokens - self.typical) * (0.1 if self.typical else 1)
        self.slowest = max(seconds, self.slowest * 0.99)

    def saw_failure(self, question: Hashable, now: float, next_attempt: float) -> Silence:
        silence = self._silence
        if silence is None or now > silence.next_attempt + _LULL:  # Nobody was asking meanwhile.
            silence = self._silence = Silence(now, now)
        silence.next_attempt = max(silence.next_attempt, min(next_attempt, now + 60))
        silence.questions.add(hash(question) % 1024)
        return silence


@lru_cache(maxsize=4096)
def shared_account(_key: Hashable, rpm: int | None, tpm: int | None, concurrency: int) -> Account:
    """The same account for equal Models, even if each call makes its own."""
    return Account(rpm, tpm, concurrency)
