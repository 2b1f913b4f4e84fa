"""What a backend is: one request in, one reply or one classified error out.

A backend never retries. It raises a `BackendError` subclass, and lets cancellation through.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

Message = Mapping[str, Any]
"""A chat message in OpenAI's shape."""

Finish = Literal["stop", "tool_calls", "length", "refused"]


@dataclass(slots=True)
class Request:
    messages: Sequence[Message]
    max_tokens: int | None = None
    """The cap on each choice, reasoning included. None leaves it to the backend."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """Only what the user set, under OpenAI's names: temperature, top_p, tools and so on."""
    n: int = 1
    """How many choices are wanted. A backend may return fewer."""
    affinity: Hashable | None = None
    """The same for all of a question's requests, so that they can share a prefix cache."""


class Choice(NamedTuple):
    text: str
    """Under "tool_calls", the JSON of {"content": ..., "tool_calls": [...]} in OpenAI's shape."""
    finish: Finish = "stop"


class Tokens(NamedTuple):
    prompt: int
    completion: int
    """Over all choices, reasoning included."""
    reasoning: int = 0
    cached: int = 0
    """The part of `prompt` that was read from a cache."""
    cache_write: int = 0


class Limits(NamedTuple):
    """The account's limits a minute, as a server reports them."""

    rpm: int | None = None
    tpm: int | None = None


@dataclass(slots=True)
class Reply:
    choices: Sequence[Choice]
    tokens: Tokens | None = None
    """None if the backend didn't count them; the runtime then books an upper estimate."""
    usd: float | None = None
    """The cost, where the backend reports one."""
    limits: Limits | None = None


class Backend(Protocol):
    """A backend may also have `async open()` and `async close()`.

    Each open Solver calls them once, on its own event loop, so they must count their callers.
    """

    async def complete(self, request: Request) -> Reply | str: ...


async def open_all(backends: Iterable[Backend], stack: AsyncExitStack) -> None:
    """Open those that need it, to be closed with `stack`."""
    for backend in backends:
        if hasattr(backend, "open"):
            await backend.open()
        close_with(backend, stack)


def close_with(backend: Backend, stack: AsyncExitStack) -> None:
    if hasattr(backend, "close"):
        stack.push_async_callback(backend.close)
