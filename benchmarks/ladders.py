"""What a Solver with several arms saves by learning from its traffic, and what it loses.

    python benchmarks/ladders.py FOLDER [PART ...]

FOLDER holds ladders/, with one reply from each model and the best model first, and multi/, with
many replies from each arm. Each has a prices.json. A stream is 3,000 questions drawn with
replacement, from a cold start, with all learning paid for. Gold only scores, except where a part
says that it labels. The part "bargain" needs `pip install bargain`. Output is Markdown.
"""

import argparse
import asyncio
import random
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import product
from math import log
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from controller import saving, table
from ladder_sets import STREAM, Ladder, Questions, read, remixed, spoilt, weakened

from suffice import Solver
from suffice.backends import Choice, Reply, Request, Tokens
from suffice.bench.replay import replay, replay_learning
from suffice.control import Adaptive, LeadBy, Profile, learner, losses, planning
from suffice.control.cases import Case
from suffice.control.counting import top_two
from suffice.recording import RecordedArm, RecordedQuestion
from suffice.testing import FakeModel

BUDGET = 16
LABELS, LABELLED_AT = 20, 300
SUMMARY = "times cheaper", "points", "worst ladder", "worst stream", "dearest", "differing", "time"


class Answered(NamedTuple):
    answer: str | None
    cost: float
    time: float = 0.0
    confidence: float = 0.0


class Figures(NamedTuple):
    """Against one call of the first model."""

    cheaper: float
    points: float
    differ: float
    time: float
    overconfidence: float
    worst_stream: float
    """The fewest points on any one seed."""


Runner = Callable[[Ladder, Questions, int], Sequence[Answered]]


def first_of(question: RecordedQuestion) -> RecordedArm:
    return next(iter(question.arms.values()))


def differs(question: RecordedQuestion, ours: Answered) -> bool:
    """An answer where the first model gave none is no difference."""
    return first_of(question).answers[0] not in (None, ours.answer)


def learning(labels: int = 0, **settings: Any) -> Runner:
    def run(ladder: Ladder, stream: Questions, seed: int) -> list[Answered]:
        learns = learner.Learner(list(ladder.prices), Adaptive(**settings), seed)
        runs = replay_learning(stream, learns, BUDGET, prices=ladder.prices, seed=seed)
        answered: list[Answered] = []
        golds = {}
        for question, (one, case, answers) in zip(stream, runs, strict=True):
            answered.append(
                Answered(one.verdict.answer, one.cost, one.time, one.verdict.confidence)
            )
            if case:
                golds[case.number] = Case.of(0, answers, question.gold).gold or 0
            if len(answered) == LABELLED_AT:
                for disputed in learns.profile.disputed()[:labels]:
                    learns.label(disputed.number, golds[disputed.number])
        return answered

    return run


def solving(labels: int = 0) -> Runner:
    """A plain Solver's `solve_many`, with hundreds of questions in flight."""

    def spelt(answer: str | None) -> str:
        """Some recorded answers are only white space, which as a reply would be no vote."""
        return "" if answer is None else "x" + answer.encode().hex()

    async def run(ladder: Ladder, stream: Questions) -> list[Answered]:
        def model(arm: str) -> FakeModel:
            def reply(request: Request) -> Reply:
                recorded = stream[int(str(request.affinity))].arms[arm]
                tokens = Tokens(recorded.prompt_tokens, recorded.completion_tokens[0])
                return Reply([Choice(spelt(recorded.answers[0]))], tokens)

            return FakeModel(reply, name=arm, price=ladder.prices[arm])

        answered = []
        async with Solver([*map(model, ladder.prices)], kind=lambda text: text or None) as solver:
            for part in (
                range(LABELLED_AT * bool(labels)),
                range(LABELLED_AT * bool(labels), STREAM),
            ):
                for question, _ in solver.disputes(labels):
                    solver.label(question, spelt(stream[int(str(question))].gold))
                async for result in solver.solve_many(map(str, part)):
                    answer = result.answer and bytes.fromhex(result.answer[1:]).decode()
                    answered.append(Answered(answer, result.usage.usd or 0, 0, result.confidence))
        return answered

    return lambda ladder, stream, _: asyncio.run(run(ladder, stream))


def bargain(target: float) -> Runner:
    """Its proxy is the vote of all the cheap models, scored by its lead."""
    package = import_module("BARGAIN")

    def run(ladder: Ladder, stream: Questions, seed: int) -> list[Answered]:
        first, *cheap = ladder.prices
        costs = [0.0] * len(stream)

        def proxy_func(place: str) -> tuple[str, float]:
            question = stream[int(place)]
            costs[int(place)] += sum(ladder.call(question, arm) for arm in cheap)
            given = [answer for arm in cheap if (answer := question.arms[arm].answers[0])]
            votes = {answer: given.count(answer) for answer in given}
            top, second = top_two(votes)
            return max(votes, key=votes.__getitem__, default=""), (top - second) / len(cheap)

        def oracle_func(place: str, proposed: str) -> tuple[bool, str]:
            costs[int(place)] += ladder.call(stream[int(place)], first)
            answer = stream[int(place)].arms[first].answers[0] or ""
            return answer == proposed, answer

        proxy, oracle = package.Proxy(verbose=False), package.Oracle(verbose=False)
        proxy.proxy_func, oracle.oracle_func = proxy_func, oracle_func
        rule = package.BARGAIN_A(proxy, oracle, target=target, verbose=False, seed=seed)
        answers = rule.process([str(place) for place in range(len(stream))])
        return [Answered(answer or None, cost) for answer, cost in zip(answers, costs, strict=True)]

    return run


def measure(ladder: Ladder, runner: Runner, seeds: int) -> Figures:
    pairs: list[tuple[RecordedQuestion, Answered]] = []
    for seed in range(seeds):
        stream = ladder.stream(seed)
        pairs += zip(stream, runner(ladder, stream, seed), strict=True)
    first = next(iter(ladder.prices))
    differ = fmean(differs(*pair) for pair in pairs)
    gains = [(a.answer == q.gold) - (first_of(q).answers[0] == q.gold) for q, a in pairs]
    points = 100 * np.reshape(gains, (seeds, STREAM)).mean(1)
    return Figures(
        sum(ladder.call(q, first) for q, _ in pairs) / sum(ours.cost for _, ours in pairs),
        points.mean(),
        differ,
        sum(ours.time for _, ours in pairs) / sum(first_of(q).mean_reply for q, _ in pairs),
        fmean(ours.confidence for _, ours in pairs) - (1 - differ),
        points.min(),
    )


def summary(figures: Sequence[Figures]) -> list[str]:
    cheaper, points, differ, time, _, worst_stream = zip(*figures, strict=True)
    return [
        f"{geometric_mean(cheaper):.2f}",
        f"{fmean(points):+.2f}",
        f"{min(points):+.2f}",
        f"{min(worst_stream):+.2f}",
        f"{1 / min(cheaper) - 1:+.1%}",
        f"{max(differ):.1%}",
        f"{fmean(time):.2f}" if any(time) else "",
    ]


def compare(title: str, ladders: Sequence[Ladder], runners: dict[str, Runner], seeds: int) -> None:
    found = {name: [measure(each, run, seeds) for each in ladders] for name, run in runners.items()}
    table(title, ["", *SUMMARY], ([name, *summary(each)] for name, each in found.items()))
    cells = [[f"{f.cheaper:.2f}x, {f.points:+.1f}" for f in each] for each in found.values()]
    table("By ladder", ["", *found], zip((each.name for each in ladders), *cells, strict=True))
    if (worst := max(f.overconfidence for f in next(iter(found.values())))) > -0.5:
        print(f"\nMean confidence less agreement with the first model, at most: {worst:+.3f}.")


def drift(ladders: Sequence[Ladder], seeds: int) -> None:
    """Recovery is the start of the first 200 questions that differ within the tolerance."""
    rows, half = [], STREAM // 2
    for share, alike, name, runner in [
        (1, True, "Solver", solving()),
        (1, True, "replay", learning()),
        (0.3, True, "replay", learning()),
        (0.5, False, "replay", learning()),
    ]:
        waits = []
        for ladder, seed in product(ladders, range(seeds if name == "replay" else 1)):
            stream, draw = ladder.stream(seed), random.Random(seed)
            stream[half:] = [spoilt(q, share, draw, alike=alike) for q in stream[half:]]
            pairs = list(zip(stream, runner(ladder, stream, seed), strict=True))[half:]
            differ = [differs(*pair) for pair in pairs]
            within = (n for n in range(half) if fmean(differ[n : n + 200]) <= planning.TOLERANCE)
            waits.append(next(within, half))
        how = f"{share:.0%} of answers, {'alike' if alike else 'each in its own way'}"
        rows.append(
            [how, name, len(waits), round(fmean(waits)), max(waits), sum(w > 500 for w in waits)]
        )
    table(
        "Questions until it is back within tolerance",
        ["spoilt", "", "streams", "mean", "most", "over 500"],
        rows,
    )


def many_samples(sets: Sequence[Ladder], seeds: int) -> None:
    rows, ratios = [], []
    for each in sets:

        def sweep(arm: str, leads: Sequence[int], repeats: int, each: Ladder = each) -> Any:
            options: dict[str, Any] = {"arms": [arm], "prices": each.prices}
            options["repeats"] = 1 + repeats // len(each.questions)
            runs = [replay(each.questions, LeadBy(k), BUDGET, **options) for k in leads]
            return np.array([(run.cost, fmean(run.scores(split_ties=True))) for run in runs])

        best = max(each.prices, key=lambda arm: sweep(arm, [2], 700)[0, 1])
        order = sorted(range(len(each.prices)), key=lambda place: list(each.prices)[place] != best)
        ladder, curve = each.only("", order), sweep(best, [1, 2, 3, 4], STREAM * seeds)
        # Whole shuffles, so that both sides meet each question equally often.
        costs, right = [], []
        for seed in range(seeds):
            stream = [*each.questions] * round(STREAM / len(each.questions))
            random.Random(seed).shuffle(stream)
            for question, ours in zip(stream, learning()(ladder, stream, seed), strict=True):
                costs.append(ours.cost)
                right.append(ours.answer == question.gold)
        ratios.append(saving(curve, fmean(costs), fmean(right)))
        points = [f"{100 * (fmean(right) - accuracy):+.1f}" for accuracy in curve[[0, 2], 1]]
        rows.append([each.name, f"{fmean(costs) / curve[0, 0]:.2f}", *points, f"{ratios[-1]:.2f}"])
    table(
        "Many samples from each arm, the best arm first and no labels",
        ["set", "cost, in its samples", "points on one sample", "on lead-by-3", "times cheaper"],
        [*rows, ["all", "", "", "", f"{geometric_mean(ratios):.2f}"]],
    )


def calibrations(ladders: Sequence[Ladder], count: int = 207) -> None:
    """Each is scored on up to 750 questions that it wasn't fitted on."""
    points, cheaper = [], []
    for seed in range(count):
        ladder = ladders[seed % len(ladders)]
        questions = random.Random(seed).sample(ladder.questions, len(ladder.questions))
        unseen = questions[50:800]
        rule = Adaptive(profile=Profile.fit(questions[:50], ladder.prices))
        ours = replay(unseen, rule, BUDGET, prices=ladder.prices)
        first = next(iter(ladder.prices))
        right = fmean(first_of(q).answers[0] == q.gold for q in unseen)
        points.append(100 * (ours.accuracy - right))
        cheaper.append(fmean(ladder.call(q, first) for q in unseen) / ours.cost)
    figures = f"{geometric_mean(cheaper):.2f}", f"{fmean(points):+.2f}", f"{min(points):+.2f}"
    table(
        "Calibrated on 50 labelled questions, not counting their cost",
        ["calibrations", "losing over 3 points", "times cheaper", "points", "points, worst"],
        [[count, sum(each < -3 for each in points), *figures]],
    )
    each_ladder = (geometric_mean(cheaper[place :: len(ladders)]) for place in range(len(ladders)))
    rows = ([each.name, f"{times:.2f}"] for each, times in zip(ladders, each_ladder, strict=True))
    table("By ladder", ["", "times cheaper"], rows)


def left_out(ladders: Sequence[Ladder], seeds: int) -> None:
    """For each task, take the constants that do best on the other tasks and their weakened ladders.

    A point lost beyond the first, on any ladder, counts as much as a tenth of the bill.
    """
    tried, found = [*ladders, *weakened(ladders)], {}
    for slope, unseen in product([3.8, 5.1, 7.0], [0.9, 1.4]):
        planning.forecast.cache_clear()
        with patch.multiple(losses, _HARM_SLOPE=slope, _UNSEEN=unseen):
            found[slope, unseen] = [measure(each, learning(), seeds) for each in tried]
    planning.forecast.cache_clear()
    rows = ([*constants, *summary(figures[: len(ladders)])] for constants, figures in found.items())
    table("On all tasks", ["harm slope", "unseen", *SUMMARY], rows)

    def merit(constants: tuple[float, float], task: str) -> float:
        others = [f for f, its in zip(found[constants], tried, strict=True) if its.task != task]
        return (
            fmean(log(f.cheaper) for f in others) - sum(max(-1 - f.points, 0) for f in others) / 10
        )

    chosen = {each.task: max(found, key=lambda c: merit(c, each.task)) for each in ladders}
    held = [found[chosen[each.task]][place] for place, each in enumerate(ladders)]
    table("Each task under constants chosen without it", SUMMARY, [summary(held)])
    print(f"\nHarm slope and unseen differences, by the task left out: {chosen}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help="(default: all but bargain)")
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    ladders, seeds = read(args.folder / "ladders"), args.seeds
    replays = {"no labels": learning(), "20 labels": learning(LABELS)}
    settings = {"hurry": learning(hurry=True), "tolerance 0.1": learning(tolerance=0.1)}
    solvers = {"no labels": solving(), "20 labels": solving(LABELS)}
    parts: dict[str, Callable[[], None]] = {
        "settings": lambda: compare("Other settings", ladders, settings, seeds),
        "replay": lambda: compare("Replayed", ladders, replays, seeds),
        "solver": lambda: compare("Through a Solver", ladders, solvers, seeds),
        "weakened": lambda: compare(
            "Weakened", weakened(ladders), {"no labels": learning()}, seeds
        ),
        "remixed": lambda: compare("Remixed", remixed(ladders), {"no labels": learning()}, seeds),
        "drift": lambda: drift(ladders, seeds),
        "multi": lambda: many_samples(read(args.folder / "multi"), seeds),
        "calibrations": lambda: calibrations(ladders),
        "left-out": lambda: left_out(ladders, seeds),
        "bargain": lambda: compare(
            "BARGAIN", ladders, {f"target {t}": bargain(t) for t in (0.98, 0.95)}, seeds
        ),
    }
    if not ladders or {*args.parts} - {*parts}:
        parser.error(f"give a folder that holds ladders/, and parts among {', '.join(parts)}")
    for name in args.parts or list(parts)[:-1]:
        parts[name]()


if __name__ == "__main__":
    main()
