"""The embedded backend: any Hugging Face chat model, on transformers.

The model runs in a child process. In a thread, importing torch would hold the GIL for long
enough to stall the event loop, and neither a download nor a forward pass could be left at exit.
"""

import asyncio
import atexit
import os
import subprocess
import sys
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import IO, Any

import orjson

from suffice import errors
from suffice._messages import Choice, Reply, Request, Tokens
from suffice.backends.base import BaseBackend, Traits

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


class LocalBackend(BaseBackend):
    """`name` is a model on the Hugging Face hub, or a folder. It loads on the first call."""

    def __init__(self, name: str = "") -> None:
        errors.require_extra("local", "torch", "transformers")
        name = name or DEFAULT_MODEL
        self.traits = Traits(name, ("local", name), embedded=True)

    async def complete(self, request: Request) -> Reply:
        return await asyncio.wrap_future(_submit(self.traits.name, request))


class _Worker:
    """Our end of the process that holds one model. It belongs to no event loop."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.alive = True
        self._ids = count()
        self._pending: dict[int, Future[Reply]] = {}
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__name__}.worker", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        atexit.register(self._kill)
        threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()

    def submit(self, request: Request) -> Future[Reply]:
        call = next(self._ids)
        # The other fields are hints for servers, and can't all be written as JSON.
        essentials = Request(request.messages, request.max_tokens, request.params, request.n)
        self._send({"id": call, "request": essentials})

        def withdraw(future: Future[Reply]) -> None:
            self._pending.pop(call, None)
            if future.cancelled():
                self._send({"id": call})

        future = self._pending[call] = Future()
        future.add_done_callback(withdraw)
        return future

    def _send(self, message: dict[str, Any]) -> None:
        self._outbox.put(orjson.dumps(message, default=dict) + b"\n")

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # `_read` reports a dead process.
            while line := self._outbox.get():
                pipe.write(line)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        load_error = None
        with pipe, suppress(orjson.JSONDecodeError):  # The process may be killed in mid-line.
            for message in map(orjson.loads, pipe):
                if message["id"] is None:
                    load_error = message
                    break
                with _lock:
                    future = self._pending.get(message["id"])
                if future:
                    _settle(future, message)
        self._outbox.put(b"")
        status = self._process.wait()
        with _lock:
            self.alive = False
        death = {
            "error": "BackendUnavailable",
            "text": f"The process running {self.name} ended with status {status}. "
            "If memory ran out, choose a smaller model.",
        }
        for future in self._pending.copy().values():
            _settle(future, load_error or death)

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()


_lock = threading.Lock()
_workers: dict[tuple[int, str], _Worker] = {}


def _submit(name: str, request: Request) -> Future[Reply]:
    key = os.getpid(), name  # A forked child can't share its parent's pipes.
    with _lock:
        if key not in _workers or not _workers[key].alive:
            _workers[key] = _Worker(name)
        return _workers[key].submit(request)


def _settle(future: Future[Reply], message: dict[str, Any]) -> None:
    with suppress(InvalidStateError):  # The call may have been cancelled meanwhile.
        if "error" in message:
            future.set_exception(getattr(errors, message["error"])(message["text"]))
        else:
            choices = [Choice(text, finish) for text, finish in message["choices"]]
            future.set_result(Reply(choices, Tokens(*message["tokens"])))
