"""Finding recordings, picking arms from them, and the prices and settings kept beside them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from suffice._files import replacing
from suffice.bench.names import split_name
from suffice.control.billing import Billing, Tariff
from suffice.errors import InputError
from suffice.recording import RecordedQuestion

Prices = Mapping[str, Tariff]
"""By model name."""

_SETTINGS = ".settings.json"


class Recording(NamedTuple):
    name: str
    questions: Sequence[RecordedQuestion]
    prices: Prices
    settings: Mapping[str, Any] = {}
    """Where known: `system`, `kind`, and under `models` each one's arguments to `Model`."""
    notes: Sequence[str] = ()
    folder: Path = Path()
    """Where files that are made from it go."""


def find_recordings(source: str) -> list[Path]:
    """The recordings in a file or folder. None are found in a data set, or in its name."""
    path = Path(source)
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and _is_recording(file)]


def _is_recording(path: Path) -> bool:
    with path.open("rb") as lines:
        start = b"".join(islice(lines, 10))  # So that a stray first line is reported as that.
    return b'"arms"' in start and b'"answers"' in start


def select(
    recording: Recording,
    models: Sequence[str],
    strategies: Sequence[str],
    prices: Sequence[Tariff],
) -> Recording:
    """Keep these models and strategies (all, if none are named), at one price or one each."""
    names = list(dict.fromkeys(name for question in recording.questions for name in question.arms))
    recorded = {split_name(name)[0] for name in names}
    # A model may be named as for a live run, with its prefix.
    models = [model if model in recorded else model.split(":", 1)[-1] for model in models]
    kept, used = set(), set()
    for name in names:
        model, strategy, _ = split_name(name)
        spellings = {strategy, name.removeprefix(f"{model}/")}
        if (not models or model in models) and (not strategies or spellings & set(strategies)):
            kept.add(name)
            used |= {model, *spellings}
    if unknown := [given for given in (*models, *strategies) if given not in used]:
        raise InputError(f"{recording.name} has no arm for {unknown[0]!r}. Its arms are {names}.")
    if len(prices) not in (0, 1, len(models)):
        raise InputError("Give --price once, or once for each --model.")
    priced = models or recorded
    stated = dict(zip(priced, [*prices] * len(priced), strict=False))
    chosen = keeping(recording, kept.__contains__)
    return chosen._replace(prices=_checked({**recording.prices, **stated}))


def keeping(recording: Recording, is_kept: Callable[[str], bool]) -> Recording:
    questions = [
        replace(question, arms={name: arm for name, arm in question.arms.items() if is_kept(name)})
        for question in recording.questions
    ]
    return recording._replace(questions=questions)


def prices_beside(recording: Path) -> Prices:
    path = recording.with_name("prices.json")
    if not path.exists():
        return {}
    try:
        listed = orjson.loads(path.read_text(encoding="utf-8-sig"))
        return _checked({name: _price(*rates) for name, rates in listed.items()})
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f'{path} must hold dollars per million tokens, as {{"model": [in, out]}}, with the '
            f"price of cached input as a third if it has one: {error}"
        ) from error


def save_prices_beside(recording: Path, prices: Prices) -> None:
    if prices:
        merged = {**prices_beside(recording), **prices}
        with replacing(recording.with_name("prices.json")) as draft:
            draft.write_bytes(orjson.dumps(merged))


def settings_beside(recording: Path) -> Mapping[str, Any]:
    path = recording.with_suffix(_SETTINGS)
    if not path.exists():
        return {}
    try:
        settings = dict(orjson.loads(path.read_text(encoding="utf-8-sig")))
        return settings | {"models": {name: dict(m) for name, m in settings["models"].items()}}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path} doesn't hold a run's settings ({error!r}). Delete it.") from error


def save_settings_beside(recording: Path, settings: Mapping[str, Any]) -> None:
    with replacing(recording.with_suffix(_SETTINGS)) as draft:
        draft.write_bytes(orjson.dumps(settings, option=orjson.OPT_INDENT_2))


def with_choices(recording: Recording) -> Recording:
    """Priced for servers that bill a prompt once for all the samples in a request."""
    prices = {
        name: Billing(*price)._replace(choices=True) for name, price in recording.prices.items()
    }
    return recording._replace(prices=prices)


def _price(prompt: float, completion: float, cached: float | None = None) -> Tariff:
    both = float(prompt), float(completion)
    return both if cached is None else (*both, float(cached))


def _checked(prices: Prices) -> Prices:
    if not all(0 <= (rate or 0) < inf for price in prices.values() for rate in price):
        raise InputError("A price must be a number, zero or more.")
    return prices
