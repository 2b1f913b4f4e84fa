"""The store's file: its format, its lock, and the one thread that touches it."""

import asyncio
import pathlib
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from os import PathLike
from typing import Any

from suffice._formats import UnknownVersion
from suffice.errors import StoreError
from suffice.store.migrations import FIRST_SCHEMA, FORMAT

APPLICATION_ID = int.from_bytes(b"sffc")
_STAMP = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT.version};"
_ADVICE = {
    sqlite3.SQLITE_BUSY: "another run is using it. Wait for that, or name another store.",
    sqlite3.SQLITE_NOTADB: "it is damaged, or some other kind of file. Name a new one.",
    sqlite3.SQLITE_CORRUPT: "it is damaged. Restore a copy of it, or name a new one.",
    sqlite3.SQLITE_CANTOPEN: "it can't be opened. Check that its folder exists and can be written.",
    sqlite3.SQLITE_READONLY: "it or its folder is read-only.",
    sqlite3.SQLITE_FULL: "the disk is full. Make room; the same command then resumes.",
    sqlite3.SQLITE_IOERR: "the disk failed to read or write it. Check the disk and any quota; "
    "the same command then resumes.",
}

Path = str | PathLike[str]
_Statement = tuple[str, Sequence[Any]]


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnknownVersion as error:
        raise StoreError(f"The store {path} can't be used: {error}.") from error
    except (sqlite3.Error, UnicodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # Without the extended code's detail.
        advice = _ADVICE.get(code, f"{error}.")
        raise StoreError(f"The store {path} can't be used: {advice}") from error


def connect(path: Path) -> sqlite3.Connection:
    """Open a store, creating or migrating it, and hold it against all others until it is closed."""
    with suppress(OSError):  # It exists, or SQLite will say what is wrong.
        pathlib.Path(path).touch(0o600, exist_ok=False)  # Questions and replies are private.
    with explained(path):
        connection = sqlite3.connect(path, timeout=0.2)
        try:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            ((owner, version, tables),) = connection.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            )
            if tables and owner != APPLICATION_ID:
                raise StoreError(f"{path} is another program's database. Name a new file.")
            steps = FORMAT.steps_from(version) if tables else [FIRST_SCHEMA, *FORMAT.steps]
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            stamp = _STAMP if steps else ""
            connection.executescript(f"BEGIN EXCLUSIVE; {''.join(steps)} {stamp} COMMIT;")
        except BaseException:
            connection.close()
            raise
    return connection


class Database:
    """Writes made while one commit is under way share the next, so syncing costs little."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, "suffice-store")
        self._loop = asyncio.get_running_loop()
        self._connection = self._thread.submit(connect, path)
        self._queued: list[_Statement] = []
        self._waiting: list[asyncio.Future[None]] = []
        self._committing = False
        self._failure: BaseException | None = None

    async def read(self, sql: str, *values: object) -> list[Any]:
        def fetch() -> list[Any]:
            with explained(self._path):
                return self._connection.result().execute(sql, values).fetchall()

        return await self._loop.run_in_executor(self._thread, fetch)

    def write(self, sql: str, *values: object) -> None:
        self._queued.append((sql, values))
        if not self._committing:
            self._committing = True
            self._loop.call_soon(self._commit_queued)

    async def durable(self) -> None:
        """Return once the write just made is on disk."""
        self._waiting.append(waiter := self._loop.create_future())
        await waiter
        self._raise_failure()

    async def close(self) -> None:
        last = self._thread.submit(self._finish, self._queued)
        self._queued = []
        self._thread.shutdown(wait=False)
        # The thread finishes even if this wait is cancelled, and Python joins it at exit.
        await asyncio.shield(asyncio.wrap_future(last))
        self._raise_failure()

    def _commit_queued(self, _previous: object = None) -> None:
        statements, waiting, self._queued, self._waiting = self._queued, self._waiting, [], []
        self._committing = bool(statements)

        def release(_: object = None) -> None:
            for waiter in waiting:
                if not waiter.done():
                    waiter.set_result(None)

        if statements:
            commit = self._loop.run_in_executor(self._thread, self._commit, statements)
            commit.add_done_callback(release)
            commit.add_done_callback(self._commit_queued)

    def _commit(self, statements: list[_Statement]) -> None:
        try:
            with explained(self._path), self._connection.result() as connection:
                for statement in statements:
                    connection.execute(*statement)
        except StoreError as failure:
            self._failure = failure

    def _finish(self, statements: list[_Statement]) -> None:
        if self._connection.exception() is None:
            with closing(self._connection.result()):
                self._commit(statements)

    def _raise_failure(self) -> None:
        if self._failure:
            raise StoreError(str(self._failure))
