"""A model with its prices and limits."""

import copy
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from importlib.util import find_spec
from numbers import Real
from typing import Any, Protocol

import orjson

from suffice.backends import Backend, Reply, Request
from suffice.backends.choose import Origin, choose_backend
from suffice.budget import check_positive
from suffice.errors import InputError
from suffice.limits.account import Account, shared_account
from suffice.pricing import Price, listed_price

# Each of these could raise a call's cost behind the budget's back, or break its reply.
_MANAGED = frozenset(
    {"model", "messages", "stream", "stream_options", "n", "n_cmpl", "best_of"}
    | {"max_tokens", "max_completion_tokens", "n_predict"}
)
_TOOL_PREAMBLE_TOKENS = 512


class Quota(Protocol):
    """Limits that other processes share, such as a `suffice.cluster.SharedQuota`."""

    @property
    def usd(self) -> float | None: ...

    async def send(self, model: "Model", request: Request, attempt: Any) -> Reply: ...


class Workers(Protocol):
    """Other processes to host a backend in, such as `suffice.cluster.RayWorkers`."""

    def host(self, origin: Origin, recipe: Callable[[], Origin]) -> Backend: ...


class Model:
    """`source` is "prefix:name", or a backend of your own. docs/api.md explains each setting."""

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
        if not (shared is None or hasattr(shared, "send")):
            raise InputError("shared takes a suffice.cluster.SharedQuota(url).")
        if not (workers is None or (hasattr(workers, "host") and client is None)):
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

        recipe = partial(choose_backend, source, base_url, api_key, client, stream)
        self.origin = origin = recipe()
        self.backend = workers.host(origin, recipe) if workers else origin.backend
        self.name = name or origin.name
        # An embedded model's first call may include a download, and no connection can hang.
        self.timeout = None if origin.embedded else timeout
        self.account = (
            shared_account(origin.account, rpm, tpm, concurrency)
            if origin.account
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

    @property
    def price(self) -> Price | None:
        origin = self.origin
        if self.stated_price:
            return self.stated_price
        if origin.embedded:
            return _FREE
        if origin.provider is None:
            return None
        tier = self.params.get("service_tier")
        return listed_price(origin.name, origin.provider, origin.url, tier and str(tier))

    @property
    def identity(self) -> Sequence[object]:
        """Everything that decides how the model replies. Stored samples are keyed by it."""
        return self.origin.name, self.origin.url, self.name, self.max_tokens, self.params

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
