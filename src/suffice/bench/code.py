"""The Python that runs a set-up. Names and settings go through `repr`, so they stay text."""

from pathlib import Path

from suffice.bench.candidates import BEST_OF, FIXED, RIVALS, ROUTED, WEIGHTED, Candidate
from suffice.bench.graded import Graded
from suffice.bench.names import split_name
from suffice.bench.settings import kind_code
from suffice.control.billing import Tariff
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
        settings |= _priced(source.prices.get(model))
        strategy = name.removeprefix(f"{model}/")
        try:
            resolve(strategy)
        except InputError:
            missing.add(name)
            strategy = "direct"
        made = _call("Model", repr(known.get("source", f"openai:{model}")), **settings)
        arms.append(_call("Arm", made, repr(strategy), **({"name": name} if routed else {})))

    names = ["Arm", "Model", "solve_sync"]
    imports, arguments = kind_code(source.settings)
    arguments.insert(0, "model=arms" if routed else f"model={arms[0]}")
    settings = {"system": source.settings["system"]} if "system" in source.settings else {}
    if routed:
        settings |= {"profile": profile_path(graded).as_posix(), "effort": candidate.effort}
        settings["learn"] = False  # What was measured is the profile as it stands.
    elif controller := _controller_name(candidate):
        imports.append(f"from suffice.control import {controller}")
        arguments.append(f"controller={controller}()")
    own = {name: str(named) for name, named in source.settings.get("own", {}).items()}
    own_score, judge = own.pop("score", candidate.scorer), source.settings.get("judge", {})
    if candidate.scorer and "source" in judge:
        names.insert(1, "Judge")
        address = {"base_url": judge["base_url"]} if "base_url" in judge else {}
        made = _call("Model", repr(judge["source"]), **address, **_priced(source.judge_price))
        arguments.append(f"score=Judge({made})")
    elif candidate.scorer:
        own["score"] = str(own_score)
    own = {name: own[name] for name in ("kind", "check", "score") if name in own}
    arguments += [f"{name}={name}" for name in own]

    lines = ["arms = [", *(f"    {arm}," for arm in arms), "]"] if routed else []
    if candidate.rule == WEIGHTED:
        # A Solver learns from its traffic how far to trust the score, so one must serve them all.
        names[-1] = "Solver"
        arguments[0] = arms[0]
        lines.append(f"solver = {_call('Solver', *arguments, **settings)}")
        lines.append(f"result = solver.solve_sync(question, {candidate.n})")
    else:
        call = _call("solve_sync", "question", str(candidate.n), *arguments, **settings)
        lines.append(f"result = {call}")
    caveats = [
        caveat.format(", ".join(sorted(named)))
        for caveat, named in [
            ('The code guesses "openai:" for {}. Change it where that is wrong.', guessed),
            ("The prompt that {} was sent isn't built in, so put it in the question.", missing),
            ("Define these first: {}.", [f"{name} ({what})" for name, what in own.items()]),
        ]
        if named
    ]
    return "\n".join([f"from suffice import {', '.join(names)}", *imports, *lines]), caveats


def _controller_name(candidate: Candidate) -> str | None:
    """None where the default will do."""
    if candidate.rule in RIVALS:
        return type(RIVALS[candidate.rule]).__name__
    if candidate.rule == BEST_OF:
        return "BestOfN"
    return "Fixed" if candidate.rule == FIXED and candidate.n > 1 else None


def _priced(price: Tariff | None) -> dict[str, object]:
    return {"price": tuple(rate for rate in price[:3] if rate is not None)} if price else {}


def _call(function: str, *code: str, **values: object) -> str:
    return f"{function}({', '.join([*code, *(f'{k}={v!r}' for k, v in values.items())])})"
