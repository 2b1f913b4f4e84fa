"""What a vote costs, given how the server bills a prompt that is sent more than once.

The runtime plans by these rules, and replays and analyses charge by them.
"""

from typing import NamedTuple

SHORTEST_CACHED = 1024
"""Providers cache no prompt with fewer tokens."""
_WORTH_SHARING = 0.2
"""Sharing a prompt costs time, so it must save at least this part of a sample's cost."""


class Margins(NamedTuple):
    """What more sampling costs once the prompt has been sent, as parts of a lone sample's cost."""

    sample: float = 1.0
    """One more sample within a round."""
    round: float = 0.0
    """One more round, whatever its size."""


class Billing(NamedTuple):
    """A model's prices per million tokens, and what its server does with a repeated prompt.

    Attributes:
        prompt: The price of input.
        completion: The price of output.
        cached: The price of input that is read from the prompt cache, if there is a cache.
        choices: Whether one request can return several samples and pay for one prompt.
    """

    prompt: float
    completion: float
    cached: float | None = None
    choices: bool = False

    def shares_requests(self, prompt: float, reply: float) -> bool:
        """Whether a round should be one request, for a prompt and replies of these tokens."""
        return self.choices and self._is_worth(prompt * self.prompt, prompt, reply)

    def waits_for_cache(self, prompt: float, reply: float) -> bool:
        """Whether the first request should go alone, so that the others find the prompt cached."""
        return self._is_worth(prompt * self.prompt - self._repeated(prompt), prompt, reply)

    def margins(self, prompt: float, reply: float) -> Margins:
        alone, writing = prompt * self.prompt + reply * self.completion, reply * self.completion
        if self.shares_requests(prompt, reply):
            parts = writing, self._repeated(prompt)
        elif self.waits_for_cache(prompt, reply):
            parts = writing + self._repeated(prompt), 0
        else:
            return Margins()
        # Two figures are enough, and let questions share the controller's cached work.
        return Margins(max(float(f"{parts[0] / alone:.2g}"), 0.001), round(parts[1] / alone, 2))

    def request_cost(self, prompt: float, completion: float, *, repeated: bool = False) -> float:
        """Dollars for one request. `completion` is over all its choices."""
        reading = self._repeated(prompt) if repeated else prompt * self.prompt
        return (reading + completion * self.completion) / 1e6

    def vote_cost(self, prompt: float, reply: float, samples: float = 1) -> float:
        """Dollars for a vote of a size that is fixed beforehand."""
        if self.shares_requests(prompt, reply):
            return self.request_cost(prompt, samples * reply)
        further = self.request_cost(prompt, reply, repeated=self.waits_for_cache(prompt, reply))
        return self.request_cost(prompt, reply) + (samples - 1) * further

    def _repeated(self, prompt: float) -> float:
        is_cached = self.cached is not None and prompt >= SHORTEST_CACHED
        return prompt * (self.cached or 0 if is_cached else self.prompt)

    def _is_worth(self, saving: float, prompt: float, reply: float) -> bool:
        return saving > _WORTH_SHARING * (prompt * self.prompt + reply * self.completion)


Tariff = tuple[float, float] | tuple[float, float, float] | Billing
"""Dollars per million tokens as (in, out) or (in, out, cached), or a whole `Billing`."""
