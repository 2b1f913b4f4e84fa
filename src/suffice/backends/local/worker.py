"""The child process. It reads calls from stdin and writes replies to stdout, as lines of JSON.

In: {"id", "request"}, or {"id"} alone to cancel. Out: {"id", "choices", "tokens"} or
{"id", "error", "text"}, where a null id means that the model couldn't be loaded.
"""

import os
import signal
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import Any

import orjson

from suffice._messages import Reply, Request
from suffice.errors import BackendError, SufficeError, needs_extra


def main(name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    # Spinning threads make torch several times slower when anything else wants the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library's print() must not reach the pipe.
    inbox: SimpleQueue[dict[str, Any]] = SimpleQueue()

    def listen() -> None:
        try:
            for line in sys.stdin.buffer:
                inbox.put(orjson.loads(line))
        finally:
            os._exit(0)  # The parent is gone.

    def send(call: int | None, outcome: Reply | Exception) -> None:
        message: dict[str, Any]
        if isinstance(outcome, Reply):
            choices = [(choice.text, choice.finish) for choice in outcome.choices]
            message = {"choices": choices, "tokens": outcome.tokens}
        else:
            if not isinstance(outcome, SufficeError):
                outcome = BackendError(f"{name} failed: {type(outcome).__name__}: {outcome}")
            message = {"error": type(outcome).__name__, "text": str(outcome)}
        pipe.write(orjson.dumps({"id": call, **message}, default=list) + b"\n")
        pipe.flush()

    threading.Thread(target=listen).start()
    try:
        with needs_extra("local"):
            from suffice.backends.local.engine import Engine
        engine = Engine.load(name)
    except Exception as error:
        send(None, error)
        return

    while True:
        # Take every message that has come, and wait for one if there is no work.
        while not engine.busy or not inbox.empty():
            message = inbox.get()
            if "request" not in message:
                engine.cancel(message["id"])
                continue
            try:
                engine.submit(message["id"], Request(**message["request"]))
            except Exception as error:
                send(message["id"], error)
        for call, outcome in engine.step():
            send(call, outcome)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except BaseException:
        traceback.print_exc()
    os._exit(1)  # A normal exit would wait for the listener.
