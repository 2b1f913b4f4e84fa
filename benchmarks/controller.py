"""Replay recordings through the production controller and its rivals.

    python benchmarks/controller.py FOLDER [--plot controller.png]

Each recording under FOLDER is a set. Sets with one arm test stopping, and sets with several test
routing; those need a prices.json beside them, of dollars per million tokens by model. Sets weigh
equally. Intervals are 90%, from resampling questions. Output is Markdown.
"""

import argparse
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from suffice.bench.replay import Replay, cost_at_accuracy, replay
from suffice.control import (
    ESC,
    Adaptive,
    AdaptiveConsistency,
    Certified,
    Controller,
    Decision,
    Fixed,
    LeadBy,
    ModelSwitch,
    Profile,
    Tally,
)
from suffice.errors import needs_extra
from suffice.recording import RecordedQuestion, read_recording

Floats = NDArray[np.float64]
BUDGETS = (8, 16, 40)
SWEEPS: Mapping[str, Sequence[Controller]] = {
    "Adaptive-Consistency": [AdaptiveConsistency(t) for t in (0.7, 0.8, 0.85, 0.89, 0.95, 0.99)],
    "lead-by-k": [LeadBy(k) for k in (1, 2, 3, 4, 5)],
    "ESC": [ESC(window) for window in (1, 2, 3, 5)],
}
STRONGEST = ("Adaptive-Consistency", "lead-by-k")
EFFORTS = (1 / 64, 1 / 16, 1 / 4, 1, 4)
RESAMPLES = 200


@dataclass(frozen=True)
class Recorded:
    name: str
    questions: Sequence[RecordedQuestion]
    prices: Mapping[str, tuple[float, float]] | None
    trials: int
    replace: bool

    @property
    def arms(self) -> list[str]:
        return list(self.questions[0].arms)

    def run(self, rule: Controller, budget: int, share: float = 1, **options: Any) -> Replay:
        """`share` of the set's trials."""
        questions = options.pop("questions", self.questions)
        repeats = max(1, round(share * self.trials / len(self.questions)))
        options |= {"prices": self.prices, "repeats": repeats, "replace": self.replace}
        return replay(questions, rule, budget, **options)

    def resampled(self, figures: Floats) -> Floats:
        """Means over the last axis: [as measured, then each resample; ...].

        Sets of one size share their resamples, since many are the same questions.
        """
        size = len(self.questions)
        counts = np.random.default_rng(size).multinomial(size, [1 / size] * size, RESAMPLES)
        means: Floats = figures @ np.vstack([np.ones(size), counts]).T / size
        return np.moveaxis(means, -1, 0)


def per_question(result: Replay, rule: Controller | None = None) -> Floats:
    """Cost and accuracy. As published, a rival's ties fall at random."""
    split_ties = not isinstance(rule, Adaptive | ModelSwitch | None)
    return np.array([result.costs(), result.scores(split_ties=split_ties)])


def saving(curve: Floats, cost: float, accuracy: float) -> float:
    """How many times `cost` the rival pays. If it never gets that far, it pays for its best."""
    return (cost_at_accuracy(curve, min(accuracy, curve[:, 1].max() - 0.001)) or 0) / cost


def interval(values: Iterable[Any], form: str = ".2f") -> str:
    measured, *resampled = values
    low, high = np.percentile(resampled, [5, 95])
    return f"{measured:{form}} ({low:{form}} to {high:{form}})"


def geometric(values: Any) -> Floats:
    return np.exp(np.log(values).mean(0))  # type: ignore[no-any-return]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def forecasts(result: Replay, rule: Controller) -> Floats:
    """For each answer: confidence, matching an endless vote, p_correct, being right, all voting."""
    rows = []
    for question, runs in zip(result.questions, result.runs, strict=True):
        tallies = [Tally(room=1) for _ in question.arms]
        for tally, arm in zip(tallies, question.arms.values(), strict=True):
            for number in range(len(arm.answers)):
                tally.add(arm.vote(number))
            tally.counts = {answer: 100 * count for answer, count in tally.counts.items()}
        endless = rule.verdict(tallies).answer
        rows += [
            (v.confidence, v.answer == endless, v.p_correct or 0, v.answer == question.gold, whole)
            for v, whole in ((r.verdict, sum(r.verdict.votes.values()) == r.samples) for r in runs)
            if v.answer is not None
        ]
    return np.array(rows, dtype=float)


def calibration_error(pairs: Floats) -> str:
    """The mean gap between forecast and outcome, over ten bins of equal width."""
    forecast, outcome, *_ = pairs.T
    gaps = np.bincount((forecast * 9.999).astype(int), forecast - outcome)
    return f"{np.abs(gaps).sum() / len(pairs):.3f}"


def one_arm(sets: Sequence[Recorded]) -> dict[str, Floats]:
    rules: dict[str, Sequence[tuple[Controller, int]]] = {
        "suffice": [(Adaptive(), budget) for budget in BUDGETS],
        "suffice, hurry": [(Adaptive(hurry=True), 40)],
        "fixed vote": [(Fixed(), n) for n in (1, *BUDGETS)],
        "certified": [(Certified(), 40)],
        **{name: [(rule, 40) for rule in sweep] for name, sweep in SWEEPS.items()},
    }
    capped = {
        f"{name} at {cap}": [(rule, cap) for rule in SWEEPS[name][:-1]]
        for name in STRONGEST
        for cap in BUDGETS[:-1]
    }
    points: dict[str, list[Floats]] = {name: [] for name in rules | capped}
    times: dict[str, list[list[float]]] = {name: [] for name in points}
    confident, rows = [], []
    for recorded in sets:
        unit = np.mean(
            [np.mean(a.completion_tokens) for q in recorded.questions for a in q.arms.values()]
        )
        checked = []
        for name, settings in (rules | capped).items():
            figures, seconds = [], []
            for rule, budget in settings:
                result = recorded.run(rule, budget)
                figures.append(per_question(result, rule) / [[unit], [1]])
                seconds.append(result.time / unit)
                if name == "suffice":
                    checked.append(forecasts(result, rule)[:, [0, 1, 4]])
            points[name].append(recorded.resampled(np.array(figures)))
            times[name].append(seconds)
        confident += checked
        here = {name: sets_so_far[-1][0] for name, sets_so_far in points.items()}
        ours = here["suffice"]
        rows.append(
            [
                recorded.name,
                *(f"{accuracy:.1%} at {cost:.1f}" for cost, accuracy in ours),
                f"{100 * (ours[-1, 1] - here['fixed vote'][-1, 1]):+.1f}",
                *(f"{geometric([saving(here[r], *p) for p in ours]):.2f}" for r in STRONGEST),
                calibration_error(np.concatenate(checked)),
            ]
        )
    mean = {name: np.mean(by_set, 0) for name, by_set in points.items()}
    took = {name: np.mean(by_set, 0) for name, by_set in times.items()}
    loop = took["Adaptive-Consistency"][SWEEPS["Adaptive-Consistency"].index(AdaptiveConsistency())]
    table(
        f"One arm, {len(sets)} sets. Cost and time are in mean replies",
        ["rule", "budget", "accuracy", "cost", "time", "times sooner than Adaptive-Consistency"],
        (
            [f"`{rule}`", budget, f"{accuracy:.2%}", f"{cost:.2f}", f"{t:.2f}", f"{loop / t:.1f}"]
            for name, settings in rules.items()
            for (rule, budget), (cost, accuracy), t in zip(
                settings, mean[name][0], took[name], strict=True
            )
        ),
    )

    def savings(label: str, rivals: Sequence[str]) -> list[str]:
        """`rivals` names the curve to compare with at each budget."""
        ours = mean["suffice"].swapaxes(0, 1)
        ratios = [
            [saving(curve, *point) for curve, point in zip(mean[rival], at_budget, strict=True)]
            for rival, at_budget in zip(rivals, ours, strict=True)
        ]
        return [label, *map(interval, ratios), interval(geometric(ratios))]

    table(
        "Times cheaper at equal accuracy",
        ["than", *(f"budget {budget}" for budget in BUDGETS), "geometric mean"],
        [savings(f"{name}, swept, cap 40", [name] * len(BUDGETS)) for name in SWEEPS]
        + [
            savings(f"{name}, swept, same cap", [f"{name} at 8", f"{name} at 16", name])
            for name in STRONGEST
        ],
    )
    given_up = 100 * (mean["fixed vote"][:, -1, 1] - mean["suffice"][:, -1, 1])
    print(f"\nPoints given up against a fixed vote of 40, at budget 40: {interval(given_up)}.")
    every = np.concatenate(confident)
    whole = every[every[:, 2] == 1]
    print(
        f"Calibration error of confidence: {calibration_error(every)}. Its mean is "
        f"{every[:, 0].mean():.3f}, and {every[:, 1].mean():.3f} of answers match an endless vote. "
        f"Where every sample voted ({len(whole) / len(every):.0%}): {calibration_error(whole)}."
    )
    table(
        "Each set with one arm",
        [
            "set",
            *(f"budget {budget}" for budget in BUDGETS),
            "points against fixed 40",
            *(f"times cheaper than {name}" for name in STRONGEST),
            "confidence error",
        ],
        rows,
    )
    return {name: mean[name][0] for name in rules}


def held_out(
    recorded: Recorded, size: int | None, efforts: Sequence[float], shuffles: int
) -> tuple[Floats, Floats]:
    """Fit on one half, or `size` questions of it, and score the other; then swap.

    Gives [shuffle, effort, cost or accuracy, question], and the forecasts at an effort of 1.
    """
    questions = recorded.questions
    figures, checked = np.zeros((shuffles, len(efforts), 2, len(questions))), []
    for shuffle in range(shuffles):
        halves = np.array_split(np.random.default_rng(100 + shuffle).permutation(len(questions)), 2)
        for seen, unseen in (halves, halves[::-1]):
            profile = Profile.fit([questions[i] for i in seen[:size]], recorded.prices)
            for place, effort in enumerate(efforts):
                rule = Adaptive(effort, profile=profile.select(recorded.arms))
                tested = [questions[i] for i in unseen]
                result = recorded.run(rule, 16, 2 / shuffles, questions=tested, seed=shuffle)
                figures[shuffle, place][:, unseen] = per_question(result)
                if effort == 1:
                    checked.append(forecasts(result, rule))
    return figures, np.concatenate(checked)


def several_arms(sets: Sequence[Recorded]) -> dict[str, dict[str, Floats]]:
    curves, rows, few_rows, blind_rows, ratios, checked = {}, [], [], [], [], []
    for recorded in sets:
        strength = {a: recorded.run(LeadBy(), 16, arms=[a]).accuracy for a in recorded.arms}
        sweeps = {
            arm: np.array(
                [per_question(recorded.run(k, 16, 3, arms=[arm]), k) for k in SWEEPS["lead-by-k"]]
            )
            for arm in sorted(strength, key=strength.__getitem__)[-2:]
        }
        best = max(sweeps, key=lambda arm: sweeps[arm].mean(-1)[:, 1].max())
        rival = recorded.resampled(sweeps[best])
        top = rival[:, :, 1].max(1)
        figures, half = held_out(recorded, None, EFFORTS, 3)
        swept = recorded.resampled(figures.mean(0))
        default = swept[:, EFFORTS.index(1)]
        at_default = [saving(curve, *point) for curve, point in zip(rival, default, strict=True)]
        both_swept = [
            geometric(
                [
                    (cost_at_accuracy(curve, level) or 0) / (cost_at_accuracy(ours, level) or 0)
                    for level in np.minimum(curve[:3, 1], ours[:, 1].max())
                ]
            )
            for curve, ours in zip(rival, swept, strict=True)
        ]
        rows.append(
            [
                recorded.name,
                best,
                f"{top[0]:.1%}",
                interval(100 * (default[:, 1] - top), "+.1f"),
                f"{default[0, 0] / rival[0, 0, 0]:.2f}",
                interval(at_default, ".1f"),
                interval(both_swept, ".1f"),
                calibration_error(half[:, :2]),
                calibration_error(half[:, 2:]),
            ]
        )
        figures, few = held_out(recorded, 50, [1], 8)
        small = recorded.resampled(figures[:, 0].mean(0))
        at_few = [saving(curve, *point) for curve, point in zip(rival, small, strict=True)]
        few_rows.append(
            [
                recorded.name,
                interval(100 * (small[:, 1] - top), "+.1f"),
                f"{100 * (figures[:, 0, 1].mean(-1).min() - top[0]):+.1f}",
                interval(at_few, ".1f"),
                calibration_error(few[:, 2:]),
            ]
        )
        ratios.append([at_default, both_swept, at_few])
        checked.append((half, few))
        blind_rows.append([recorded.name, *without_profile(recorded, best)])
        curves[recorded.name] = {"suffice, effort swept": swept[0], "best arm, lead-by-k": rival[0]}
    means = [interval(ratio) for ratio in geometric(ratios)]
    half, few = (np.concatenate(part) for part in zip(*checked, strict=True))
    errors = [calibration_error(pairs) for pairs in (half[:, :2], half[:, 2:], few[:, 2:])]
    table(
        "Several arms at budget 16, calibrated on half the questions",
        [
            "set", "best arm", "its best", "points against that", "cost, in its samples",
            "times cheaper", "times cheaper, effort swept", "confidence error", "p_correct error",
        ],
        [*rows, ["all", "", "", "", "", *means[:2], *errors[:2]]],
    )  # fmt: skip
    table(
        "Calibrated on 50 questions",
        [
            "set",
            "points against the best arm",
            "worst of 8 shuffles",
            "times cheaper",
            "p_correct error",
        ],
        [*few_rows, ["all", "", "", means[2], errors[2]]],
    )
    table(
        "No profile: points against staying on the first arm, at times its cost",
        [
            "set",
            "arms as recorded",
            "best arm first",
            "ModelSwitch, as recorded",
            "ModelSwitch, best first",
        ],
        blind_rows,
    )
    return curves


def without_profile(recorded: Recorded, best: str) -> list[str]:
    orders = [recorded.arms, sorted(recorded.arms, key=lambda arm: arm != best)]
    stays = [per_question(recorded.run(Adaptive(), 16, 2, arms=arms[:1])) for arms in orders]
    cells = []
    for rule in (Adaptive(), ModelSwitch()):
        for arms, stay in zip(orders, stays, strict=True):
            moved = per_question(recorded.run(rule, 16, 2, arms=arms))
            gain = interval(100 * recorded.resampled(moved[1] - stay[1]), "+.1f")
            cells.append(f"{gain} at {moved[0].sum() / stay[0].sum():.1f}")
    return cells


class Timed:
    def __init__(self, profile: Profile | None) -> None:
        self._rule = Adaptive(profile=profile)
        self.patience, self.verdict = self._rule.patience, self._rule.verdict
        self.seconds: list[float] = []

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        start = time.process_time()
        decision = self._rule.decide(tallies)
        self.seconds.append(time.process_time() - start)
        return decision


def speed(recorded: Recorded) -> None:
    start = time.process_time()
    profile = Profile.fit(recorded.questions, recorded.prices)
    print(f"\nFitting {len(recorded.questions)} questions: {time.process_time() - start:.2f} s.")
    rows = []
    for label, rule, arms in [
        ("one arm", Timed(None), recorded.arms[:1]),
        (
            f"{len(recorded.arms)} arms with a profile, from a cold cache",
            Timed(profile),
            profile.arms,
        ),
    ]:
        recorded.run(rule, 16, arms=arms)
        spread = [*np.percentile(rule.seconds, [50, 99]), np.mean(rule.seconds)]
        rows.append([label, *(f"{1e6 * seconds:.0f}" for seconds in spread)])
    table("Microseconds a decision", ["", "median", "99th percentile", "mean"], rows)


def plot(panels: Mapping[str, Mapping[str, Floats]], path: Path) -> None:
    with needs_extra("report"):
        from matplotlib.figure import Figure
    rows = -(-len(panels) // 3)
    figure = Figure(figsize=(14, 4 * rows), layout="constrained")
    for place, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, 3, place, title=title, xscale="log", ylabel="accuracy, %")
        for name, curve in curves.items():
            axes.plot(curve[:, 0], 100 * curve[:, 1], marker="o", label=name)
        axes.set_xlabel("mean replies" if title == "one arm" else "dollars a question")
        axes.tick_params(axis="x", which="both", labelrotation=60, labelsize=8)
        axes.legend()
    figure.savefig(path, dpi=100)


def load(path: Path, trials: int, replace: bool) -> Recorded:
    questions, prices = read_recording(path), None
    if len(questions[0].arms) > 1:
        by_model = orjson.loads(path.with_name("prices.json").read_bytes())
        prices = {arm: tuple(by_model[arm.rpartition("/")[0]]) for arm in questions[0].arms}
    return Recorded(path.stem, questions, prices, trials, replace)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", type=Path, default=Path("controller.png"))
    parser.add_argument("--trials", type=int, default=3000, help="replays of a rule on a set")
    parser.add_argument("--distinct", action="store_true", help="draw without replacement")
    args = parser.parse_args()
    paths = sorted(args.folder.rglob("*.jsonl"))
    if not paths:
        parser.error(f"no .jsonl recordings under {args.folder}")
    sets = [load(path, args.trials, not args.distinct) for path in paths]
    panels = {}
    if single := [recorded for recorded in sets if len(recorded.arms) == 1]:
        panels["one arm"] = one_arm(single)
    if multi := [recorded for recorded in sets if len(recorded.arms) > 1]:
        panels |= several_arms(multi)
        speed(max(multi, key=lambda recorded: len(recorded.arms) * len(recorded.questions)))
    plot(panels, args.plot)


if __name__ == "__main__":
    main()
