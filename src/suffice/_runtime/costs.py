"""What calls and samples cost: at worst, most likely, and once they have replied."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass
from operator import add
from typing import NamedTuple

from suffice._messages import Choice, Reply, Tokens
from suffice._model import Model
from suffice._pricing import Price
from suffice._runtime.send import Attempt
from suffice._tokens import TokenRange, count_text
from suffice.strategies import Shape
from suffice.strategies.arm import Arm

_GUESSED_REPLY = 256
_STRATEGY_WORDING = 12, 80
"""Tokens that a one-call strategy adds to the question, and that a longer one adds to each call."""
_JUDGES_WORDING = 200
_BOUND_OF_QUOTED = 2
"""A reply that is quoted in a later prompt is bounded anew, at about this many times its tokens."""


@dataclass(slots=True)
class WorstCase:
    """The most that some work can cost, as a straight line in its output cap."""

    tokens: float
    usd: float
    tokens_per_cap: float
    usd_per_cap: float

    def __add__(self, other: "WorstCase") -> "WorstCase":
        return WorstCase(*map(add, astuple(self), astuple(other)))

    def at(self, cap: float) -> tuple[float, float]:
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


def worst_calls(model: Model, prompt: float, calls: int = 1, prompt_per_cap: int = 0) -> WorstCase:
    """Calls whose prompts come to `prompt` tokens, and `prompt_per_cap` times the cap more."""
    if (price := _dearest_price(model)) is None:
        return WorstCase(prompt, 0, prompt_per_cap + calls, 0)
    rates = price.rates(prompt / calls)
    return WorstCase(
        prompt,
        prompt * rates.dearest_prompt + calls * rates.request,
        prompt_per_cap + calls,
        prompt_per_cap * rates.dearest_prompt + calls * rates.dearest_completion,
    )


def worst_sample(arm: Arm, shape: Shape, prompt_of: Callable[[Model], TokenRange]) -> WorstCase:
    """Calls of this shape, at the arm's dearest model. `prompt_of` sizes the bare question."""
    wording = _STRATEGY_WORDING[bool(shape.quoted)]
    cases = [
        worst_calls(
            model,
            (shape.calls + shape.restated) * (prompt_of(model).most + wording),
            shape.calls,
            shape.quoted * _BOUND_OF_QUOTED,
        )
        for model in arm.models
    ]
    return cases[0] if len(cases) == 1 else WorstCase(*map(max, *map(astuple, cases)))


def worst_judging(judge: Model, question: int) -> WorstCase:
    """A call that reads a sample's reply. The line is in that reply's cap, since its own is set."""
    verdict = max(judge.max_tokens or 0, likely_reply(judge))
    prompt = question + _JUDGES_WORDING
    call = worst_calls(judge, prompt)
    reading = worst_calls(judge, prompt, prompt_per_cap=_BOUND_OF_QUOTED)
    return WorstCase(
        *call.at(verdict),
        reading.tokens_per_cap - call.tokens_per_cap,
        reading.usd_per_cap - call.usd_per_cap,
    )


def likely_judging(judge: Model, question: int, reply: int) -> tuple[float, float]:
    return worst_calls(judge, question + _JUDGES_WORDING + reply).at(likely_reply(judge))


def likely_reply(model: Model) -> int:
    replies = model.account.replies
    cap = model.max_tokens if replies.keeps_cap is not False else None
    return math.ceil(min(replies.typical or _GUESSED_REPLY, cap or math.inf))


def likely_sample(arm: Arm, prompt: int, like: Model | None = None) -> tuple[float, float]:
    """A guess at a sample's tokens and dollars, for planning only.

    Until the arm's model has replied, its replies are taken to be as long as those of `like`.
    """
    is_unheard = not arm.model.account.replies.typical
    shape, reply = arm.shape, likely_reply(like if like and is_unheard else arm.model)
    prompts = (shape.calls + shape.restated) * prompt + shape.quoted * reply
    return worst_calls(arm.model, prompts, shape.calls).at(reply)


def billed_prompt(model: Model, attempt: Attempt) -> int:
    """The most prompt tokens that a request can be billed. Some servers bill each choice's."""
    return attempt.prompt.most * (1 if model.account.prompts.bills_once else attempt.request.n)


def lost_bill(model: Model, attempt: Attempt) -> Bill:
    """For a request that may have been served, though nothing says at what cost."""
    prompt, completion = (
        billed_prompt(model, attempt),
        attempt.request.n * attempt.completion_tokens,
    )
    usd = worst_calls(model, prompt).at(completion)[1] if model.price else None
    return Bill(Tokens(prompt, completion), usd, estimated=True)


def reply_bill(model: Model, attempt: Attempt, reply: Reply) -> Bill:
    """The reply's own counts, or an upper estimate if it has none that can be believed.

    No text shows that hidden reasoning didn't fill the cap, and a model may reason only on some
    questions. So where spending is limited, such a reply is booked at the whole cap.
    """
    tokens = reply.tokens or Tokens(billed_prompt(model, attempt), 0)
    hides, is_limited = model.account.replies.hides_output, attempt.is_cost_limited
    if estimated := hides or not reply.tokens:
        cap = attempt.request.max_tokens or (attempt.completion_tokens if is_limited else None)
        written = sum(_uncounted(each, cap, is_limited or hides) for each in reply.choices)
        tokens = tokens._replace(completion=max(tokens.completion, written))
    usd = None if model.stated_price else reply.usd
    if usd is None and (price := model.price_at(reply.tier)):
        usd = price.of(tokens, reply.hour_write)
    return Bill(tokens, usd, estimated)


def text_tokens(choice: Choice) -> TokenRange:
    written = choice._replace(opaque=None) if choice.opaque else choice
    return count_text(choice.reasoning + written.to_text())


def _uncounted(choice: Choice, cap: int | None, assume_full: bool) -> int:
    written = text_tokens(choice)
    if cap is None or written.likely > cap:
        return written.most
    if assume_full or choice.finish == "length" or choice.opaque:
        return cap
    return min(written.most, cap)


def _dearest_price(model: Model) -> Price | None:
    """A server may ignore the tier asked for, or serve a dearer one as its last reply did."""
    tier = model.account.replies.tier
    if not (price := model.price) or not (tier or model.tier):
        return price
    served = filter(None, (price, model.price_at(None), model.price_at(tier)))
    return max(served, key=lambda each: each.per_million)
