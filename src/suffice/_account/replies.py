"""How long a model's replies are, and what its server does with an output cap."""

import math

from suffice._messages import Tokens

LONG_REPLY = 32_768
"""Tokens that a model may need if it reasons at length."""


class ReplyStats:
    def __init__(self) -> None:
        self.count = 0
        self.longest = 0.0
        """Completion tokens. It fades, so that one runaway reply isn't remembered for ever."""
        self.typical = 0.0
        self.counts_tokens = True
        """The latest reply came with counts, and they aren't known to leave anything out."""
        self.hides_output = False
        """It has filled a cap with tokens that it neither counted nor showed."""
        self._counts_reasoning = False
        self.cap_trials = 0
        self.keeps_cap: bool | None = None
        """True once a reply has stopped at its cap, and False for good once one has passed it."""
        self.ceiling = math.inf
        """The most that the model can write, once it has refused a larger cap."""
        self.allowed_cap = math.inf
        """The largest cap that the server or account takes, where no cap would be worse."""
        self.tier: str | None = None
        """The service tier that the latest reply named."""

    def saw_billing(self, tokens: Tokens | None, *, hidden: bool, tier: str | None) -> None:
        # A server that counts reasoning may still report none for a reply that was cut off early.
        self._counts_reasoning |= bool(tokens and tokens.reasoning)
        self.hides_output = (hidden or self.hides_output) and not self._counts_reasoning
        self.counts_tokens = tokens is not None and not self.hides_output
        self.tier = tier

    def saw_reply(self, tokens: float) -> None:
        self.count += 1
        self.longest = max(tokens, self.longest * 0.999)
        self.typical += (tokens - self.typical) / min(self.count, 20)
        if tokens > self.ceiling:
            self.ceiling = math.inf

    def saw_cut_short(self, cap: int) -> None:
        """A cap of our own choosing cut a reply off, so it would have been longer."""
        self.longest = max(self.longest, cap, min(4 * cap, LONG_REPLY))
        self.allowed_cap = math.inf  # It may have risen since, as an account's credit does.

    def began_cap_trial(self) -> None:
        self.cap_trials += 1

    def saw_cap(self, *, kept: bool) -> None:
        self.keeps_cap = kept and self.keeps_cap is not False

    def saw_ceiling(self, tokens: float) -> None:
        self.ceiling = min(self.ceiling, tokens)

    def saw_allowed_cap(self, tokens: float) -> None:
        self.allowed_cap = min(self.allowed_cap, tokens)
