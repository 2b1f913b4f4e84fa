"""How much a sample reserves, and the output cap that follows from a budget."""

import math
from collections.abc import Sequence
from dataclasses import astuple

from suffice.arm import Arm
from suffice.errors import InputError
from suffice.model import Model
from suffice.runtime.ledger import Demand, Ledger, Purse

SMALLEST_CAP = 16
GENEROUS_CAP = 65_536
"""A derived cap goes above this only for a model that has needed to."""
TEMPLATE_TOKENS = 48
"""What a chat template may add, such as a default system prompt."""
_BYTES_A_TOKEN = 4
_GUESSED_REPLY = 256
_FIRST_CAP = 1024
_BLIND_PARTS = 16
"""Until a model has replied, one such part of a total is staked on caps that are guesses."""
_CALLS_A_MINUTE = 16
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
    return demands[0] if len(demands) == 1 else Demand(*map(max, *map(astuple, demands)))


def likely_reply(model: Model) -> int:
    return math.ceil(min(model.account.typical or _GUESSED_REPLY, model.max_tokens or math.inf))


def likely_cost(arm: Arm, size: int) -> tuple[float, float]:
    """A guess at a sample's tokens and dollars, for planning only."""
    calls, quoted, restated = arm.shape
    reply = likely_reply(arm.model)
    prompt = (calls + restated) * size / _BYTES_A_TOKEN + quoted * reply
    return call_demand(arm.model, prompt, calls).at(reply)


def wanted_cap(
    arm: Arm, demand: Demand, shares: Sequence[tuple[Ledger, float]], *, shared: bool
) -> float:
    """Each ledger comes with the number of parts to divide it in. A part is the cap, unless the
    model's replies call for more: then fewer samples run at once.
    """
    share = min([demand.largest_cap(left.tokens / n, left.usd / n) for left, n in shares])
    cap = 0.0
    for model in arm.models:
        account = model.account
        # A question can afford to learn from a cut-off. A batch would learn it many times at once.
        ample = account.ample_cap if account.replies or shared else _FIRST_CAP
        # Where tokens aren't counted the whole cap is booked, so a generous one is dear.
        generous = min(share, GENEROUS_CAP) if account.counts_tokens else 0
        cap = max(cap, model.max_tokens or max(ample, generous))
    return cap


def fund(
    arm: Arm, demand: Demand, ledgers: Sequence[Ledger], cap: float, least: float, *, shared: bool
) -> Purse | None:
    """Reserve a whole sample, or give None if that has to wait or can't be done."""
    if shared and not (arm.model.max_tokens or arm.model.account.replies):
        total, parts = ledgers[-1], _BLIND_PARTS * (ledgers[-1].purses + 1)
        if total.purses and demand.largest_cap(total.tokens / parts, total.usd / parts) < cap:
            return None
    wanted = cap
    for ledger in ledgers:
        if (fits := ledger.largest_cap(demand)) < wanted:
            if ledger.purses or fits < least:
                return None  # Any samples in flight will hand back most of what they hold.
            cap = min(cap, fits)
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
