"""A model with its prices and limits."""

import copy
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from numbers import Real
from typing import Any, Protocol, runtime_checkable

import orjson

from suffice._account.account import Account, shared_account
from suffice._budget import check_positive
from suffice._messages import Reply
from suffice._pricing import Price, listed_price
from suffice.backends import Backend, BaseBackend, Traits
from suffice.backends.registry import Recipe
from suffice.errors import InputError

# Each of these could raise a call's cost behind the budget's back, or break its reply.
_MANAGED = frozenset(
    {"model", "messages", "stream", "stream_options", "n", "n_cmpl", "best_of"}
    | {"max_tokens", "max_completion_tokens", "n_predict"}
)
_TOOL_PREAMBLE_TOKENS = 512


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
        source: "openai:NAME", "gemini:NAME", "vllm:NAME", "local:NAME", "replay:PATH", or a
            backend of your own.
        base_url: The server's address, or a list of its replicas' addresses.
        api_key: The key. By default, the provider's usual environment variable.
        client: Your own OpenAI or Azure client, in place of `base_url` and `api_key`.
        stream: Whether to stream replies, which lets some servers stop a cancelled call.
        name: Its name in arms, profiles and the proxy. By default, the part after the prefix.
        price: Dollars per million tokens, as (in, out). By default, the listed price.
        max_tokens: The cap on a reply, reasoning included. By default it follows from the budget.
        temperature: Sent as given. By default, the server's.
        params: Further request parameters, under OpenAI's names. A `seed` is varied for each
            call, since one seed would make every sample the same.
        n: Up to this many samples share one request and its prompt.
        rpm: The most requests a minute.
        tpm: The most tokens a minute.
        concurrency: The most calls at once.
        limiter: An async context manager to enter for each attempt, as a further limit.
        timeout: Seconds to wait for one attempt.
        retry_seconds: Seconds for which to retry a call that fails.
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
        price: tuple[float, float] | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        params: Mapping[str, Any] | None = None,
        n: int = 1,
        rpm: int | None = None,
        tpm: int | None = None,
        concurrency: int = 64,
        limiter: AbstractAsyncContextManager[Any] | None = None,
        timeout: float = 600,
        retry_seconds: float = 45,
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
        self.shared = shared
        self.stated_price = _checked_price(price)
        self.n = n
        self.limiter = limiter
        self.retry_seconds = retry_seconds
        self.params: Mapping[str, Any] = {}
        self.max_tokens: int | None = None
        sampling = {} if temperature is None else {"temperature": temperature}
        self._set(max_tokens, {**(params or {}), **sampling})

        recipe = Recipe(source, base_url, api_key, client, stream)
        backend = recipe.make()
        self.traits = traits = backend.traits
        self.backend = workers.host(recipe, traits) if workers else backend
        self.name = name or traits.name
        # An embedded model's first call may include a download, and no connection can hang.
        self.timeout = None if traits.embedded else timeout
        self.account = (
            shared_account(traits.account, rpm, tpm, concurrency)
            if traits.account
            else Account(rpm, tpm, concurrency)
        )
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
        Every `Model` with the same name, address, key and limits forgets too.
        """
        self.account.forget()

    @property
    def price(self) -> Price | None:
        """The stated price, or else the listed one. None if neither is known."""
        traits = self.traits
        if self.stated_price:
            return self.stated_price
        if traits.embedded:
            return _FREE
        if traits.provider is None:
            return None
        tier = self.params.get("service_tier")
        return listed_price(traits.name, traits.provider, traits.url, tier and str(tier))

    @property
    def identity(self) -> Sequence[object]:
        """Everything that decides how the model replies. Stored samples are keyed by it."""
        return self.traits.name, self.traits.url, self.name, self.max_tokens, self.params

    def _set(self, max_tokens: int | None, params: Mapping[str, Any]) -> None:
        check_positive("max_tokens", max_tokens)
        if managed := sorted(_MANAGED.intersection(params)):
            raise InputError(
                f"params can't hold {managed[0]!r}. Use Model's max_tokens=, n= or stream=."
            )
        self.max_tokens = self.max_tokens if max_tokens is None else max_tokens
        self.params = {**self.params, **params}
        try:
            # Tools and schemas become part of the prompt.
            self.params_size = len(orjson.dumps(self.params)) if self.params else 0
        except TypeError as error:
            raise InputError(f"params can't be sent as JSON: {error}.") from error
        if "tools" in self.params:
            self.params_size += _TOOL_PREAMBLE_TOKENS


_FREE = Price.flat(0, 0)


def _checked_price(price: object) -> Price | None:
    match price:
        case None:
            return None
        case [Real() as prompt, Real() as completion]:
            rates = float(prompt), float(completion)
            if all(0 <= rate < math.inf for rate in rates):
                return Price.flat(*rates)
    raise InputError(f"price is dollars per million tokens, as (in, out), not {price!r}.")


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
