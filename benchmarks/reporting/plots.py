"""The plots of a report. Each is a PNG, or None when there is nothing to draw."""

import math
from collections.abc import Callable
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from glassrl.agents.inspection.style import STYLE, encode_png
from glassrl.benchmarks.reporting.result_set import ResultSet
from glassrl.benchmarks.reporting.statistics import compute_aggregates
from glassrl.benchmarks.reporting.tables import format_quantity, format_task_list

PANEL_INCHES = (3.5, 2.5)
MAX_PANELS_PER_ROW = 3
CURVE_POINTS = 120
COLORS = [f"C{index}" for index in range(10)]
DASHES = ["-", "--", ":", "-."]
MARKERS = "os^D"

Panel = Callable[[Axes, pd.DataFrame, dict], Artist]


def plot_learning_curves(result_set: ResultSet, column: str, label: str) -> bytes | None:
    """The median over seeds, in a band from the worst seed to the best."""

    def draw(axes: Axes, rows: pd.DataFrame, style: dict) -> Artist:
        grid, scores = interpolate_curves(rows, column)
        axes.fill_between(
            grid, scores.min(0), scores.max(0), color=style["color"], alpha=0.15, lw=0
        )
        (line,) = axes.plot(grid, np.median(scores, axis=0), markevery=[-1], **style)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(lambda value, _: format_quantity(value))
        low, high = axes.get_xlim()
        axes.xaxis.set_minor_formatter(format_minor_tick if high < 30 * low else NullFormatter())
        return line

    def format_minor_tick(value: float, _: float) -> str:
        return text if (text := format_quantity(value)).lstrip("0.")[0] in "25" else ""

    return _plot_task_panels(result_set, result_set.curves, draw, label)


def interpolate_curves(rows: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Each seed's return, shape ``(seeds, points)``, from the latest first checkpoint onwards.

    A seed that stopped earlier than the others keeps its last return.
    """
    points = rows.groupby(["seed", column]).mean_reward.mean()
    seeds = [curve.droplevel("seed") for _, curve in points.groupby("seed")]
    start, end = (max(curve.index[position] for curve in seeds) for position in (0, -1))
    grid = np.geomspace(max(start, 1e-3), max(end, 1e-3), CURVE_POINTS)
    return grid, np.array([np.interp(grid, curve.index.astype(float), curve) for curve in seeds])


def plot_program_sizes(result_set: ResultSet) -> bytes | None:
    """A point for each seed's program, and a line at the median return of each comparator."""

    def draw(axes: Axes, rows: pd.DataFrame, style: dict) -> Artist:
        seeds = rows.groupby("seed")[["program_size", "mean_reward"]].mean().astype(float)
        if seeds.program_size.isna().all():
            median = seeds.mean_reward.median()
            return axes.axhline(median, color=style["color"], linestyle=style["linestyle"], lw=1.2)
        (points,) = axes.plot(*seeds.to_numpy().T, style["marker"], color=style["color"], alpha=0.6)
        axes.update_datalim([(0, seeds.mean_reward.mean())])
        axes.autoscale_view()
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return points

    rows = result_set.main
    rows = rows[rows.task.isin(rows.dropna(subset="program_size").task)]
    return _plot_task_panels(result_set, rows, draw, "Program size")


@matplotlib.rc_context(STYLE)
def plot_interquartile_means(result_set: ResultSet) -> bytes | None:
    if not (groups := compute_aggregates(result_set)):
        return None
    heights = [0.3 * len(intervals) + 0.5 for _, intervals in groups]
    figure = Figure((7, sum(heights) + 0.5), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)
    for axes, (tasks, intervals) in zip(panels.flat, groups, strict=True):
        for row, (algo, (estimate, low, high)) in enumerate(intervals.items()):
            color = _get_style(result_set, algo)["color"]
            axes.plot([low, high], [row, row], color=color, alpha=0.4, lw=9, solid_capstyle="butt")
            axes.plot(estimate, row, "|", color=color, markersize=13, markeredgewidth=2.5)
        axes.set_yticks(range(len(intervals)), list(intervals))
        axes.set(ylim=(len(intervals) - 0.5, -0.5), title=format_task_list(tasks))
    panels[-1, 0].set_xlabel("Interquartile mean of normalised scores, with 95% interval")
    return encode_png(figure)


PLOTS: dict[str, Callable[[ResultSet], bytes | None]] = {
    "steps": partial(plot_learning_curves, column="n_timesteps", label="Env steps"),
    "seconds": partial(plot_learning_curves, column="train_seconds", label="Training CPU seconds"),
    "sizes": plot_program_sizes,
    "intervals": plot_interquartile_means,
}


@matplotlib.rc_context(STYLE)
def _plot_task_panels(
    result_set: ResultSet, rows: pd.DataFrame, draw: Panel, x_label: str
) -> bytes | None:
    tasks = [task for task in result_set.results.task.unique() if task in set(rows.task)]
    if not tasks:
        return None
    column_count = 2 if len(tasks) == 4 else min(len(tasks), MAX_PANELS_PER_ROW)
    row_count = math.ceil(len(tasks) / column_count)
    algorithms = list(result_set.group_by_algorithm(rows))
    legend_width = 2 * column_count
    legend_inches = 0.25 * math.ceil(len(algorithms) / legend_width)
    height = row_count * PANEL_INCHES[1] + legend_inches + 0.3
    figure = Figure((max(column_count * PANEL_INCHES[0], 5), height), layout="constrained")
    handles = {}
    for index, task in enumerate(tasks):
        axes = figure.add_subplot(row_count, column_count, index + 1, title=task, xlabel=x_label)
        axes.set_ylabel("" if index % column_count else "Return")
        axes.ticklabel_format(axis="y", useOffset=False)
        for algo, algo_rows in result_set.group_by_algorithm(rows[rows.task == task]).items():
            handles[algo] = draw(axes, algo_rows, _get_style(result_set, algo))
    lines = [handles[algo] for algo in algorithms]
    figure.legend(lines, algorithms, loc="outside upper center", ncols=legend_width, frameon=False)
    return encode_png(figure)


def _get_style(result_set: ResultSet, algo: str) -> dict:
    """The color, line style and marker of ``algo``, identical in every plot."""
    cycle, color = divmod(result_set.algorithms.index(algo), len(COLORS))
    cycle %= len(DASHES)
    return {"color": COLORS[color], "linestyle": DASHES[cycle], "marker": MARKERS[cycle]}
