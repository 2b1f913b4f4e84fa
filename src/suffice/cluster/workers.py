"""Ray as a backend: actors over a cluster host the model, and the driver keeps all the rest."""

import asyncio
import logging
import math
import os
import socket
import threading
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from suffice._budget import check_positive
from suffice._messages import Reply, Request
from suffice.backends import BaseBackend, Traits
from suffice.backends.registry import Recipe
from suffice.backends.replicas import Replicas
from suffice.errors import BackendError, BackendUnavailable, InputError, require_extra

START_SECONDS = 120.0
_PROBE_SECONDS = 5.0

_starting = threading.Lock()


@dataclass(frozen=True)
class RayWorkers:
    """Runs a model's backend in actors on a Ray cluster. Pass it as `Model(workers=)`.

    Args:
        address: The head node's "HOST:PORT", or "auto" on any node of the cluster. It is unused if
            your program has called `ray.init`.
        workers: How many actors each model gets. The default is one on each node that has room, or
            with `gpus`, as many as fit.
        cpus: The CPUs for each actor. Ray also makes this the thread count of a local model.
        gpus: The GPUs for each actor.
    """

    address: str = "auto"
    _: KW_ONLY
    workers: int | None = None
    cpus: float = 1
    gpus: float = 0

    def __post_init__(self) -> None:
        require_extra("ray", "ray")
        check_positive("Ray's workers", self.workers)
        check_positive("A Ray worker's cpus", self.cpus, whole=False)
        check_positive("A Ray worker's gpus", self.gpus or None, whole=False)
        if self.gpus > 1 and self.gpus % 1:
            raise InputError("Above 1, a Ray worker's gpus must be a whole number.")
        _endpoint(self.address)

    def host(self, recipe: Recipe, traits: Traits) -> BaseBackend:
        return _Pool(self, recipe, traits)


class _Pool(BaseBackend):
    """Its actors start when it is first opened, and Ray ends them when it is collected."""

    def __init__(self, wanted: RayWorkers, recipe: Recipe, traits: Traits) -> None:
        self._wanted, self._recipe, self.traits = wanted, recipe, traits
        # Environment variables choose a provider's address and key, so workers get the driver's.
        self._prefixes = recipe.provider.variables if recipe.provider else ()
        self._variables = _variables(self._prefixes)
        self._actors: list[Any] = []
        self._replicas: Replicas | None = None

    async def open(self) -> None:
        if self._replicas:
            return
        actors = await asyncio.to_thread(self._start)
        from ray.exceptions import RayError

        try:
            async with asyncio.timeout(START_SECONDS):
                for ready in [actor.ready.remote() for actor in actors]:
                    await ready
        except (TimeoutError, RayError) as error:
            self._actors = []
            cause = str(error).strip().rpartition("\n")[2] or "other work holds its resources."
            raise BackendError(
                "Ray's workers didn't start. Check `ray status`, and that every node has suffice "
                f"and the model's extra installed. The cause: {cause}"
            ) from None
        self._replicas = self._replicas or Replicas(_Worker(a, self.traits) for a in actors)

    def _start(self) -> list[Any]:
        import ray

        wanted = self._wanted
        with _starting:
            if not ray.is_initialized():
                _connect(wanted.address)
            if not self._actors:
                host = ray.remote(_Host).options(
                    num_cpus=wanted.cpus,
                    num_gpus=wanted.gpus,
                    scheduling_strategy="SPREAD",
                    max_concurrency=100_000,  # The driver's limiter decides.
                    max_restarts=-1,
                    max_task_retries=0,  # Only the driver may retry: it books each attempt.
                )
                count = _count(wanted, ray.nodes())  # type: ignore[no-untyped-call]
                settings = self._recipe, self._prefixes, self._variables
                try:
                    self._actors = [host.remote(*settings) for _ in range(count)]
                except TypeError as error:
                    raise InputError("A backend must be picklable to run on Ray.") from error
            return self._actors

    async def complete(self, request: Request) -> Reply:
        await self.open()
        assert self._replicas
        try:
            return await self._replicas.complete(request)
        except _NotTheWorkersFault as wrapper:
            raise wrapper.args[0] from None


class _NotTheWorkersFault(Exception):
    """Carries an error such as a 429 past `Replicas`, which would otherwise rest the worker."""


class _Worker(BaseBackend):
    """The driver's end of one actor."""

    def __init__(self, actor: Any, traits: Traits) -> None:
        self._actor, self.traits = actor, traits
        self._down = False

    async def complete(self, request: Request) -> Reply:
        import ray

        call = None
        try:
            if self._down:  # A call that never left mustn't be booked as one that may be billed.
                async with asyncio.timeout(_PROBE_SECONDS):
                    await self._actor.ready.remote()
                self._down = False
            call = self._actor.complete.remote(replace(request, on_text=None))
            outcome: Reply | Exception = await call
        except asyncio.CancelledError:
            if call is not None:
                ray.cancel(call)
            raise
        except (TimeoutError, ray.exceptions.RayError) as error:
            self._down = True
            raise BackendUnavailable(
                f"A Ray worker was lost ({type(error).__name__}). If this lasts, see `ray status`.",
                maybe_billed=call is not None,
            ) from None
        if isinstance(outcome, BackendUnavailable) and self.traits.embedded:
            raise outcome  # This worker's own engine failed.
        if isinstance(outcome, Exception):
            raise _NotTheWorkersFault(outcome)
        return outcome


class _Host:
    """The actor, which holds the real backend on a node of the cluster."""

    def __init__(
        self, recipe: Recipe, prefixes: tuple[str, ...], variables: dict[str, str]
    ) -> None:
        for name in _variables(prefixes):
            del os.environ[name]
        os.environ.update(variables)
        self._backend = recipe.make()
        self._opened: asyncio.Task[None] | None = None

    async def ready(self) -> None:
        self._opened = self._opened or asyncio.create_task(self._backend.open())
        await asyncio.shield(self._opened)

    async def complete(self, request: Request) -> Reply | Exception:
        try:
            await self.ready()
            return await self._backend.complete(request)
        except Exception as error:
            return error  # Raised, it would reach the driver wrapped in a type of Ray's.


def _variables(prefixes: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}


def _endpoint(address: str) -> tuple[str, int] | None:
    """The head node's host and port, or None for "auto"."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    if address == "auto":
        return None
    raise InputError(
        "Ray's address is HOST:PORT of the head node, or 'auto' on any node. Run suffice on a "
        "node of the cluster; `ray start --head` makes a cluster of one."
    )


def _connect(address: str) -> None:
    import ray

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        if endpoint := _endpoint(address):  # Ray itself would try for minutes.
            socket.create_connection(endpoint, _PROBE_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError) as error:
        raise BackendError(
            f"Can't join Ray at {address}. Check `ray status`. The cause: {error}"
        ) from None


def _count(wanted: RayWorkers, nodes: list[dict[str, Any]]) -> int:
    needs = {"CPU": wanted.cpus, "GPU": wanted.gpus}
    room = [
        min(
            math.floor(node["Resources"].get(k, 0) / need + 1e-6)
            for k, need in needs.items()
            if need
        )
        for node in nodes
        if node["Alive"]
    ]
    count = wanted.workers or sum(room if wanted.gpus else map(bool, room))
    if not 0 < count <= sum(room):
        raise InputError(
            f"The Ray cluster has room for {sum(room)} workers of {wanted.cpus:g} CPUs and "
            f"{wanted.gpus:g} GPUs, not {count or 1}. Ask for less, or add nodes."
        )
    return count
