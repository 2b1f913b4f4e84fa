"""Measure the accuracy predictor from 8 pilot samples a question.

    python benchmarks/predictor.py FOLDER

A set is one arm of a recording under FOLDER, with 20 samples a question or more. Its task is the
first word of the file's name, after any "model__". An error is that of one pilot, in points of a
set's accuracy; errors are made absolute before any mean is taken.
"""

import argparse
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from suffice.recording import read_recording
from suffice.theory import Votes, predict_accuracy, vote_accuracy
from suffice.theory.plurality import Floats
from suffice.theory.predictor import Tilt, predict_with

PILOT = 8
SIZES = [1, 5, 10, 40]
NEW_QUESTIONS = 30
TILTS = [Tilt(*settings) for settings in product([1, 2], [1, 2], [0.2, 0.5])]


class Trials(NamedTuple):
    name: str
    task: str
    pilots: Sequence[Votes]
    truths: Floats
    """[pilot, size]"""


def recorded_sets(folder: Path) -> Iterator[tuple[str, str, Votes]]:
    seen = set()
    for path in sorted(folder.rglob("*.jsonl"), key=lambda path: ("__" not in path.stem, path)):
        questions = read_recording(path)
        task = re.split("[^a-z]", path.stem.rpartition("__")[2].lower())[0] or path.stem
        for arm in questions[0].arms:
            votes = Votes.count((q.arms[arm].answers, q.gold) for q in questions if q.gold)
            fingerprint = tuple(sorted(votes.counts[:, 1]))
            if votes.samples.min() >= 20 and fingerprint not in seen:
                seen.add(fingerprint)
                yield (path.stem if "__" in path.stem else f"{path.stem}: {arm}"), task, votes


def fresh(name: str, task: str, votes: Votes, repeats: int, questions: int = 0) -> Trials:
    """The recorded shares stand for the model. Pilots are fresh draws; the truth is exact."""
    generator = np.random.default_rng(list(name.encode()))
    shares = votes.counts / votes.samples[:, None]
    pilots = [
        Votes(
            generator.multinomial(
                PILOT, generator.choice(shares, questions) if questions else shares
            )
        )
        for _ in range(repeats)
    ]
    return Trials(name, task, pilots, np.tile(plug_in("exact", votes), (repeats, 1)))


def disjoint(name: str, task: str, votes: Votes, repeats: int) -> Trials:
    """The truth is the real votes of the samples that the pilot didn't take."""
    generator = np.random.default_rng(list(name.encode()))
    pilots, rests = zip(*(votes.split(PILOT, generator) for _ in range(repeats)), strict=True)
    return Trials(name, task, pilots, np.array([own_votes(rest) for rest in rests]))


def plug_in(method, pilot: Votes) -> Floats:
    return vote_accuracy(pilot.probabilities, SIZES, method, no_vote=pilot.no_vote).mean(axis=0)


def own_votes(pilot: Votes) -> list[float]:
    return [pilot.accuracy(n).mean() for n in SIZES]


def tilted(tilt: Tilt, pilot: Votes) -> list[float]:
    return [prediction.accuracy for prediction in predict_with(tilt, pilot, SIZES)]


def errors(predict: Callable, sets: Sequence[Trials]) -> Floats:
    """[set, pilot, size]"""
    return 100 * np.array([np.array([predict(p) for p in s.pilots]) - s.truths for s in sets])


def tuned_on_other_tasks(sets: Sequence[Trials], by_tilt: Floats) -> Floats:
    tasks = np.array([s.task for s in sets])
    loss = abs(by_tilt).mean(axis=(2, 3))
    best = [loss[:, tasks != task].sum(axis=1).argmin() for task in tasks]
    return by_tilt[best, np.arange(len(sets))]


def intervals(sets: Sequence[Trials], which: str) -> tuple[Floats, Floats]:
    """Coverage and half-width in percent, each [set, size]."""
    bounds = np.array(
        [[[getattr(p, which) for p in predict_accuracy(v, SIZES)] for v in s.pilots] for s in sets]
    )
    low, high, truths = bounds[..., 0], bounds[..., 1], np.array([s.truths for s in sets])
    return 100 * ((low <= truths) & (truths <= high)).mean(axis=1), 50 * (high - low).mean(axis=1)


def heading(title: str) -> None:
    print(f"\n| {title} |", " | ".join(f"N = {n}" for n in SIZES), "|")
    print("|---" * (1 + len(SIZES)) + "|")


def row(label: str, form: str, *columns: Floats) -> None:
    cells = (form.format(*values) for values in zip(*columns, strict=True))
    print(f"| {label} |", " | ".join(cells), "|", flush=True)


def error_row(label: str, error: Floats) -> None:
    by_set = abs(error).mean(axis=1)
    row(label, "{:.2f} ({:.1f})", by_set.mean(axis=0), by_set.max(axis=0))


def rival_rows(sets: Sequence[Trials]) -> None:
    error_row("the paper's law", errors(partial(plug_in, "paper"), sets))
    error_row("exact vote at the pilot's shares", errors(partial(plug_in, "exact"), sets))
    error_row("the pilot's own votes, up to 8", errors(own_votes, sets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=30, help="pilots for each set")
    args = parser.parse_args()
    recorded = list(recorded_sets(args.folder))
    sets = [fresh(*found, args.repeats) for found in recorded]

    heading(f"fresh pilots, {len(sets)} sets: mean error (worst set)")
    by_tilt = np.array([errors(partial(tilted, tilt), sets) for tilt in TILTS])
    shipped = by_tilt[TILTS.index(Tilt())]
    error_row("predictor, tuned on other tasks only", tuned_on_other_tasks(sets, by_tilt))
    error_row("predictor, as shipped", shipped)
    error_row("predictor, at the worst setting", max(by_tilt, key=lambda e: abs(e).mean()))
    rival_rows(sets)

    apart = [
        disjoint(*s, args.repeats) for s in recorded if s[2].samples.min() >= PILOT + SIZES[-1]
    ]
    if apart:
        heading(f"disjoint pilots, {len(apart)} sets: mean error (worst set)")
        error_row("predictor, as shipped", errors(partial(tilted, Tilt()), apart))
        rival_rows(apart)

    heading("95% intervals: coverage (worst set), half-width")
    small = [fresh(*found, args.repeats, NEW_QUESTIONS) for found in recorded]
    for label, trials, which in [
        ("the pilot's questions", sets, "interval"),
        (f"the whole set, from {NEW_QUESTIONS} questions", small, "interval_new"),
    ]:
        covered, width = intervals(trials, which)
        form = "{:.1f}% ({:.0f}%), ±{:.1f}"
        row(label, form, covered.mean(axis=0), covered.min(axis=0), width.mean(axis=0))

    heading("each set (questions): mean error as shipped")
    for trials, error in zip(sets, shipped, strict=True):
        row(f"{trials.name} ({len(trials.pilots[0].counts)})", "{:.2f}", abs(error).mean(axis=0))

    heading("200 identical questions: mean error, coverage")
    for shares in [(6, 2, 2), (4, 5, 1), (3, 2, 2, 2, 1)]:
        alike = [fresh(str(shares), "", Votes(np.tile([0, *shares], (200, 1))), args.repeats)]
        error = abs(errors(partial(tilted, Tilt()), alike)[0]).mean(axis=0)
        label = ", ".join(str(share / 10) for share in shares)
        row(label, "{:.1f}, {:.0f}%", error, intervals(alike, "interval")[0][0])


if __name__ == "__main__":
    main()
