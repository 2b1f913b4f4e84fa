"""What a model's replies have shown about it: their length, and how its server treats a request."""

import math

LONG_REPLY = 32_768
"""Tokens that a model may need if it reasons at length."""


class ReplyStats:
    def __init__(self) -> None:
        self.count = 0
        self.longest = 0.0
        """Completion tokens. It fades, so that one runaway reply isn't remembered for ever."""
        self.typical = 0.0
        self.slowest = 0.0
        self.counts_tokens = True
        self.hidden_prompt = 0
        """Tokens that the server adds to prompts, beyond what any chat template explains."""
        self.ceiling = math.inf
        """The most that the model can write, once it has refused a larger cap."""
        self.most_choices = math.inf

    def saw_reply(self, tokens: int, seconds: float, *, counted: bool, wanted_more: bool) -> None:
        """`wanted_more` says that a cap of our own choosing cut the reply off."""
        self.count += 1
        self.counts_tokens = counted
        wanted = max(tokens, min(4 * tokens, LONG_REPLY)) if wanted_more else tokens
        self.longest = max(wanted, self.longest * 0.999)
        self.typical += (tokens - self.typical) * (0.1 if self.typical else 1)
        self.slowest = max(seconds, self.slowest * 0.99)
        if tokens > self.ceiling:
            self.ceiling = math.inf

    def saw_ceiling(self, tokens: float) -> None:
        self.ceiling = min(self.ceiling, tokens)

    def saw_hidden_prompt(self, more_tokens: int) -> None:
        self.hidden_prompt += max(0, more_tokens)

    def saw_most_choices(self, choices: int) -> None:
        self.most_choices = min(self.most_choices, choices)
