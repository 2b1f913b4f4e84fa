"""The Python that runs a set-up. Names and settings go through `repr`, so they stay text."""

from pathlib import Path

from suffice.bench.candidates import FIXED, RIVALS, ROUTED, Candidate
from suffice.bench.graded import Graded
from suffice.bench.names import split_name
from suffice.errors import InputError
from suffice.strategies.names import resolve

_MODEL_SETTINGS = ("base_url", "temperature", "max_tokens", "params", "n")


def profile_path(graded: Graded) -> Path:
    """Where routed code looks for its profile."""
    return graded.source.folder / f"{graded.source.name}.profile.json"


def code_for(candidate: Candidate, graded: Graded) -> tuple[str, list[str]]:
    """The code, and what had to be assumed."""
    source, routed = graded.source, candidate.rule == ROUTED
    arms, guessed, missing = [], set(), set()
    for name in candidate.arms:
        model = split_name(name)[0]
        known = source.settings.get("models", {}).get(model, {})
        if "source" not in known:
            guessed.add(model)
        settings = {key: known[key] for key in _MODEL_SETTINGS if key in known}
        if routed and graded.unit == "usd":
            settings["price"] = tuple(rate for rate in source.prices[model][:3] if rate is not None)
        strategy = name.removeprefix(f"{model}/")
        try:
            resolve(strategy)
        except InputError:
            missing.add(strategy)
            strategy = "direct"
        made = _call("Model", repr(known.get("source", f"openai:{model}")), **settings)
        arms.append(_call("Arm", made, repr(strategy), **({"name": name} if routed else {})))

    lines = ["from suffice import Arm, Model, solve_sync"]
    arguments = ["model=arms" if routed else f"model={arms[0]}"]
    settings = {key: source.settings[key] for key in ("system", "kind") if key in source.settings}
    if routed:
        lines += ["arms = [", *(f"    {arm}," for arm in arms), "]"]
        settings |= {"profile": profile_path(graded).as_posix(), "effort": candidate.effort}
        settings["learn"] = False  # What was measured is the profile as it stands.
    elif candidate.rule in RIVALS or (candidate.rule == FIXED and candidate.n > 1):
        rule = type(RIVALS[candidate.rule]).__name__ if candidate.rule in RIVALS else "Fixed"
        lines.append(f"from suffice.control import {rule}")
        arguments.append(f"controller={rule}()")
    call = _call("solve_sync", "question", str(candidate.n), *arguments, **settings)
    caveats = [
        caveat.format(", ".join(sorted(names)))
        for caveat, names in [
            ('The code guesses "openai:" for {}. Change it where that is wrong.', guessed),
            ("The prompt of {} isn't built in, so put it in the question.", missing),
        ]
        if names
    ]
    return "\n".join([*lines, f"result = {call}"]), caveats


def _call(function: str, *code: str, **values: object) -> str:
    return f"{function}({', '.join([*code, *(f'{k}={v!r}' for k, v in values.items())])})"
