"""An analysis as tables of plain text, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from suffice._output import printable
from suffice.bench.advice import Advice
from suffice.bench.analysis import Analysis
from suffice.bench.graded import Unit
from suffice.bench.names import split_name
from suffice.bench.scaling import Best
from suffice.theory import Point


@dataclass(frozen=True, slots=True)
class Table:
    key: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    """The rest are numbers."""


def short_names(analysis: Analysis) -> dict[str, str]:
    """Labels for arms and curves, without the model if there is only one."""
    models = {split_name(name)[0] for name in analysis.arms}
    prefix = f"{models.pop()}/" if len(models) == 1 else ""
    return {n: printable(n.removeprefix(prefix)) for n in [*analysis.arms, *analysis.curves]}


def amount(cost: float, unit: Unit) -> str:
    if unit == "tokens":
        return f"{cost:,.0f}"
    digits = np.format_float_positional(cost, precision=3, fractional=False, trim="-")
    return f"${cost:,.2f}" if cost >= 0.1 else f"${digits}"


def overview(analysis: Analysis) -> list[str]:
    """What was compared, and what came out on top."""
    models = ", ".join(dict.fromkeys(split_name(name)[0] for name in analysis.arms))
    best = analysis.best_by_cost[-1]
    cost = _in_words(best.point.cost, analysis.unit)
    smoothed = (best.point.accuracy * analysis.questions + 2) / (analysis.questions + 4)
    margin = 196 * (smoothed * (1 - smoothed) / (analysis.questions + 4)) ** 0.5
    lines = [
        f"Questions: {analysis.questions:,}. Arms: {len(analysis.arms)}. Models: {models}.",
        f"Most accurate: {short_names(analysis)[best.strategy]} at N = {best.point.n}, with "
        f"{best.point.accuracy:.1%} for {cost} a question. With this many questions, that is "
        f"uncertain by about {margin:.1f} points either way.",
        *analysis.notes,
    ]
    return [printable(line) for line in lines]


def recommendation(advice: Advice) -> list[str]:
    choice, unit = advice.choice, advice.unit
    low, high = choice.interval
    lines = [
        f"Strategy  {choice.arm}",
        f"Samples   {choice.n}: {advice.reason}",
        f"Accuracy  {choice.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})",
        f"Cost      {_in_words(choice.cost, unit)} a question as a fixed vote, "
        f"{_in_words(1000 * choice.cost, unit)} for 1,000",
        f"Questions in the pilot: {advice.questions:,}.",
        *advice.notes,
    ]
    return [printable(line) for line in lines]


def analysis_tables(analysis: Analysis) -> list[Table]:
    return [table for table in _tables(analysis, short_names(analysis)) if table.rows]


def advice_table(advice: Advice) -> Table:
    sizes = _columns(advice.options, 6)
    rows = []
    for name, options in advice.options.items():
        low, high = options[-1].interval
        cells = [_percent(option.accuracy) for option in options if option.n in sizes]
        cost = amount(options[0].cost, advice.unit)
        rows.append([printable(name), cost, *cells, f"{_percent(low)}–{_percent(high)}"])
    return Table(
        "advice",
        "Predicted accuracy (%) of a vote of N",
        "Intervals are for new questions like the pilot's. Where they overlap widely, pilot more "
        "questions before you trust the ranking.",
        ["arm", f"{_cost(advice.unit)} a sample", *map(str, sizes), f"95% at {sizes[-1]}"],
        rows,
    )


def _tables(analysis: Analysis, label: Mapping[str, str]) -> Iterator[Table]:
    unit, arms = analysis.unit, analysis.arms
    sizes = _columns(analysis.curves, 10)
    rows = []
    for name, curve in analysis.curves.items():
        scores = {point.n: point.accuracy for point in curve}
        rows.append([label[name], *(_percent(scores.get(n)) for n in sizes)])
    yield Table(
        "scaling",
        "Accuracy (%) as N grows",
        "The mean over every vote of N recorded samples, with ties split."
        + (
            "" if set(analysis.curves) == set(arms) else " A setting shown as N is that of one run."
        ),
        ["strategy", *map(str, sizes)],
        rows,
    )

    def best_row(budget: str, best: Best) -> list[str]:
        point = best.point
        cost = amount(point.cost, unit)
        return [budget, label[best.strategy], str(point.n), _percent(point.accuracy), cost]

    contested = len(analysis.curves) > 1
    columns = ["best strategy", "N", "%", _cost(unit)]
    yield Table(
        "best_by_n",
        "The best strategy at each N",
        "Picked and scored on the same questions: a narrow win may be luck.",
        ["N up to", *columns],
        [best_row(f"{best.budget:g}", best) for best in analysis.best_by_n if contested],
        (1,),
    )
    yield Table(
        "best_by_cost",
        "The best strategy at each cost",
        "Mean cost a question. Every sample pays for its prompt.",
        [f"{_cost(unit)} up to", *columns],
        [best_row(amount(best.budget, unit), best) for best in analysis.best_by_cost],
        (1,),
    )
    yield Table(
        "stopping",
        "Adaptive against vanilla scaling",
        "The default controller, which sees no gold answers, and a fixed vote, replayed on the "
        "same draws. These are with replacement, which understates large votes for both. The "
        "saving compares whole curves: it is the ratio of costs at equal accuracy, left out where "
        "voting gains under a point.",
        ["arm", "cap", "vanilla %", _cost(unit), "adaptive %", _cost(unit), "saving"],
        [
            [
                label[name],
                str(s.vanilla[-1].n),
                *(
                    cell
                    for point in (s.vanilla[-1], s.adaptive[-1])
                    for cell in (_percent(point.accuracy), amount(point.cost, unit))
                ),
                f"{s.saving:.1f}×" if s.saving else "–",
            ]
            for name, s in analysis.stopping.items()
        ],
    )
    yield Table(
        "difficulty",
        "Easy, moderate and hard questions (%)",
        "The right answer is the commonest (easy), tied for that (moderate) or beaten (hard). The "
        "limit is an endless vote's accuracy, were the recorded shares exact. KL is low when wrong "
        "answers spread evenly over those that any arm gave.",
        ["arm", "samples", "no vote", "easy", "moderate", "hard", "limit", "KL"],
        [
            [
                label[name],
                str(a.samples),
                *map(_percent, (a.no_vote, a.easy, a.moderate, a.hard, a.limit)),
                "–" if a.kl is None else f"{a.kl:.3f}",
            ]
            for name, a in arms.items()
        ],
    )
    yield Table(
        "overtaking",
        "Questions that meet Theorem 4",
        "On how many questions the column's arm gives the right answer a wider lead than the row's "
        "arm does, with less variance. The paper expects it to win large votes there.",
        ["arm", *(str(number) for number in range(1, len(arms) + 1))],
        [
            [f"{number}. {label[name]}", *(str(a.overtaken_by.get(other, "–")) for other in arms)]
            for number, (name, a) in enumerate(arms.items(), 1)
            if a.overtaken_by
        ],
    )
    yield Table(
        "forecasts",
        "Predicted against real accuracy (%)",
        "A few samples of each question are the pilot. The real votes use only the others, and "
        "have noise of their own.",
        ["arm", "pilot", "N", "real", "predicted", "95%", "paper's law"],
        [
            [
                label[name],
                str(f.pilot),
                str(f.predicted[-1].n),
                _percent(f.real[-1]),
                _percent(f.predicted[-1].accuracy),
                "–".join(map(_percent, f.predicted[-1].interval)),
                _percent(f.paper_law[-1]),
            ]
            for name, f in analysis.forecasts.items()
        ],
    )
    yield Table(
        "upper_bounds",
        "Oracles (%): upper bounds that need gold answers",
        "No real run can do this. The difficulty oracle answers hard questions once, the strategy "
        "oracle takes the best arm for each question, and the combined one does both. They choose "
        "on the very samples that score them, which flatters them further.",
        ["N", "best plain vote", "difficulty oracle", "strategy oracle", "combined oracle"],
        [
            [str(b.n), *map(_percent, (b.vanilla, b.difficulty, b.strategy, b.combined))]
            for b in analysis.upper_bounds
        ],
        (),
    )


def _columns(curves: Mapping[str, Sequence[Point]], room: int) -> list[int]:
    """Every N if there is room. Otherwise each curve's last, and the roundest of the others."""
    sizes = {point.n for curve in curves.values() for point in curve}
    if len(sizes) > room:
        sizes &= {1, 3, 5, 10, 16, 40, *(curve[-1].n for curve in curves.values())}
    return sorted(sizes)


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{round(100 * share, 6):.1f}"


def _in_words(cost: float, unit: Unit) -> str:
    return amount(cost, unit) + (" tokens" if unit == "tokens" else "")


def _cost(unit: Unit) -> str:
    return "cost" if unit == "usd" else "tokens"
