"""Prompting strategies: short coroutines over a `Chat`, each giving one reply to vote with."""

import dataclasses
import re
from typing import Any
from zlib import crc32

from suffice.errors import InputError
from suffice.strategies import simple
from suffice.strategies.advisers import JudgeDifficulty, PickStrategy
from suffice.strategies.base import Chat, NoReply, Shape, Strategy, together
from suffice.strategies.debate import Debate
from suffice.strategies.refine import SelfRefine
from suffice.strategies.simple import Ask, StepBack
from suffice.strategies.tree import TreeOfThoughts

__all__ = [
    "STRATEGIES",
    "Ask",
    "Chat",
    "Debate",
    "JudgeDifficulty",
    "NoReply",
    "PickStrategy",
    "SelfRefine",
    "Shape",
    "StepBack",
    "Strategy",
    "TreeOfThoughts",
    "together",
]

STRATEGIES: dict[str, Any] = {
    strategy.name: strategy
    for strategy in (
        simple.direct,
        simple.cot,
        simple.least_to_most,
        StepBack(),
        simple.analogical,
        SelfRefine(),
        Debate(),
        TreeOfThoughts(),
    )
}


def resolve(given: str | Strategy) -> Strategy:
    """A strategy from its name, which may set parameters, as in "debate(rounds=3)"."""
    if callable(given):
        return given
    name, _, settings = str(given).replace(" ", "").partition("(")
    if name not in STRATEGIES:
        raise InputError(f"Unknown strategy {given!r}. Choose from: {', '.join(STRATEGIES)}.")
    strategy: Strategy = STRATEGIES[name]
    changes: dict[str, int] = {}
    for setting in filter(None, settings.removesuffix(")").split(",")):
        found = re.fullmatch(r"(\w+)=(\d{1,4}|true|false)", setting.lower())
        if not found or not isinstance(getattr(strategy, found[1], None), int):
            raise InputError(f"{name} has no setting like {setting!r}.")
        changes[found[1]] = int(found[2]) if found[2].isdigit() else found[2] == "true"
    return dataclasses.replace(STRATEGIES[name], **changes) if changes else strategy


def name_of(strategy: Strategy) -> str:
    """The name, with any parameters that differ from the built-in strategy's."""
    name: str = getattr(strategy, "name", getattr(strategy, "__name__", type(strategy).__name__))
    standard = STRATEGIES.get(name)
    if type(standard) is not type(strategy) or standard is strategy:
        return name
    changed = [
        f"{key}={value if isinstance(value, int) else format(crc32(repr(value).encode()), 'x')}"
        for key, value in vars(strategy).items()
        if value != getattr(standard, key)
    ]
    return f"{name}({','.join(changed)})" if changed else name
