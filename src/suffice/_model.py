"""A model with its prices and limits."""

import copy
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from numbers import Real
from typing import Any, Literal, Protocol, get_args, runtime_checkable

import orjson

from suffice._account.account import Account, Terms, shared_account
from suffice._budget import check_positive
from suffice._messages import Reply
from suffice._pricing import MARKED_WRITE, Listing, Price
from suffice.backends import Backend, BaseBackend, Traits
from suffice.backends.registry import Recipe
from suffice.errors import InputError

# Each of these could raise a call's cost behind the budget's back, or break its reply.
_MANAGED = frozenset(
    {"model", "messages", "input", "stream", "stream_options", "n", "n_cmpl", "best_of"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict"}
)
_TIMEOUT, _RETRY_SECONDS = 600, 45
_FLEX_WAIT = 900
"""How long a flex call may queue, by its providers' guides. No capacity is waited out as long."""

Tier = Literal["flex", "default", "priority"]
TIERS: tuple[Tier, ...] = get_args(Tier)


@runtime_checkable
class Quota(Protocol):
    """Limits that other processes share, such as a `suffice.cluster.SharedQuota`."""

    @property
    def usd(self) -> float | None: ...

    async def send(self, model: "Model", attempt: Any) -> Reply: ...


@runtime_checkable
class Workers(Protocol):
    """Other processes to host a backend in, such as `suffice.cluster.RayWorkers`."""

    def host(self, recipe: Recipe, traits: Traits) -> BaseBackend: ...


class Model:
    """A language model, with the way to reach it, its price and its limits.

    Making the first one imports its backend and the price table, so make it at start-up.

    Args:
        source: "PREFIX:NAME", "replay:PATH", or a backend of your own. The prefixes are openai,
            openai-responses, anthropic, gemini, openrouter, deepseek, groq, together, fireworks,
            xai, mistral, ollama, vllm and local.
        base_url: The server's address, or a list of its replicas' addresses.
        api_key: The key. By default, the provider's usual environment variable.
        client: Your own client from the provider's SDK, in place of `base_url` and `api_key`.
        stream: Whether to stream replies, which lets some servers stop a cancelled call.
        name: Its name in arms, profiles and the proxy. By default, the part after the prefix.
        price: Dollars per million tokens at the standard tier, as (in, out) or (in, out, cached).
            By default, the price listed for this model at this host.
        tier: The service tier to ask for. "flex" costs half as much and may wait for minutes.
        max_tokens: The cap on a reply, reasoning included. By default it follows from the budget.
        temperature: Sent as given. By default, the server's.
        params: Further request parameters, under OpenAI's names. A `seed` is varied for each
            call, since one seed would make every sample the same.
        n: The most samples that may share one request and its prompt. By default they do so
            where that saves money, and 1 turns it off.
        enforce_schemas: Whether the server should hold replies to the labels or the record given as
            `kind`. By default, only where it is known to be able to.
        rpm: The most requests a minute. Models with one name, address and key share the lowest.
        tpm: The most tokens a minute, shared likewise.
        concurrency: The most calls at once.
        limiter: An async context manager to enter for each attempt, as a further limit.
        timeout: Seconds to wait for one attempt. By default 600, or 900 at the flex tier.
        retry_seconds: Seconds for which to retry a call that fails. By default 45, or 900 at the
            flex tier.
        shared: A `suffice.cluster.SharedQuota`, for limits that other processes share.
        workers: A `suffice.cluster.RayWorkers`, to host the backend on a cluster.
    """

    def __init__(
        self,
        source: str | Backend,
        *,
        base_url: str | Sequence[str] | None = None,
        api_key: str | None = None,
        client: Any = None,
        stream: bool = False,
        name: str | None = None,
        price: tuple[float, float] | tuple[float, float, float] | None = None,
        tier: Tier | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        params: Mapping[str, Any] | None = None,
        n: int | None = None,
        enforce_schemas: bool | None = None,
        rpm: int | None = None,
        tpm: int | None = None,
        concurrency: int = 64,
        limiter: AbstractAsyncContextManager[Any] | None = None,
        timeout: float | None = None,
        retry_seconds: float | None = None,
        shared: Quota | None = None,
        workers: Workers | None = None,
    ) -> None:
        for setting, value in {"n": n, "rpm": rpm, "tpm": tpm, "concurrency": concurrency}.items():
            check_positive(setting, value)
        check_positive("timeout", timeout, whole=False)
        check_positive("retry_seconds", retry_seconds or None, whole=False)
        if not (shared is None or isinstance(shared, Quota)):
            raise InputError("shared takes a suffice.cluster.SharedQuota(url).")
        if not (workers is None or (isinstance(workers, Workers) and client is None)):
            raise InputError("workers takes a suffice.cluster.RayWorkers(address), and no client.")
        if tier is not None and (tier not in TIERS or "service_tier" in (params or {})):
            raise InputError(
                f"tier is one of {', '.join(TIERS)}, in place of a service_tier param."
            )
        self.shared = shared
        self.n = n
        self.limiter = limiter
        self._timeout, self._retry_seconds = timeout, retry_seconds
        self.params: Mapping[str, Any] = {"service_tier": tier} if tier else {}
        self._given_params: Mapping[str, Any] = {}
        """Those that are part of `identity`. `tier` is not, since it changes no reply."""
        self.max_tokens: int | None = None
        sampling = {} if temperature is None else {"temperature": temperature}
        self._set(max_tokens, {**(params or {}), **sampling})

        recipe = Recipe(source, base_url, api_key, client, stream)
        backend = recipe.make()
        self.traits = traits = backend.traits
        self.backend = workers.host(recipe, traits) if workers else backend
        self.name = name or traits.name
        self.stated_price = _checked_price(price, MARKED_WRITE if traits.marks_cache else 1)
        self.enforces_schemas = (
            traits.enforces_schemas if enforce_schemas is None else enforce_schemas
        )
        if tier and traits.embedded:
            raise InputError(f"{self.name} runs on this machine, so it has no tiers.")
        self._listing = Listing(traits.name, traits.provider, traits.url)
        self.account = shared_account(traits.account) if traits.account else Account()
        self.slots = self.account.join(Terms(rpm, tpm, concurrency))
        # The price table loads now rather than in the middle of a vote.
        if self.price is None and shared and shared.usd:
            raise InputError(
                f"A shared spending cap needs a price, and none is known for {self.name}. Give "
                "price=(in, out) in dollars per million tokens."
            )

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def replace(
        self, *, max_tokens: int | None = None, params: Mapping[str, Any] | None = None
    ) -> "Model":
        """A model with other request settings, on the same connections and rate limits."""
        twin = copy.copy(self)
        twin._set(max_tokens, params or {})
        return twin

    def forget(self) -> None:
        """Drop what this process has learnt about the model, as after a change of server.

        That is its replies' lengths, its server's habits and reported limits, and any outage.
        Every `Model` with the same name, address and key forgets too.
        """
        self.account.forget()

    @property
    def tier(self) -> str | None:
        """The service tier that requests ask for, if any."""
        tier = self.params.get("service_tier")
        return str(tier) if tier else None

    @property
    def timeout(self) -> float | None:
        if self.traits.embedded:  # Its first call may include a download, and nothing can hang.
            return None
        return self._timeout or (_FLEX_WAIT if self.tier == "flex" else _TIMEOUT)

    @property
    def retry_seconds(self) -> float:
        if self._retry_seconds is not None:
            return self._retry_seconds
        return _FLEX_WAIT if self.tier == "flex" else _RETRY_SECONDS

    @property
    def price(self) -> Price | None:
        """The stated price, or else the listed one, at the tier asked for. None if unknown."""
        return self._price(self.tier)

    def price_at(self, tier: str | None) -> Price | None:
        """The price of a reply that names this tier, or that names none."""
        # OpenAI confirms a tier that it was asked for, so a silent server has ignored the field.
        ignored = self.tier == "flex" and self.traits.provider == "openai"
        return self._price(tier or (None if ignored else self.tier))

    def _price(self, tier: str | None) -> Price | None:
        if self.traits.embedded:
            return self.stated_price or _FREE
        return self._listing.price(tier, self.stated_price)

    @property
    def identity(self) -> Sequence[object]:
        """Everything that decides how the model replies. Stored samples are keyed by it."""
        return self.traits.name, self.traits.url, self.name, self.max_tokens, self._given_params

    def _set(self, max_tokens: int | None, params: Mapping[str, Any]) -> None:
        check_positive("max_tokens", max_tokens)
        if managed := sorted(_MANAGED.intersection(params)):
            raise InputError(
                f"params can't hold {managed[0]!r}. Use Model's max_tokens=, n= or stream=."
            )
        self.max_tokens = self.max_tokens if max_tokens is None else max_tokens
        if isinstance(bias := params.get("logit_bias"), Mapping):  # JSON's keys are text.
            params = {**params, "logit_bias": {str(token): by for token, by in bias.items()}}
        self.params = {**self.params, **params}
        self._given_params = {**self._given_params, **params}
        try:
            orjson.dumps(self.params)
        except TypeError as error:
            raise InputError(f"params can't be sent as JSON: {error}.") from error


_FREE = Price.flat(0, 0)


def _checked_price(price: object, write: float) -> Price | None:
    if price is None:
        return None
    if isinstance(price, Sequence) and not isinstance(price, bytes) and len(price) in (2, 3):
        rates = [float(rate) if isinstance(rate, Real) else math.nan for rate in price]
        if all(0 <= rate < math.inf for rate in rates):
            return Price.flat(*rates, write=write)
    raise InputError(
        f"price is dollars per million tokens, as (in, out) or (in, out, cached), not {price!r}."
    )


def default_source() -> str:
    """SUFFICE_MODEL, else the embedded model. A paid one is never guessed."""
    if source := os.environ.get("SUFFICE_MODEL"):
        return source
    if find_spec("torch") and find_spec("transformers"):
        return "local:"
    raise InputError(
        'No model is set. Pass model="openai:NAME" (--model on the command line), set '
        'SUFFICE_MODEL, or install the embedded model with: pip install ".[local]"'
    )


def as_model(model: Model | Backend | str | None) -> Model:
    if isinstance(model, Model):
        return model
    return Model(default_source() if model is None else model)
