"""Draws a program's action over two features."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glassrl.agents.common.collection.normalization import MAX_BOUND
from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.inspection.style import BLUE, PALETTE, STYLE, NotebookFigure, shorten_label
from glassrl.agents.inspection.visits import Visits

GRID_SIZE = 300
PANEL_INCHES = (5.6, 3.9)
MAX_PANELS = 24
MAX_POINTS = 600
#: Dots are spread this far around an integer value, so that they do not hide each other.
MAX_JITTER = 0.3
BACKGROUND_ALPHA = 0.75
MAX_RULE_BARS = 40
#: The caption lists this many of the other features. Beyond that, it groups those that are 0.
MAX_CAPTION_FEATURES = 40
#: The fraction of a feature's visited range that the axis adds on each side.
AXIS_MARGIN = 0.15


@matplotlib.rc_context(STYLE)
def plot_actions(
    policy: ReadablePolicy,
    axis_features: Sequence[int],
    visits: Visits | None,
    feature_values: Mapping[int, float],
) -> Figure:
    """See ``ProgramModel.plot_actions``. Features are given by index."""
    features, program = policy.inputs.features, policy.program
    row = np.clip(0.0, features.low, features.high)
    if visits:
        row = np.quantile(visits.features, 0.5, axis=0, method="lower")
    row[list(feature_values)] = list(feature_values.values())
    x_levels, y_levels = (_create_levels(policy, index, visits) for index in axis_features)
    values = np.empty((len(y_levels), len(x_levels), len(policy.actions)))
    rows = np.tile(row, (len(x_levels), 1))
    rows[:, axis_features[0]] = x_levels
    for index, level in enumerate(y_levels):
        rows[:, axis_features[1]] = level
        values[index] = program.act(rows, program.initial_state(len(rows)))

    panel_count = min(len(policy.actions), MAX_PANELS)
    column_count = min(panel_count, 2 if panel_count < 5 else 3)
    row_count = math.ceil(panel_count / column_count)
    width = max(column_count * PANEL_INCHES[0], 7)
    caption = textwrap.fill(_format_caption(policy, axis_features, row, visits), int(15 * width))
    rates = compute_firing_rates(policy, visits) if visits else []
    heights = [row_count * PANEL_INCHES[1] + 0.16 * caption.count("\n") + 0.3]
    heights += [0.2 * min(len(rates), MAX_RULE_BARS) + 0.8] * bool(rates)
    figure = NotebookFigure((width, sum(heights)))
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.08)
    sections = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    sections[0].supxlabel(caption, fontsize=8, color="0.3")
    for component in range(panel_count):
        axes = sections[0].add_subplot(row_count, column_count, component + 1)
        _draw_component(
            axes, policy, component, axis_features, (x_levels, y_levels), values, visits
        )
    if rates:
        _draw_firing_rates(sections[1], rates)
    return figure


def compute_firing_rates(policy: ReadablePolicy, visits: Visits) -> list[tuple[str, float]]:
    """The text of each rule, and the fraction of ``visits`` on which it fires."""
    fired = policy.program.find_fired_rules(visits.features, visits.action_masks)
    if fired is None:
        return []
    labels = (label for label, _ in policy.program.generate_ablations())
    return list(zip(labels, fired.mean(axis=0).tolist(), strict=True))


def _create_levels(policy: ReadablePolicy, index: int, visits: Visits | None) -> np.ndarray:
    """The grid's values of one feature: around the visited range, or else across its bounds."""
    features = policy.inputs.features
    low, high = features.low[index], features.high[index]
    if visits and np.ptp(column := visits.features[:, index]):
        margin = max(AXIS_MARGIN * np.ptp(column), features.integer[index])
        low = min(max(low, column.min() - margin), column.min())
        high = max(min(high, column.max() + margin), column.max())
    elif not 0 < high - low < MAX_BOUND:
        center = visits.features[0, index] if visits else np.clip(0, low, high)
        low, high = center - 1, center + 1
    levels = np.linspace(low, high, GRID_SIZE)
    return np.unique(levels.round()) if features.integer[index] else levels


def _draw_component(
    axes: Axes,
    policy: ReadablePolicy,
    component: int,
    axis_features: Sequence[int],
    levels: tuple[np.ndarray, np.ndarray],
    values: np.ndarray,
    visits: Visits | None,
) -> None:
    actions, features = policy.actions, policy.inputs.features
    points, rng = np.empty((0, 3)), np.random.default_rng(0)
    if visits:
        points = np.column_stack([visits.features[:, axis_features], visits.values[:, component]])
        points = rng.permutation(points)[:MAX_POINTS]
    grid, colors = values[..., component], points[:, 2]
    low, high = actions.low[component], actions.high[component]
    names = [actions.names[output] for output in actions.outputs(component)]
    colormap: Colormap = matplotlib.colormaps["RdBu_r" if low == -high else "viridis"]
    norm = Normalize(low, high)
    if actions.discrete:
        # A choice keeps its color between plots, unless there are too many choices for that.
        shown = np.union1d(grid, colors)
        choices = np.arange(low, high + 1) if len(names) <= len(PALETTE) else shown
        grid, colors = (choices.searchsorted(each).astype(float) for each in (grid, colors))
        colormap = matplotlib.colormaps["viridis"].resampled(len(choices))
        if len(choices) <= len(PALETTE):
            colormap = ListedColormap(PALETTE[: len(choices)])
        norm = Normalize(-0.5, len(choices) - 0.5)
        handles = [
            Patch(facecolor=colormap(int(index), BACKGROUND_ALPHA))
            for index in choices.searchsorted(shown)
        ]
        labels = [shorten_label(names[int(choice - low)]) for choice in shown]
        column_count = math.ceil(len(shown) / 16)
        axes.legend(
            handles,
            labels,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            ncols=column_count,
        )
    mesh = axes.pcolormesh(
        *levels,
        grid,
        cmap=colormap,
        norm=norm,
        shading="nearest",
        alpha=BACKGROUND_ALPHA,
        rasterized=True,
    )
    if not actions.discrete:
        axes.figure.colorbar(mesh, ax=axes, label=shorten_label(names[0]))
    jitter = rng.uniform(-MAX_JITTER, MAX_JITTER, (len(points), 2))
    x, y = (points[:, :2] + jitter * features.integer[list(axis_features)]).T
    axes.scatter(x, y, s=14, c=colors, cmap=colormap, norm=norm, edgecolors="k", linewidths=0.3)
    axes.grid(False)
    for axis, index in zip((axes.xaxis, axes.yaxis), axis_features, strict=True):
        axis.set_label_text(shorten_label(features.names[index]))
        if features.integer[index]:
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _draw_firing_rates(section: SubFigure, rates: list[tuple[str, float]]) -> None:
    """In the program's order. Of a long list, only the rules that fire most often are drawn."""
    indices = sorted(sorted(range(len(rates)), key=lambda index: -rates[index][1])[:MAX_RULE_BARS])
    axes, fractions = section.add_subplot(), [rates[index][1] for index in indices]
    bars = axes.barh(range(len(indices)), fractions, color=BLUE)
    axes.bar_label(
        bars, [f"{100 * each:.3g}%" if each else "never" for each in fractions], padding=3
    )
    axes.set_yticks(range(len(indices)), [shorten_label(rates[index][0]) for index in indices])
    selection = f" ({len(indices)} of {len(rates)} rules)" * (len(indices) < len(rates))
    axes.set(xlim=(0, 1.15 * max(*fractions, 0.01)), ylim=(len(indices) - 0.5, -0.5))
    axes.set_xlabel(f"Steps on which the rule fires{selection}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(False)


def _format_caption(
    policy: ReadablePolicy, axis_features: Sequence[int], row: np.ndarray, visits: Visits | None
) -> str:
    names = policy.inputs.features.names
    others = [index for index in range(len(row)) if index not in axis_features]
    listed = [index for index in others if row[index] or len(others) <= MAX_CAPTION_FEATURES]
    parts = [
        f"{shorten_label(names[i])} = {row[i] + 0.0:.3g}" for i in listed[:MAX_CAPTION_FEATURES]
    ]
    if len(parts) < len(others):
        is_zero = len(parts) == len(listed)
        parts.append(
            f"{len(others) - len(parts)} other features{' = 0' if is_zero else ' not listed'}"
        )
    sentences = ["Background: the action" + f" at {', '.join(parts)}" * bool(parts)]
    if policy.program.initial_state(1) is not None:
        sentences[0] += ", on an episode's first step"
    if visits:
        sentences.append("Dots: visited states, in the color of the action that was taken")
    if len(policy.actions) > MAX_PANELS:
        sentences.append(f"The first {MAX_PANELS} of {len(policy.actions)} components are shown")
    return ". ".join(sentences) + "."
