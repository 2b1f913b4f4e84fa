"""Sorting a command's sources into samples that exist already, and data sets to run."""

import argparse
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from suffice._model import Model
from suffice._tasks import run_blocking
from suffice.backends.registry import PROVIDERS
from suffice.bench import logs, sources
from suffice.bench.logs import rows as listed
from suffice.bench.logs.assembly import assemble
from suffice.bench.names import is_adviser
from suffice.cli import options
from suffice.cli.display import say
from suffice.datasets import Row
from suffice.errors import InputError
from suffice.recording import read_recording

_LOG_SUFFIXES = ".jsonl", ".json", ".eval"
_PRICE_LISTED = tuple(f"{prefix}:" for prefix, provider in PROVIDERS.items() if provider.remote)
_NO_COUNTS = "The recording lacks token counts, so its costs are guesses that only count samples."


def add_log_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("samples from other tools").add_argument
    add("--replies-column", metavar="NAME", help="the column that holds a list of replies")
    add("--golds", metavar="FILE", help="a data set with the gold answers of an OpenAI batch")
    add("--live", action="store_true", help="buy new samples, even if the rows hold replies")


@dataclass(frozen=True, slots=True)
class Found:
    recordings: Sequence[Path]
    imported: Sequence[sources.Recording]
    data_sets: Mapping[str, Sequence[Row]]

    def selected(self, args: argparse.Namespace) -> Iterator[sources.Recording]:
        """Each set of samples, with the arms and prices that the options give."""
        picks = args.model or [], args.strategy or [], args.price or []
        for path in self.recordings:
            beside = sources.prices_beside(path), sources.settings_beside(path)
            recording = sources.Recording(path.stem, read_recording(path), *beside)
            if any(arm.estimated for q in recording.questions for arm in q.arms.values()):
                recording = recording._replace(notes=[_NO_COUNTS])
            yield as_billed(sources.select(recording, *picks), args)
        for recording in self.imported:
            yield as_billed(sources.select(recording, *picks), args)

    def only(self, args: argparse.Namespace) -> sources.Recording:
        """The one set of samples, without any advisers. Its notes are said."""
        if len(found := list(self.selected(args))) != 1:
            raise InputError(f"Give the samples of one data set. These are of {len(found)}.")
        for note in found[0].notes:
            say(note)
        return sources.keeping(found[0], lambda arm: not is_adviser(arm))


def find_samples(given: Sequence[str], args: argparse.Namespace) -> Found:
    recordings, log_files, data_sets = [], [], {}
    exchanges: list[logs.Exchange] = []
    for source in given:
        if found := sources.find_recordings(source):
            recordings += found
        elif found := _find_logs(Path(source)):
            log_files += found
        elif Path(source).is_dir():
            raise InputError(f"The folder {source} holds no recording, and no other tool's log.")
        else:
            rows = list(options.rows_from(args, source))
            if column := not args.live and listed.replies_column(rows, args.replies_column):
                say(f"Reading the replies under {column!r} in {source}. --live buys new ones.")
                exchanges += listed.read(source, rows, column)
            else:
                data_sets[source] = rows
    golds = [row for row in options.rows_from(args, args.golds) if row.gold] if args.golds else []
    exchanges += logs.read_logs(list(dict.fromkeys(log_files)), golds)
    named = args.model or []
    # Where a log doesn't name its model, --model does.
    model = named[0].split(":", 1)[-1] if named else "model"
    imported = run_blocking(assemble(exchanges, args.kind, model)) if exchanges else []
    return Found(recordings, [_priced(recording, named) for recording in imported], data_sets)


def as_billed(recording: sources.Recording, args: argparse.Namespace) -> sources.Recording:
    return sources.with_choices(recording) if (args.choices or 1) > 1 else recording


def listed_prices(models: Iterable[Model]) -> sources.Prices:
    return {model.name: price.with_cached for model in models if (price := model.price)}


def prices_by_prefix(models: Iterable[str]) -> sources.Prices:
    """The listed prices of those that are named with a provider's prefix."""
    return listed_prices(Model(model) for model in models if model.startswith(_PRICE_LISTED))


def _find_logs(path: Path) -> list[Path]:
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [
        f for f in files if f.suffix.lower() in _LOG_SUFFIXES and f.is_file() and logs.is_log(f)
    ]


def _priced(recording: sources.Recording, named: Sequence[str]) -> sources.Recording:
    """At the price that a live run would pay, if the log or --model says whose model it is."""
    logged = [model.get("source", "") for model in recording.settings["models"].values()]
    return recording._replace(prices=prices_by_prefix([*logged, *named]))
