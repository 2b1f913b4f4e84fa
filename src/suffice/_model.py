"""A model with its prices and limits."""

from __future__ import annotations  # Or help() spells out every alias in a signature.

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

    async def send(self, model: Model, attempt: Any) -> Reply: ...


@runtime_checkable
class Workers(Protocol):
    """Other processes to host a backend in, such as `suffice.cluster.RayWorkers`."""

    def host(self, recipe: Recipe, traits: Traits) -> BaseBackend: ...


class Model:
    """A language model, with the way to reach it, its price and its rate limits.

    Only `source` is required. Making the first model imports its backend and the price table, which
    takes a moment, so make it when your program starts.

    Args:
        source: The model as "PREFIX:NAME", a recording as "replay:PATH", or a backend object of
            your own. The prefixes are openai, openai-responses, anthropic, gemini, openrouter,
            deepseek, groq, together, fireworks, xai, mistral, ollama, vllm and local. Use openai
            with `base_url` for any OpenAI-compatible server.
        base_url: The server's address, or a list of the addresses of its replicas.
        api_key: The key. The default is the provider's usual environment variable, such as
            OPENAI_API_KEY, which is sent only to that provider's own address.
        client: Your own client from the provider's SDK, in place of `base_url` and `api_key`. Use
            it for Azure, Bedrock or Vertex AI.
        stream: If True, replies are streamed, which lets some servers stop a cancelled call.
        name: What arms, profiles and the proxy call it. The default is the part after the prefix.
        price: Dollars per million tokens at the standard tier, as (input, output) or (input,
            output, cached input). The default is the price that genai-prices lists for this model
            at this host, if there is one.
        tier: The service tier to ask for: "flex", "default" or "priority". Flex costs half as much,
            and a call may wait for minutes.
        max_tokens: The most tokens in a reply, including reasoning. The default follows from the
            budget.
        temperature: The sampling temperature. The default is the server's. At 0 all replies would
            be the same, so only one sample is taken.
        params: Other request parameters, under OpenAI's names. They are sent as given, except that
            a `seed` is varied repeatably from call to call, so that the samples differ.
        n: The most samples that may share one request, and so pay for one prompt. By default they
            share where that saves money, and 1 turns sharing off.
        enforce_schemas: Whether to ask the server to hold its replies to the labels or the record
            given as `kind`. By default this is on for OpenAI and Gemini.
        rpm: The most requests a minute. Models with the same name, address and key share the lowest
            limit that any of them states.
        tpm: The most tokens a minute, shared in the same way.
        concurrency: The most calls to have under way at once.
        limiter: An async context manager that is entered for each attempt, as a further limit.
        timeout: How many seconds to wait for one attempt. The default is 600, or 900 at the flex
            tier. A model that runs in this program has no timeout.
        retry_seconds: For how many seconds to retry a call that fails. The default is 45, or 900 at
            the flex tier.
        shared: A `suffice.cluster.SharedQuota`, to share limits with other processes.
        workers: A `suffice.cluster.RayWorkers`, to run the model on a cluster.

    Examples:
        ```py
        Model("openai:gpt-6-luna", rpm=500)  # The key is in OPENAI_API_KEY.
        Model("openai:llama3.2", base_url="http://127.0.0.1:8000/v1", price=(0.1, 0.4))
        ```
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
    ) -> Model:
        """Return a copy with other request settings, on the same connections and rate limits.

        Args:
            max_tokens: A new cap on the tokens in a reply.
            params: Request parameters, which are added to this model's own or replace them.
        """
        twin = copy.copy(self)
        twin._set(max_tokens, params or {})
        return twin

    def forget(self) -> None:
        """Drop what this process has learnt about the model, after a change of server or in tests.

        That includes the lengths of its replies, its server's habits and reported limits, and any
        outage. Every `Model` with the same name, address and key forgets too.
        """
        self.account.forget()

    @property
    def tier(self) -> str | None:
        """The service tier that requests ask for, if any."""
        tier = self.params.get("service_tier")
        return str(tier) if tier else None

    @property
    def timeout(self) -> float | None:
        """How many seconds one attempt may take, or None if there is no limit."""
        if self.traits.embedded:  # Its first call may include a download, and nothing can hang.
            return None
        return self._timeout or (_FLEX_WAIT if self.tier == "flex" else _TIMEOUT)

    @property
    def retry_seconds(self) -> float:
        """For how many seconds a call that fails is retried."""
        if self._retry_seconds is not None:
            return self._retry_seconds
        return _FLEX_WAIT if self.tier == "flex" else _RETRY_SECONDS

    @property
    def price(self) -> Price | None:
        """The stated or listed price at the model's tier, or None if it is unknown."""
        return self._price(self.tier)

    def price_at(self, tier: str | None) -> Price | None:
        """Return the price of a reply that names this `tier`, or with None, that names none."""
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


def with_backend(model: Model, backend: BaseBackend) -> Model:
    """A copy whose calls go through `backend`, under the same limits and prices."""
    twin = copy.copy(model)
    twin.backend = backend
    return twin


def as_model(model: Model | Backend | str | None) -> Model:
    if isinstance(model, Model):
        return model
    return Model(default_source() if model is None else model)
