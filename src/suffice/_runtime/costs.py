"""What calls and samples cost: at worst, most likely, and once they have replied."""

import math
from dataclasses import astuple, dataclass
from typing import NamedTuple

from suffice._messages import Reply, Tokens
from suffice._model import Model
from suffice.strategies.arm import Arm

_TEMPLATE_TOKENS = 48
"""What a chat template may add, such as a default system prompt."""
_BYTES_A_TOKEN = 4
_GUESSED_REPLY = 256


@dataclass(slots=True)
class WorstCase:
    """The most that some work can cost, as a straight line in its output cap."""

    tokens: float
    usd: float
    tokens_per_cap: float
    usd_per_cap: float

    def at(self, cap: int) -> tuple[float, float]:
        return self.tokens + cap * self.tokens_per_cap, self.usd + cap * self.usd_per_cap

    def largest_cap(self, tokens: float, usd: float) -> float:
        by_tokens = (tokens - self.tokens) / self.tokens_per_cap
        if self.usd_per_cap:
            return min(by_tokens, (usd - self.usd) / self.usd_per_cap)
        return by_tokens if usd >= self.usd else -1


class Bill(NamedTuple):
    """What one request is booked at."""

    tokens: Tokens
    usd: float | None
    estimated: bool


NO_BILL = Bill(Tokens(0, 0), 0.0, estimated=False)


def prompt_bound(model: Model, size: int) -> int:
    """The most tokens that messages of `size` bytes can count as."""
    return size + _TEMPLATE_TOKENS + model.params_size + model.account.replies.hidden_prompt


def worst_calls(model: Model, prompt: float, calls: int = 1, prompt_per_cap: int = 0) -> WorstCase:
    """Calls whose prompts come to `prompt` tokens, and `prompt_per_cap` times the cap more."""
    if (price := model.price) is None:
        return WorstCase(prompt, 0, prompt_per_cap + calls, 0)
    rates = price.rates(prompt / calls)
    return WorstCase(
        prompt,
        prompt * rates.dearest_prompt + calls * rates.request,
        prompt_per_cap + calls,
        prompt_per_cap * rates.dearest_prompt + calls * rates.dearest_completion,
    )


def worst_sample(arm: Arm, size: int) -> WorstCase:
    """A whole sample on a question of `size` bytes, at its dearest model."""
    calls, quoted, restated = arm.shape
    wording = 400 if quoted else 64
    cases = [
        worst_calls(
            model,
            calls * prompt_bound(model, size + wording) + restated * size,
            calls,
            quoted * _BYTES_A_TOKEN,
        )
        for model in arm.models
    ]
    return cases[0] if len(cases) == 1 else WorstCase(*map(max, *map(astuple, cases)))


def likely_reply(model: Model) -> int:
    typical = model.account.replies.typical or _GUESSED_REPLY
    return math.ceil(min(typical, model.max_tokens or math.inf))


def likely_sample(arm: Arm, size: int) -> tuple[float, float]:
    """A guess at a sample's tokens and dollars, for planning only."""
    calls, quoted, restated = arm.shape
    reply = likely_reply(arm.model)
    prompt = (calls + restated) * size / _BYTES_A_TOKEN + quoted * reply
    return worst_calls(arm.model, prompt, calls).at(reply)


def worst_bill(model: Model, prompt: int, completion: int) -> Bill:
    """For a request that may have been served, though nothing says at what cost."""
    usd = worst_calls(model, prompt).at(completion)[1] if model.price else None
    return Bill(Tokens(prompt, completion), usd, estimated=True)


def reply_bill(model: Model, reply: Reply, prompt: int, cap: int | None) -> Bill:
    """`prompt` and `cap` bound what is booked if the reply has no counts of its own."""
    tokens = reply.tokens
    if tokens is None:
        # Hidden reasoning may have filled the cap.
        tokens = Tokens(prompt, cap * len(reply.choices) if cap else written_tokens(reply))
    usd = None if model.stated_price else reply.usd
    if usd is None and (price := model.price_at(reply.tier)):
        usd = price.of(tokens)
    return Bill(tokens, usd, estimated=reply.tokens is None)


def written_tokens(reply: Reply) -> int:
    """The reply's own count, or else the most that its text can hold."""
    if reply.tokens:
        return reply.tokens.completion
    return sum(len(choice.to_text().encode(errors="replace")) for choice in reply.choices)
