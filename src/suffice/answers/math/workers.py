"""Algebra in worker processes, where an expression that takes too long can be killed."""

import asyncio
import atexit
import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
import warnings
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

SECONDS = 1.0
"""How long one expression may take. After that it equals only its own text."""
_WORKERS = 2
_REMEMBERED = 20_000


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    def fingerprint(self, latex: str) -> str:
        """Empty if the expression can't be worked out."""
        line = ""
        try:
            if self._process is None or self._process.poll() is not None:
                self._start()
            assert self._process and self._process.stdin and self._process.stdout
            print(json.dumps(latex), file=self._process.stdin, flush=True)
            line = self._process.stdout.readline()
        except OSError as error:
            warnings.warn(f"Comparing expressions as text: {error}", RuntimeWarning, stacklevel=1)
        finally:
            if not line:
                self.stop()
        return line.strip()

    def _start(self) -> None:
        self.stop()
        # Not multiprocessing, which would run the user's script again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "suffice.answers.math.algebra", str(SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent.
        )
        if "ready\n" not in (self._process.stdout or ()):
            raise OSError("the algebra worker didn't start. Is sympy installed?")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:
                process.kill()


class _Pool:
    """Workers start on first need, and serve every thread and event loop of this process."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.known: dict[str, str] = {}
        self.threads = ThreadPoolExecutor(_WORKERS, "suffice-algebra")
        self._lock = threading.Lock()
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for _ in range(_WORKERS):
            self._idle.put(_Worker())
        atexit.register(self._stop)

    def value(self, latex: str) -> str:
        if known := self.known.get(latex):
            return known
        worker = self._idle.get()
        try:
            value = worker.fingerprint(latex) or f"text {latex}"
        finally:
            self._idle.put(worker)
        with self._lock:
            if len(self.known) >= _REMEMBERED:
                del self.known[next(iter(self.known))]
            return self.known.setdefault(latex, value)

    def _stop(self) -> None:
        while self.pid == os.getpid() and not self._idle.empty():
            self._idle.get().stop()


_pools = {os.getpid(): _Pool()}


def _pool() -> _Pool:
    """A forked child can't share its parent's pipes or threads."""
    return _pools.get(os.getpid()) or _pools.setdefault(os.getpid(), _Pool())


def values(expressions: Collection[str]) -> dict[str, str]:
    return {latex: _pool().value(latex) for latex in expressions}


async def values_async(expressions: Collection[str]) -> dict[str, str]:
    """One at a time, so that callers take turns. Remembered values don't suspend."""
    pool, loop = _pool(), asyncio.get_running_loop
    return {
        latex: pool.known.get(latex)
        or await loop().run_in_executor(pool.threads, pool.value, latex)
        for latex in expressions
    }
