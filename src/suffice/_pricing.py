"""What tokens cost: the user's price, or the one that genai-prices lists for the model's host."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from suffice._messages import Tokens

_STANDARD_TIERS = (None, "auto", "default", "standard", "unspecified")
_USUAL_FACTORS = {"flex": 0.5, "priority": 2.5, "fast": 2.5, "ultrafast": 3}
"""For a tier whose price isn't listed. Priority's varies by model, and this is the most listed."""
MARKED_WRITE, HOUR_WRITE = 1.25, 2.0
"""Anthropic's prices for input that is cached for five minutes or an hour, in plain input's."""
_HALVE_FLEX = ("openai", "google")
_OTHER_ADDRESSES = {"api.together.ai": "together"}
"""Sellers' hosts that the table doesn't know."""
_CLOSED_MODELS = {
    "openai": r"(ft:|chat)?gpt-(?!oss)|o\d|codex",
    "google": r"gemini-",
    "anthropic": r"claude-",
    "x-ai": r"grok-(?![12]\b)",
}
"""By maker. Nobody else has their weights, so a server on this machine must be passing calls on."""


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
        self.dearest_prompt = max(self.prompt, self.cached, self.cache_write)
        self.dearest_completion = max(self.completion, self.reasoning)

    def times(self, factor: float) -> "Rates":
        each = self.prompt, self.completion, self.cached, self.cache_write, self.reasoning
        return Rates(self.above, *(factor * rate for rate in (*each, self.request)))


class Price(NamedTuple):
    tiers: Sequence[Rates]
    """Longest prompts first."""

    @classmethod
    def flat(
        cls, prompt: float, completion: float, cached: float | None = None, *, write: float = 1
    ) -> "Price":
        """From dollars per million tokens. `write` is a cache write's price, in plain input's."""
        read = (prompt if cached is None else cached) / 1e6
        prompt, completion = prompt / 1e6, completion / 1e6
        return cls([Rates(-1, prompt, completion, read, write * prompt, completion)])

    def times(self, factor: float) -> "Price":
        return Price([rates.times(factor) for rates in self.tiers])

    @property
    def per_million(self) -> tuple[float, float]:
        """In and out, for a short prompt."""
        rates = self.rates(0)
        return round(rates.prompt * 1e6, 9), round(rates.completion * 1e6, 9)

    @property
    def with_cached(self) -> tuple[float, float] | tuple[float, float, float]:
        """The same, and the price of cached input if that is lower."""
        cached = round(self.rates(0).cached * 1e6, 9)
        return (*self.per_million, cached) if cached < self.per_million[0] else self.per_million

    def rates(self, prompt_tokens: float) -> Rates:
        for rates in self.tiers:
            if prompt_tokens > rates.above:
                break
        return rates

    def of(self, tokens: Tokens, hour_write: int = 0) -> float:
        prompt, completion, reasoning, cached, cache_write = tokens
        rates = self.rates(prompt)
        return (
            max(0, prompt - cached - cache_write) * rates.prompt
            + cached * rates.cached
            + (cache_write - hour_write) * rates.cache_write
            + hour_write * HOUR_WRITE * rates.prompt
            + (completion - reasoning) * rates.completion
            + reasoning * rates.reasoning
            + rates.request
        )


class Listing(NamedTuple):
    """A model at a host, as the price table might know it."""

    name: str
    provider: str | None
    url: str | None

    def price(self, tier: str | None, stated: Price | None) -> Price | None:
        """At a service tier. `stated` is the standard tier's, and outranks the table's."""
        if tier in _STANDARD_TIERS:
            return stated or self._listed(None)
        listed = self._listed(tier)
        if stated is None:
            return listed
        standard = self._listed(None)
        if listed and standard and (usual := standard.rates(0).completion):
            return stated.times(listed.rates(0).completion / usual)
        return stated.times(_USUAL_FACTORS.get(tier or "", 1))

    def _listed(self, tier: str | None) -> Price | None:
        # Listed prices change by date and time of day, so a lookup is kept for a minute only.
        return _look_up(self, tier, int(time.time() // 60)) if self.provider else None


@lru_cache(maxsize=256)
def _look_up(listing: Listing, tier: str | None, _minute: int) -> Price | None:
    if not (found := _entry(listing, tier)):
        return None
    listed = found.model_price
    starts = {t.start for price in vars(listed).values() for t in getattr(price, "tiers", ())}
    price = Price([_rates(listed, above) for above in (*sorted(starts, reverse=True), -1)])
    if tier is None or price != _look_up(listing, None, _minute):
        return price
    # The table lacks this tier. A surcharge is assumed anywhere, and a discount only where known.
    factor = _USUAL_FACTORS.get(tier, 1)
    return price.times(factor) if factor > 1 or found.provider.id in _HALVE_FLEX else price


def _entry(listing: Listing, tier: str | None) -> Any:
    """The table's entry for the model at its own host, or None."""
    from genai_prices import Usage, calc_price

    name, url = listing.name.lower().removeprefix("models/"), listing.url
    host = urlsplit(url or "").hostname or ""
    seller = _OTHER_ADDRESSES.get(host) if url else listing.provider
    if _is_loopback(host):
        makers = (maker for maker, names in _CLOSED_MODELS.items() if re.match(names, name))
        if not (seller := next(makers, None)):
            return None
    where: dict[str, Any] = {"provider_id": seller} if seller else {"provider_api_url": url}
    context = {"service_tier": tier} if tier else None
    try:
        found = calc_price(Usage(), name, price_context=context, **where)
    except LookupError:
        return None
    # For a model that a host doesn't list, the table falls back on the maker's price.
    is_own = any(model is found.model for model in found.provider.models)
    return found if is_own and (seller or _is_at(found.provider.api_pattern, url or "")) else None


def _is_at(pattern: str, url: str) -> bool:
    """The table's patterns also match a longer host's beginning, as in api.openai.com.example."""
    match = re.match(pattern, url)
    return bool(match and (match[0][-1] in "./:" or url[match.end() :][:1] in ("", "/", ":")))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.rpartition(".")[2] == "localhost"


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


def in_dollars(prices: Iterable[Sequence[object] | None]) -> bool:
    """Whether dollars can compare these models: all have a price, and not all are free."""
    listed = list(prices)
    return None not in listed and any(any(price[:2]) for price in listed if price)
