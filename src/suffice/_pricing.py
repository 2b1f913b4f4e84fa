"""What tokens cost: the user's price, or the one that genai-prices lists."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from suffice._messages import Tokens


@dataclass(slots=True)
class Rates:
    """Dollars a token, for prompts longer than `above`."""

    above: int
    prompt: float
    completion: float
    cached: float
    cache_write: float
    reasoning: float
    request: float = 0.0
    dearest_prompt: float = field(init=False)
    dearest_completion: float = field(init=False)

    def __post_init__(self) -> None:
        self.dearest_prompt = max(self.prompt, self.cache_write)
        self.dearest_completion = max(self.completion, self.reasoning)


class Price(NamedTuple):
    tiers: Sequence[Rates]
    """Longest prompts first."""

    @classmethod
    def flat(cls, prompt: float, completion: float) -> "Price":
        """From dollars per million tokens."""
        prompt, completion = prompt / 1e6, completion / 1e6
        return cls([Rates(-1, prompt, completion, prompt, prompt, completion)])

    @property
    def per_million(self) -> tuple[float, float]:
        """In and out, for a short prompt."""
        rates = self.rates(0)
        return round(rates.prompt * 1e6, 9), round(rates.completion * 1e6, 9)

    def rates(self, prompt_tokens: float) -> Rates:
        for rates in self.tiers:
            if prompt_tokens > rates.above:
                break
        return rates

    def of(self, tokens: Tokens) -> float:
        prompt, completion, reasoning, cached, cache_write = tokens
        rates = self.rates(prompt)
        return (
            max(0, prompt - cached - cache_write) * rates.prompt
            + cached * rates.cached
            + cache_write * rates.cache_write
            + (completion - reasoning) * rates.completion
            + reasoning * rates.reasoning
            + rates.request
        )


def listed_price(name: str, provider: str, url: str | None, tier: str | None) -> Price | None:
    # Listed prices change by date and time of day, so a lookup is kept for a minute only.
    return _look_up(name, provider, url, tier, int(time.time() // 60))


@lru_cache(maxsize=256)
def _look_up(
    name: str, provider: str, url: str | None, tier: str | None, _minute: int
) -> Price | None:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=0, output_tokens=0)
    context = {"service_tier": tier} if tier else None
    # A gateway at an address that the table doesn't know usually passes on the maker's price.
    sellers: list[dict[str, Any]] = [{"provider_api_url": url}] if url else []
    for seller in (*sellers, {"provider_id": provider}):
        try:
            listed = calc_price(usage, name, price_context=context, **seller).model_price
        except LookupError:
            continue
        starts = {t.start for price in vars(listed).values() for t in getattr(price, "tiers", ())}
        return Price([_rates(listed, above) for above in (*sorted(starts, reverse=True), -1)])
    return None


def _rates(listed: Any, above: int) -> Rates:
    def rate(price: Any, otherwise: float = 0.0, per: float = 1e6) -> float:
        if price is None:
            return otherwise
        reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= above]
        return float(reached[-1] if reached else getattr(price, "base", price)) / per

    prompt, completion = rate(listed.input_mtok), rate(listed.output_mtok)
    return Rates(
        above,
        prompt,
        completion,
        cached=rate(listed.cache_read_mtok, prompt),
        cache_write=rate(listed.cache_write_mtok, prompt),
        reasoning=rate(listed.output_reasoning_mtok, completion),
        request=rate(listed.requests_kcount, per=1e3),
    )


TOKEN_PRICE = 1e6, 1e6
"""The price per million tokens under which a cost is a count of tokens."""


def in_dollars(prices: Iterable[tuple[float, float] | None]) -> bool:
    """Whether dollars can compare these models: all have a price, and not all are free."""
    listed = list(prices)
    return None not in listed and any(any(price) for price in listed if price)
