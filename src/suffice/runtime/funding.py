"""How much a sample reserves, and the output cap that follows from a budget."""

import math
from collections.abc import Sequence

from suffice.errors import InputError
from suffice.model import Arm, Model
from suffice.runtime.ledger import Demand, Ledger, Purse

SMALLEST_CAP = 16
GENEROUS_CAP = 65_536
"""A derived cap goes above this only for a model that has needed to."""
TEMPLATE_TOKENS = 48
"""What a chat template may add, such as a default system prompt."""
_BYTES_A_TOKEN = 4
_GUESSED_REPLY = 256
_CALLS_A_MINUTE = 32
"""A derived cap leaves room for this many calls under a tokens-a-minute limit."""


def prompt_bound(model: Model, size: int) -> int:
    """The most tokens that messages of `size` bytes can count as."""
    return size + TEMPLATE_TOKENS + model.params_size + model.account.hidden_prompt


def call_demand(model: Model, prompt: float, calls: int = 1, prompt_per_cap: int = 0) -> Demand:
    """Calls whose prompts come to `prompt` tokens, and `prompt_per_cap` times the cap more."""
    if (price := model.price) is None:
        return Demand(prompt, 0, prompt_per_cap + calls, 0)
    rates = price.rates(prompt / calls)
    return Demand(
        prompt,
        prompt * rates.dearest_prompt + calls * rates.request,
        prompt_per_cap + calls,
        prompt_per_cap * rates.dearest_prompt + calls * rates.dearest_completion,
    )


def sample_demand(arm: Arm, size: int) -> Demand:
    """The worst case of a whole sample on a question of `size` bytes, at its dearest model."""
    calls, quoted, restated = arm.shape
    wording = 400 if quoted else 64
    demands = [
        call_demand(
            model,
            calls * prompt_bound(model, size + wording) + restated * size,
            calls,
            quoted * _BYTES_A_TOKEN,
        )
        for model in arm.models
    ]
    return Demand(*map(max, zip(*demands, strict=True)))


def likely_reply(model: Model) -> int:
    return math.ceil(min(model.account.typical or _GUESSED_REPLY, model.max_tokens or math.inf))


def likely_cost(arm: Arm, size: int) -> tuple[float, float]:
    """A guess at a sample's tokens and dollars, for planning only."""
    calls, quoted, restated = arm.shape
    reply = likely_reply(arm.model)
    prompt = (calls + restated) * size / _BYTES_A_TOKEN + quoted * reply
    return call_demand(arm.model, prompt, calls).at(reply)


def fund(
    arm: Arm, demand: Demand, shares: Sequence[tuple[Ledger, float]], least: float, *, last: bool
) -> Purse | None:
    """Reserve a whole sample, or give None if that has to wait or can't be done.

    Each ledger comes with the number of samples that it should be able to hold at once.
    """
    stated = max(model.max_tokens or math.inf for model in arm.models)
    ample = max(model.max_tokens or model.account.ample_cap for model in arm.models)
    share = min(ledger.largest_cap(demand, ways) for ledger, ways in shares)
    cap = min(stated, max(ample, min(share, GENEROUS_CAP)))

    ledgers = [ledger for ledger, _ in shares]
    if short := [ledger for ledger in ledgers if ledger.largest_cap(demand) < cap]:
        if any(ledger.purses for ledger in short):
            return None  # Samples in flight will hand back most of what they hold.
        cap = min(ledger.largest_cap(demand) for ledger in short)
        least = min(stated, max(least, SMALLEST_CAP))
        if cap < least:
            return None
        if stated == math.inf and not arm.model.account.longest and not last:
            cap = max(least, cap / 2)  # A lost first call is booked in full: don't stake it all.
    return Purse(ledgers, int(cap), *demand.at(int(cap)))


def output_cap(model: Model, prompt: int, purse: Purse | None) -> int | None:
    """A call's cap before the budget's last word. None when nothing needs one."""
    account, tpm = model.account, model.account.limiter.tpm
    cap = min(model.max_tokens or math.inf, purse.cap if purse else math.inf)
    if cap == math.inf and model.shared and model.shared.usd:
        cap = max(account.ample_cap, GENEROUS_CAP)  # A worst case to reserve in the shared cap.
    stated_tpm = account.limiter.stated.tpm
    if not model.max_tokens and tpm < math.inf and (cap < math.inf or stated_tpm):
        cap = min(cap, max(min(account.ample_cap, tpm / 2), tpm / _CALLS_A_MINUTE))
    if stated_tpm:
        if stated_tpm - prompt < min(cap, SMALLEST_CAP):
            raise InputError(
                f"The prompt may count as {prompt:,} tokens, which tpm={stated_tpm:,} can never "
                "admit. Shorten it or raise tpm."
            )
        cap = min(cap, stated_tpm - prompt)
    return None if cap == math.inf else int(min(cap, account.ceiling))
