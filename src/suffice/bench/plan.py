"""The arms of a live run that follows the paper: sweeps, and the model's own advice."""

from collections.abc import Sequence

from suffice.bench.names import ITERATIVE, iteration
from suffice.errors import InputError
from suffice.strategies import STRATEGIES
from suffice.strategies.advisers import JudgeDifficulty, PickStrategy
from suffice.strategies.arm import Arm

_METHODS = {
    "direct": "Answer directly.",
    "cot": "Think step by step.",
    "least_to_most": "Split the question into smaller ones, and answer each in turn.",
    "step_back": "List the principles behind the question, then solve it with them.",
    "analogical": "Solve a similar problem first, then this one.",
}


def swept(strategies: Sequence[str], sizes: Sequence[int]) -> list[str]:
    """Each iterative strategy once for each N. As in the paper, none stops early."""
    if not set(strategies) & set(ITERATIVE):
        raise InputError(f"--sweep needs a --strategy among {', '.join(ITERATIVE)}.")
    names = []
    for name in strategies:
        if name in ITERATIVE:
            to_the_end = ",early_stop=False" if hasattr(STRATEGIES[name], "early_stop") else ""
            names += [f"{name}({ITERATIVE[name]}={n}{to_the_end})" for n in sizes]
        else:
            names.append(name)
    return names


def advisers(arms: Sequence[Arm]) -> list[Arm]:
    """For each model: is the question hard, and if there is a choice, which strategy suits it?"""
    voting = [arm for arm in arms if not iteration(arm.name) and arm.strategy.name in _METHODS]
    if not voting:
        raise InputError(f"--judged needs a --strategy among {', '.join(_METHODS)}.")
    found = []
    for model in dict.fromkeys(arm.model for arm in voting):
        found.append(Arm(model, JudgeDifficulty()))
        if len(names := [arm.strategy.name for arm in voting if arm.model is model]) > 1:
            # The name says which strategy each number stands for.
            name = f"{model.name}/{PickStrategy.name}({','.join(names)})"
            found.append(Arm(model, PickStrategy(tuple(_METHODS[n] for n in names)), name=name))
    return found
