"""An analysis as figures. They don't use pyplot, so they need no screen."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from suffice._output import printable
from suffice.bench.analysis import Analysis
from suffice.bench.names import split_name
from suffice.bench.tables import amount, short_names
from suffice.errors import needs_extra

with needs_extra("report"):
    from matplotlib import style, ticker
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, RED, GREY = "#1f6fb4", "#e08a00", "#1a9872", "#cf4a3a", "#6b7280"
_COLOURS = [
    BLUE,
    ORANGE,
    GREEN,
    RED,
    "#8a5fc0",
    "#8c5a3c",
    "#d964b0",
    "#22262e",
    "#3fb5dc",
    "#9aa316",
]
_MARKERS, _DASHES = "osD^vPX", ["-", "--", ":", "-."]
_WIDTH = 10.5
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "suffice",
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9ca3af",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e9ebef",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "figure.constrained_layout.use": True,
}


def svg_figures(analysis: Analysis) -> dict[str, bytes]:
    """By the key of the table that each one shows."""
    drawings: list[tuple[str, Callable[[Analysis], Figure], object]] = [
        ("scaling", _scaling, analysis.curves),
        ("stopping", _stopping, analysis.stopping),
        ("difficulty", _difficulty, analysis.arms),
        ("forecasts", _forecasts, analysis.forecasts),
        ("upper_bounds", _upper_bounds, analysis.upper_bounds),
    ]
    images = {key: BytesIO() for key, _, data in drawings if data}
    with _styled():
        for key, draw, data in drawings:
            if data:
                draw(analysis).savefig(images[key], format="svg", metadata={"Date": None})
    return {key: image.getvalue() for key, image in images.items()}


def save_main_plot(analysis: Analysis, path: Path) -> None:
    with _styled():
        figure = _scaling(analysis)
        models = {split_name(name)[0] for name in analysis.arms}
        subject = models.pop() if len(models) == 1 else analysis.name
        figure.suptitle(f"{_fitted(printable(subject), 80)}, {analysis.questions:,} questions")
        figure.savefig(path, dpi=150)


@contextmanager
def _styled() -> Iterator[None]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # An SVG's text is drawn by the browser, which has more fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def _scaling(analysis: Analysis) -> Figure:
    label, curves = short_names(analysis), analysis.curves
    per_row = 3 if max(len(label[name]) for name in curves) > 22 else 5
    figure = Figure(figsize=(_WIDTH, 4.2 + 0.22 * ceil(len(curves) / per_row)))
    by_n, by_cost = figure.subplots(1, 2, sharey=True)
    for curve, look in zip(curves.values(), _looks(list(curves)), strict=True):
        look["markersize"] = 4 if len(curve) > 1 else 7
        scores = [100 * point.accuracy for point in curve]
        by_n.plot([point.n for point in curve], scores, **look)
        by_cost.plot([point.cost for point in curve], scores, **look)
    iterative = "" if set(curves) == set(analysis.arms) else ", or rounds or branches"
    by_n.set(xlabel="N: samples voting" + iterative, ylabel="accuracy (%)")
    by_cost.set(xlabel=_cost_label(analysis))
    _steady_scale(by_n)
    _n_axis(by_n, max(curve[-1].n for curve in curves.values()))
    _cost_axis(by_cost, analysis, [point.cost for curve in curves.values() for point in curve])
    names = [_fitted(label[name], 44) for name in curves]
    figure.legend(by_n.lines, names, loc="outside lower center", ncols=per_row, handlelength=2.6)
    return figure


def _looks(names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A colour for each strategy and a shape for each model, if there are several of both."""
    models = [split_name(name)[0] for name in names]
    strategies = [name.removeprefix(model) for name, model in zip(names, models, strict=True)]
    by_strategy = len(set(models)) > 1 and 1 < len(set(strategies)) <= len(_COLOURS)
    for i, (model, strategy) in enumerate(zip(models, strategies, strict=True)):
        shape, colour = divmod(i, len(_COLOURS))
        if by_strategy:
            shape = list(dict.fromkeys(models)).index(model)
            colour = list(dict.fromkeys(strategies)).index(strategy)
        yield {
            "color": _COLOURS[colour],
            "marker": _MARKERS[shape % len(_MARKERS)],
            "linestyle": _DASHES[shape % len(_DASHES)],
        }


def _stopping(analysis: Analysis) -> Figure:
    figure, panels = _panels(analysis, analysis.stopping, _cost_label(analysis))
    for panel, stopping in zip(panels, analysis.stopping.values(), strict=True):
        for curve, colour, name in [
            (stopping.vanilla, GREY, "vanilla: a fixed vote"),
            (stopping.adaptive, BLUE, "adaptive: the default controller"),
        ]:
            costs, scores = [p.cost for p in curve], [100 * p.accuracy for p in curve]
            panel.plot(costs, scores, "o-", color=colour, label=name)
        panel.set_xlim(left=0)
        _steady_scale(panel)
        panel.xaxis.set_major_locator(
            ticker.MaxNLocator(12 // min(len(panels), 4), steps=[1, 2, 5])
        )
        panel.xaxis.set_major_formatter(lambda cost, _: amount(cost, analysis.unit))
    return _with_legend(figure)


def _forecasts(analysis: Analysis) -> Figure:
    figure, panels = _panels(analysis, analysis.forecasts, "N: samples voting")
    for panel, forecast in zip(panels, analysis.forecasts.values(), strict=True):
        sizes = [p.n for p in forecast.predicted]
        low, high = 100 * np.array([p.interval for p in forecast.predicted]).T
        predicted = [100 * p.accuracy for p in forecast.predicted]
        panel.plot(sizes, 100 * np.array(forecast.real), "o", color="black", label="real", zorder=3)
        panel.plot(sizes, predicted, color=BLUE, label="predicted")
        panel.fill_between(sizes, low, high, color=BLUE, alpha=0.15, lw=0, label="95% interval")
        law = 100 * np.array(forecast.paper_law)
        panel.plot(sizes, law, "--", color=ORANGE, label="the paper's law")
        _n_axis(panel, sizes[-1])
        _steady_scale(panel)
    return _with_legend(figure)


def _difficulty(analysis: Analysis) -> Figure:
    label, arms = short_names(analysis), analysis.arms
    figure = Figure(figsize=(_WIDTH, 1 + 0.3 * len(arms)))
    axes = figure.subplots()
    rows, left = np.arange(len(arms)), np.zeros(len(arms))
    for kind, colour in [("easy", "#7cc7ae"), ("moderate", "#f3d27a"), ("hard", "#e08578")]:
        shares = np.array([100 * getattr(arm, kind) for arm in arms.values()])
        axes.barh(rows, shares, 0.7, left, color=colour, label=kind)
        left = left + shares
    once = [100 * arm.accuracy for arm in arms.values()]
    axes.plot(once, rows, "ko", label="one sample's accuracy", clip_on=False)
    limits = [100 * arm.limit for arm in arms.values()]
    axes.plot(limits, rows, "k|", markersize=13, mew=2, label="the limit", clip_on=False)
    axes.set_yticks(rows, [_fitted(label[name], 44) for name in arms])
    axes.set(xlim=(0, 100), ylim=(len(arms) - 0.5, -0.5), xlabel="% of questions")
    axes.grid(visible=False)
    return _with_legend(figure)


def _upper_bounds(analysis: Analysis) -> Figure:
    bounds = analysis.upper_bounds
    figure = Figure(figsize=(_WIDTH, 3.2))
    axes = figure.subplots()
    for field, line, colour, name in [
        ("combined", "^--", RED, "combined oracle (upper bound)"),
        ("strategy", "s:", ORANGE, "strategy oracle (upper bound)"),
        ("difficulty", "v:", GREEN, "difficulty oracle (upper bound)"),
        ("vanilla", "o-", GREY, "best plain vote"),
    ]:
        # With one arm there is no choice to make, and those two lines would hide under the others.
        if len(analysis.arms) > 1 or field in ("difficulty", "vanilla"):
            scores = [100 * getattr(bound, field) for bound in bounds]
            axes.plot([bound.n for bound in bounds], scores, line, color=colour, label=name)
    axes.set(xlabel="N: samples voting", ylabel="accuracy (%)")
    _n_axis(axes, bounds[-1].n)
    _steady_scale(axes)
    return _with_legend(figure)


def _panels(analysis: Analysis, arms: Mapping[str, object], x: str) -> tuple[Figure, list[Axes]]:
    """A small panel for each arm."""
    rows = ceil(len(arms) / 4)
    columns, label = ceil(len(arms) / rows), short_names(analysis)
    figure = Figure(figsize=(_WIDTH, 1.2 + 2.1 * rows))
    panels = [figure.add_subplot(rows, columns, i + 1) for i in range(len(arms))]
    for panel, name in zip(panels, arms, strict=True):
        lines = label[name].replace("(", "/(").rsplit("/", 1) if columns > 2 else [label[name]]
        panel.set_title("\n".join(_fitted(line, 116 // columns) for line in lines))
        panel.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5]))
    for panel in panels[::columns]:
        panel.set_ylabel("accuracy (%)")
    for panel in panels[-columns:]:
        panel.set_xlabel(x)
    return figure, panels


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _steady_scale(axes: Axes) -> None:
    """Show at least 8 points of accuracy, so that noise doesn't look like a trend."""
    low, high = axes.get_ylim()
    if high - low < 8:
        top = np.clip((low + high) / 2 + 4, 7.5, 100.5)
        axes.set_ylim(top - 8, top)


def _n_axis(axes: Axes, most: int) -> None:
    ticks = [n for n in (1, 2, 3, 5, 10, 20, 40, 100) if n * 1.3 < most] + [most]
    axes.set_xscale("log")
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()


def _cost_axis(axes: Axes, analysis: Analysis, costs: Sequence[float]) -> None:
    """Logarithmic, unless that would hide a free arm or leave too few ticks."""
    if min(costs) > 0 and max(costs) > 5 * min(costs):
        axes.set_xscale("log")
        spread = max(costs) / min(costs)
        steps = [1] if spread > 300 else [1, 3] if spread > 20 else [1, 2, 5]
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
        axes.minorticks_off()
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5]))
    axes.xaxis.set_major_formatter(lambda cost, _: amount(cost, analysis.unit))


def _cost_label(analysis: Analysis) -> str:
    return f"{'dollars' if analysis.unit == 'usd' else 'tokens'} a question"


def _fitted(text: str, width: int) -> str:
    """Cut from the middle: both ends tell arms apart."""
    return text if len(text) <= width else f"{text[: width // 2 - 1]}…{text[-(width // 2) :]}"
