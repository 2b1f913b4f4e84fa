"""Many questions through a sliding window: the backend kept full, results in input order."""

import asyncio
import math
import pickle
import tempfile
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import ExitStack
from typing import IO, Any

from suffice._budget import Budget
from suffice._question import Item, Question
from suffice._runtime.allocator import Allocator, Share
from suffice._runtime.question import QuestionRun
from suffice._runtime.resume import Archive
from suffice._runtime.setup import Setup
from suffice._tasks import cancel_and_wait
from suffice.errors import (
    BackendUnavailable,
    BadKey,
    InputError,
    MissingExtra,
    QuotaExhausted,
    StoreError,
    UnknownModel,
)
from suffice.result import Result, Usage

OPEN_QUESTIONS = 512
"""Questions held at once. A total budget's samples go to the best requests among them."""
MAX_SHARING_A_TOTAL = 2_000_000
OUTAGE_ROWS = 32
"""This many questions in a row without a reply end the batch."""
_FATAL = BadKey, QuotaExhausted, UnknownModel, StoreError, MissingExtra
"""Every other question would fail in the same way."""
_ITEMS_A_TURN = 32
"""Items handled between turns of the event loop."""

_Entry = tuple[Item, bytes]


class Batch:
    def __init__(
        self, setup: Setup, budget: Budget, total: Budget | None, archive: Archive | None
    ) -> None:
        self._setup, self._budget, self._total, self._archive = setup, budget, total, archive
        self._window: deque[tuple[asyncio.Task[Result], Share]] = deque()
        self._fatal: BaseException | None = None
        self._unreached = 0

    async def results(self, questions: Iterable[Any]) -> AsyncGenerator[Result, None]:
        """Nothing new starts while the caller holds a result, so a slow reader spends nothing."""
        archive, window = self._archive, self._window
        entries: Iterator[_Entry] = (
            (item, archive.key(item, self._setup.system) if archive else b"")
            for item in map(Item.of, questions)
        )
        with ExitStack() as files:
            count = owed = 0
            if self._total:
                spool = files.enter_context(tempfile.SpooledTemporaryFile(2**22))
                count, owed = await self._count(entries, spool)
                entries = (pickle.load(spool) for _ in range(count))
            # Half as many again as the backends take, so that a freed slot never waits for work.
            capacity = math.ceil(
                1.5 * sum(m.account.limiter.concurrency for m in self._setup.models)
            )
            spent = archive.spent if archive and self._total else Usage()
            allocator = Allocator(self._total, capacity, count, owed, spent)
            width, unread, more = max(OPEN_QUESTIONS, 4 * capacity), count, True
            try:
                while more or window:
                    allocator.changed.clear()
                    if self._fatal:
                        raise self._fatal
                    # The last questions come in together, while their shares are still in hand.
                    is_full = len(window) >= width and not (self._total and unread <= width)
                    for _ in range(0 if is_full else _ITEMS_A_TURN):
                        if not (more and allocator.has_capacity):
                            break
                        if entry := next(entries, None):
                            self._admit(allocator, *entry)
                            unread -= 1
                        else:
                            more = False
                    allocator.grant_best()
                    if window and window[0][0].done():
                        yield window.popleft()[0].result()
                        await asyncio.sleep(0)
                    elif window and self._is_stuck(allocator, is_full, more):
                        allocator.refuse(window[0][1])
                    elif window:
                        await allocator.changed.wait()
            except Exception:
                await self._cancel()
                while window and _succeeded(task := window.popleft()[0]):
                    yield task.result()  # These are paid for.
                raise
            finally:
                await self._cancel()

    async def _cancel(self) -> None:
        await cancel_and_wait([task for task, _ in self._window])

    async def _count(self, entries: Iterator[_Entry], spool: IO[bytes]) -> tuple[int, int]:
        """A total can only be shared fairly among a known number, so read ahead, to disk."""
        count = owed = 0
        for count, (item, key) in enumerate(entries, 1):
            if count > MAX_SHARING_A_TOTAL:
                raise InputError(f"At most {MAX_SHARING_A_TOTAL:,} questions can share a total.")
            owed += self._is_owed(key)
            pickle.dump((item, key), spool)
            if count % _ITEMS_A_TURN == 0:
                await asyncio.sleep(0)
        spool.seek(0)
        return count, owed

    def _is_owed(self, key: bytes) -> bool:
        """Whether a share of the total is set aside for the question's first sample."""
        return self._setup.answers_all and not (self._archive and self._archive.holds(key))

    def _is_stuck(self, allocator: Allocator, is_full: bool, more: bool) -> bool:
        """The oldest question has had its chance, and stands in the way of the rest."""
        if not (allocator.is_starved(self._window[0][1])):
            return False
        return (is_full and allocator.has_capacity) if more else allocator.all_are_waiting

    def _admit(self, allocator: Allocator, item: Item, key: bytes) -> None:
        share = allocator.join(owed=self._is_owed(key))
        task = asyncio.create_task(self._solve(item, key, share))
        task.add_done_callback(lambda _: allocator.leave(share))
        self._window.append((task, share))

    async def _solve(self, item: Item, key: bytes, share: Share) -> Result:
        setup = self._setup
        try:
            if item.error:
                raise InputError(item.error)
            question = Question.parse(item.question, setup.system)
            kind = item.kind_under(setup.kind)
            item = item._replace(kind=kind if isinstance(kind, str) else None)
            log = self._archive.log_of(key, item) if self._archive else None
            run = QuestionRun(setup, question, self._budget, kind=kind, share=share, log=log)
        except InputError as error:
            return Result(None, "error", error=str(error))
        try:
            await run.solve()
        except Exception as error:
            if isinstance(error, BackendUnavailable):
                self._unreached += 1
                accounts = [model.account for model in setup.models]
                hopeless = not any(a.replies.count or a.limiter.in_flight for a in accounts)
                is_fatal = hopeless or self._unreached >= OUTAGE_ROWS
            else:
                is_fatal = isinstance(error, _FATAL)
            if is_fatal:
                self._fatal = self._fatal or error
                raise
        else:
            self._unreached = 0
        assert run.result
        return run.result


def _succeeded(task: asyncio.Task[Result]) -> bool:
    return not task.cancelled() and task.exception() is None
