"""What a strategy is, and the few tools that strategies share."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol, TypeVar

from suffice._messages import Message
from suffice._model import Model
from suffice._question import Prompt
from suffice._tasks import cancel_and_wait
from suffice.errors import SufficeError
from suffice.result import NoVote

T = TypeVar("T")


class Chat(Protocol):
    """A model, behind the budget, the rate limits and the retries."""

    @property
    def instruction(self) -> str:
        """A sentence that asks for the answer in a form that can be read."""

    def answer(self, reply: str) -> str | None:
        """The answer that a reply gives."""

    async def __call__(self, prompt: Prompt | None = None, *, model: Model | None = None) -> str:
        """A whole reply, or `NoReply`. With no prompt, the question goes as the user gave it."""


Strategy = Callable[[Chat, str], Awaitable[str | None]]
"""(chat, question) -> the reply that votes."""


class Shape(NamedTuple):
    """A strategy's worst case, as its `shape` attribute. A sample is reserved by it."""

    calls: int = 1
    quoted: int = 0
    """How many earlier replies its prompts hold, summed over its calls."""
    restated: int = 0
    """How many times they hold the question, beyond once each."""
    essential: int | None = None
    """How many calls are enough for a vote, if the rest only improve it. They quote nothing."""


class BaseStrategy(ABC):
    """A strategy that declares what it does. A plain coroutine function will also serve."""

    @property
    def name(self) -> str:
        """Its part of an arm's name."""
        return type(self).__name__

    @property
    def shape(self) -> Shape:
        return Shape()

    @property
    def models(self) -> Sequence[Model]:
        """The models that it calls besides the arm's own."""
        return ()

    @property
    def kind(self) -> Callable[[str], str | None] | None:
        """How to read its replies, if they advise the controller and don't answer the question."""
        return None

    @abstractmethod
    async def __call__(self, chat: Chat, question: str) -> str | None:
        """The reply that votes, or None."""


class _Undeclared(BaseStrategy):
    """A user's function, which may carry `name`, `shape` and `models` as attributes."""

    def __init__(self, function: Strategy) -> None:
        self._function = function

    @property
    def name(self) -> str:
        own_name = getattr(self._function, "__name__", type(self._function).__name__)
        return getattr(self._function, "name", own_name)

    @property
    def shape(self) -> Shape:
        return getattr(self._function, "shape", super().shape)

    @property
    def models(self) -> Sequence[Model]:
        return getattr(self._function, "models", super().models)

    async def __call__(self, chat: Chat, question: str) -> str | None:
        return await self._function(chat, question)


def declared(strategy: Strategy) -> BaseStrategy:
    return strategy if isinstance(strategy, BaseStrategy) else _Undeclared(strategy)


class NoReply(SufficeError):
    """A call gave nothing usable. If a strategy lets this through, its sample has no vote."""

    def __init__(self, outcome: NoVote, detail: str = "") -> None:
        super().__init__(detail or outcome)
        self.outcome = outcome


async def together(steps: Iterable[Awaitable[T]]) -> list[T | None]:
    """Run steps at once. One that gets no reply gives None, unless they all do."""
    tasks = [asyncio.ensure_future(step) for step in steps]
    results: list[T | None] = []
    failures = []
    try:
        for task in tasks:
            try:
                results.append(await task)
            except NoReply as failure:
                results.append(None)
                failures.append(failure)
    finally:
        await cancel_and_wait(tasks)
    if failures and len(failures) == len(results):
        raise failures[0]
    return results


def by_answer(chat: Chat, replies: Iterable[str]) -> list[list[str]]:
    """The replies that give an answer, in groups that agree, the largest first."""
    groups: dict[str, list[str]] = {}
    for reply in replies:
        if (answer := chat.answer(reply)) is not None:
            groups.setdefault(answer, []).append(reply)
    return sorted(groups.values(), key=len, reverse=True)


def fill(template: str, **values: object) -> str:
    """Replace each known {name} in one pass. All other braces, and all values, stay text."""
    parts = list(_split(template))
    for place in range(1, len(parts), 2):
        parts[place] = str(values.get(parts[place][1:-1], parts[place]))
    return "".join(parts).strip()


@lru_cache(maxsize=256)
def _split(template: str) -> Sequence[str]:
    """Text and placeholders in turn."""
    return re.split(r"(\{\w+\})", template)


def user(content: str) -> Message:
    return {"role": "user", "content": content}


def assistant(content: str) -> Message:
    return {"role": "assistant", "content": content}


def numbered(label: str, texts: Iterable[str]) -> str:
    return "\n\n".join(f"{label} {number}:\n{text}" for number, text in enumerate(texts, 1))
