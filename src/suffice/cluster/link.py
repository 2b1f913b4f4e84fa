"""A process's line to the Redis that holds a quota.

One thread runs the scripts, in the order in which they were asked for. So a cancelled call only
has to ask for its settlement, without waiting; the thread finishes its queue before the process
exits; and no connection belongs to an event loop.
"""

import asyncio
import logging
import math
import os
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

import orjson

from suffice._account.window import MINUTE
from suffice._output import log
from suffice.errors import InputError, StoreError, needs_extra

LEASE = 9.0
"""A worker that is silent for this many seconds is presumed dead."""
TIMEOUT = 5.0
_MOST_WAITERS = 256
"""One for each model on each event loop."""
_FSYNCS = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}


class QuotaUnavailable(StoreError):
    """A shared quota can't be consulted, so nothing is sent."""


class Response(NamedTuple):
    """What quota.lua returns."""

    verdict: str
    """One of "go", "wait", "spent", why the books can't be trusted, or nothing."""
    number: int
    """The output cap after "go", and the milliseconds after "wait"."""
    born: int
    """When the model's rate window was made. A change means that the server lost it."""
    period: int
    """When the spending period began, or 0."""
    spent: int
    held: int
    lost: int


def heartbeat() -> float:
    return LEASE / 3


def link_to(url: str, name: str) -> "Link":
    return _link(url, name, os.getpid())  # A forked child has none of its parent's threads.


@cache
def _link(url: str, name: str, _pid: int) -> "Link":
    return Link(url, name)


class Link:
    """One quota on one server, shared by every model, thread and event loop in the process."""

    def __init__(self, url: str, name: str) -> None:
        self._redis = _client(url)
        settings = self._redis.get_connection_kwargs()
        self._password: str | None = settings.get("password")
        self.address = settings.get("path") or f"{settings['host']}:{settings.get('port', 6379)}"
        self._key = f"suffice:{{{name}}}"
        script = files(__package__).joinpath("quota.lua").read_text()
        self._script = self._redis.register_script(script)
        self._runner = ThreadPoolExecutor(1, "suffice-quota")
        self._listeners = ThreadPoolExecutor(_MOST_WAITERS, "suffice-quota-wait")
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._failure = -math.inf, ""
        # What the server has said before, by which it can tell that it has lost data.
        self._period_and_spent = 0, 0
        self._born: dict[str | None, int] = {}
        self._next_config_check = -math.inf

    def turn(self, model: str) -> asyncio.Lock:
        """A process keeps one caller in a model's line, so that processes take turns."""
        return self._turns.setdefault((asyncio.get_running_loop(), model), asyncio.Lock())

    def raise_if_failed(self, since: float) -> None:
        """Repeat any failure `since` a caller queued, so that it needn't wait out a timeout too."""
        failed_at, why = self._failure
        if failed_at > since:
            raise QuotaUnavailable(why)

    async def ask(self, action: str, **call: Any) -> Response:
        return await asyncio.wrap_future(self._submit(action, call))

    def tell(self, action: str, **call: Any) -> None:
        """Run an action without waiting. If it fails, the call's worst case stays on the books."""

        def report(told: Future[Response]) -> None:
            if error := told.exception():
                log(logging.WARNING, "quota_unreachable", action=action, error=str(error))

        self._submit(action, call).add_done_callback(report)

    async def woken(self, waiter: str, seconds: float) -> None:
        """Return when the script wakes this waiter, or after `seconds`."""
        key = f"{self._key}:wake:{waiter}"
        blocked = self._listeners.submit(self._guarded, self._redis.blpop, key, seconds)
        await asyncio.wrap_future(blocked)

    def _submit(self, action: str, call: dict[str, Any]) -> Future[Response]:
        return self._runner.submit(self._run, action, call, time.monotonic())

    def _run(self, action: str, call: dict[str, Any], since: float) -> Response:
        self.raise_if_failed(since)
        model = call.get("model")
        period, spent = self._period_and_spent
        known = {
            "period": period,
            "spent": spent,
            "born": self._born.get(model, 0),
            "fsyncs": self._guarded(self._fsyncs),
            "lease": math.ceil(1000 * LEASE),
            "window": math.ceil(1000 * MINUTE),
        }
        given = {name: value for name, value in call.items() if value is not None}
        arguments = [action, orjson.dumps(known | given)]
        response = Response(*self._guarded(self._script, [self._key], arguments))
        self._period_and_spent = max((period, spent), (response.period, response.spent))
        self._born[model] = response.born
        return response

    def _fsyncs(self) -> bool:
        """Whether the server is set to sync every write to disk. A script can't ask it that."""
        from redis import ResponseError

        if time.monotonic() < self._next_config_check:
            return False
        with suppress(ResponseError):  # Managed servers disable CONFIG.
            if self._redis.config_get("*append*").items() >= _FSYNCS.items():
                return True
        # Only a no is remembered, since a stale yes could vouch for a write that is then lost.
        self._next_config_check = time.monotonic() + LEASE
        return False

    def _guarded(self, command: Callable[..., Any], *arguments: Any) -> Any:
        from redis import RedisError

        try:
            return command(*arguments)
        except (RedisError, OSError) as error:
            said = str(error).replace(self._password, "[password]") if self._password else error
            why = (
                f"The shared quota at {self.address} can't be consulted, so nothing is sent. "
                f"Check the server and its URL. The cause: {said}"
            )
        self._failure = time.monotonic(), why
        raise QuotaUnavailable(why)  # Outside the handler: the cause may hold the password.


def _client(url: str) -> Any:
    with needs_extra("redis"):
        from redis import Redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

    try:
        parts = urlsplit(url.replace("valkey", "redis", 1) if url.startswith("valkey") else url)
        # An unescaped / ? or # in a password would turn the rest of it into an address.
        misread = "@" in parts.path + parts.query + parts.fragment
        if not misread and (parts.path if parts.scheme == "unix" else parts.hostname):
            client = Redis.from_url(
                f"{parts.scheme}:{url.partition(':')[2]}",
                decode_responses=True,
                protocol=2,
                socket_timeout=TIMEOUT,
                socket_connect_timeout=TIMEOUT,
                max_connections=_MOST_WAITERS + 1,
                retry=Retry(NoBackoff(), 0),  # A script that ran unheard mustn't run twice.
            )
            # Making a connection checks the URL's options, and doesn't yet connect.
            client.connection_pool.connection_class(**client.get_connection_kwargs())
            return client
    except (ValueError, TypeError):
        pass
    raise InputError(  # The URL is not quoted back, since it may hold a password.
        "A shared quota needs a URL such as redis://:PASSWORD@HOST:6379/0 (or rediss://, "
        "valkey://, unix://), with any special characters in the password percent-encoded."
    )
