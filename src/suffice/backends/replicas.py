"""One model on several servers."""

import asyncio
import math
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from suffice._messages import Reply, Request
from suffice.backends.base import Backend, BaseBackend, declared, open_all
from suffice.errors import BackendUnavailable, InputError

_FIRST_REST, _LONGEST_REST = 1.0, 30.0
_HUNG_SECONDS = 5.0
_REMEMBERED_QUESTIONS = 20_000


@dataclass(slots=True, eq=False)
class _Replica:
    backend: BaseBackend
    load: int = 0
    last_turn: int = 0
    replies: int = 0
    rest: float = 0.0
    """How long it was last rested for. Zero once it has answered again."""
    failed_at: float = -math.inf
    rests_until: float = -math.inf

    def healthy(self, now: float) -> bool:
        return not self.rest and now >= self.rests_until

    def due_a_probe(self, now: float) -> bool:
        return bool(self.rest) and now >= self.rests_until and not self.load

    def fail(self, started: float, now: float, asked_wait: float = 0.0) -> None:
        if started >= self.failed_at or not self.rest:  # Calls that fail together count once.
            self.rest = min(max(2 * self.rest, _FIRST_REST), _LONGEST_REST)
        self.failed_at = now
        self.rests_until = now + max(self.rest, min(asked_wait, 10 * _LONGEST_REST))


class Replicas(BaseBackend):
    """Sends each question to the least loaded healthy replica, and keeps it there.

    A failure is raised on, and the retry goes elsewhere. The replica then rests, for longer each
    time, and takes one call at a time until it answers.
    """

    def __init__(self, backends: Iterable[Backend]) -> None:
        self._backends = list(map(declared, backends))
        if not self._backends:
            raise InputError("A model needs one replica at least, but the list is empty.")
        traits = [backend.traits for backend in self._backends]
        accounts = tuple(each.account for each in traits)
        self.traits = replace(
            traits[0],
            account=accounts if all(accounts) else None,
            counts_cap=any(each.counts_cap for each in traits),
        )
        self._replicas = [_Replica(backend) for backend in self._backends]
        self._homes: OrderedDict[Hashable, _Replica] = OrderedDict()
        self._turn = 0
        self._lock = threading.Lock()  # Loops in several threads may share a model.

    def __repr__(self) -> str:
        return f"Replicas({self._backends!r})"

    async def open(self) -> None:
        async with AsyncExitStack() as opened:
            await open_all(self._backends, opened)
            opened.pop_all()

    async def close(self) -> None:
        async with AsyncExitStack() as stack:
            for backend in self._backends:
                stack.push_async_callback(backend.close)

    async def complete(self, request: Request) -> Reply:
        loop = asyncio.get_running_loop()
        started = loop.time()
        with self._lock:
            replica = self._choose(request.affinity, started)
            replica.load += 1
            replies = replica.replies
        try:
            reply = await replica.backend.complete(request)
        except BackendUnavailable as error:
            with self._lock:
                replica.fail(started, loop.time(), error.retry_after or 0.0)
                if self._move(request.affinity, replica, loop.time()):
                    error.retry_after = None  # That wait was for this replica alone.
            raise
        except asyncio.CancelledError:
            # A timeout looks like any other cancellation, except that the replica was silent.
            with self._lock:
                if replica.replies == replies:
                    if loop.time() - started >= _HUNG_SECONDS:
                        replica.fail(started, loop.time())
                    self._move(request.affinity, replica, loop.time())
            raise
        else:
            with self._lock:
                replica.replies += 1
                replica.rest = 0.0
            return reply
        finally:
            with self._lock:
                replica.load -= 1

    async def count_tokens(self, request: Request) -> int | None:
        with self._lock:
            replica = min(self._replicas, key=lambda replica: (replica.rest, replica.load))
        return await replica.backend.count_tokens(request)

    def _choose(self, question: Hashable | None, now: float) -> _Replica:
        home = self._homes.get(question)
        if home and home.healthy(now):
            self._homes.move_to_end(question)
            return home
        healthy = [replica for replica in self._replicas if replica.healthy(now)]
        # Only new questions probe, so that one question can't spend its retries on the dead.
        due = [] if home and healthy else [r for r in self._replicas if r.due_a_probe(now)]
        if candidates := due or healthy:
            return self._settle(question, candidates)
        best_hope = min(self._replicas, key=lambda r: (bool(r.rest), r.failed_at))
        return self._settle(question, [best_hope])

    def _move(self, question: Hashable | None, away_from: _Replica, now: float) -> bool:
        """Give the question another home, and say whether there is one."""
        others = [r for r in self._replicas if r is not away_from and r.healthy(now)]
        if others and self._homes.get(question) is away_from:
            self._settle(question, others)
        return bool(others)

    def _settle(self, question: Hashable | None, candidates: list[_Replica]) -> _Replica:
        replica = min(candidates, key=lambda r: (r.load, r.last_turn))
        self._turn += 1
        replica.last_turn = self._turn
        if question is not None:
            self._homes[question] = replica
            self._homes.move_to_end(question)
            if len(self._homes) > _REMEMBERED_QUESTIONS:
                self._homes.popitem(last=False)
        return replica
