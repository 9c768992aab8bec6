"""The plots of an audit, as PNG images."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.inspection.action_plot import plot_actions
from glassrl.agents.inspection.style import BLUE, ORANGE, STYLE, encode_png, shorten_label
from glassrl.agents.inspection.visits import Visits
from glassrl.benchmarks.auditing.measurements import Episode
from glassrl.benchmarks.reporting.statistics import CONFIDENCE, Interval

PLOT_INCHES = (7, 2.7)
HISTOGRAM_BINS = 30
MAX_TRACE_FEATURES = 6
MAX_TRACE_COMPONENTS = 4


def rank_features(policy: ReadablePolicy, visits: Visits) -> list[int]:
    """The indices of the features, by how often shuffling each one changes the action.

    For a program with memory, whose action no single state determines, they are in index order.
    """
    program, rng = policy.program, np.random.default_rng(0)
    if program.initial_state(1) is not None:
        return list(range(len(policy.inputs.features)))
    rows = rng.permutation(visits.features[:: len(visits.features) // 200 + 1])
    expected, changes = program.act(rows, None), []
    for column in rows.T:
        original, column[:] = column.copy(), np.roll(column, 1)
        values = program.act(rows, None)
        difference = values != expected if policy.actions.discrete else abs(values - expected)
        changes.append((difference.sum(), np.ptp(original) > 0))
        column[:] = original
    return sorted(range(len(changes)), key=changes.__getitem__, reverse=True)


def plot_action_map(policy: ReadablePolicy, visits: Visits, ranking: list[int]) -> bytes | None:
    """The action over the first two features of ``ranking``, unless the program has memory."""
    if len(ranking) < 2 or policy.program.initial_state(1) is not None:
        return None
    return encode_png(plot_actions(policy, sorted(ranking[:2]), visits, {}))


@matplotlib.rc_context(STYLE)
def plot_returns(returns: np.ndarray, mean: Interval) -> bytes:
    figure = Figure(PLOT_INCHES, layout="constrained")
    axes = figure.add_subplot(xlabel="Return", ylabel="Episodes")
    axes.hist(returns, HISTOGRAM_BINS, color=BLUE, edgecolor="white")
    label = f"{CONFIDENCE:.0%} confidence interval"
    axes.axvline(mean.estimate, color="black", linewidth=1.2, label="Mean")
    axes.axvspan(mean.low, mean.high, color=ORANGE, alpha=0.35, linewidth=0, label=label, zorder=0)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.ticklabel_format(axis="x", useOffset=False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return encode_png(figure)


@matplotlib.rc_context(STYLE)
def plot_noise_response(response: dict[float, Interval]) -> bytes:
    figure = Figure(PLOT_INCHES, layout="constrained")
    axes = figure.add_subplot(xlabel="Noise, relative to each feature's standard deviation")
    means, lows, highs = np.transpose(list(response.values()))
    axes.fill_between(list(response), lows, highs, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(list(response), means, "o-", color=BLUE)
    axes.set(ylabel="Mean return", xticks=list(response))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.ticklabel_format(axis="y", useOffset=False)
    return encode_png(figure)


@matplotlib.rc_context(STYLE)
def plot_trace(policy: ReadablePolicy, episode: Episode, ranking: list[int]) -> bytes:
    """The first features of ``ranking``, the actions and the reward, over the episode's steps."""
    (features, values, _), actions = episode.visits, policy.actions
    feature_indices = sorted(ranking[:MAX_TRACE_FEATURES])
    components = range(min(len(actions), MAX_TRACE_COMPONENTS))
    panel_count = len(feature_indices) + len(components) + 1
    figure = Figure((6.4, 0.62 * panel_count + 0.5), layout="constrained")
    panels, steps = iter(figure.subplots(panel_count, sharex=True)), np.arange(len(features)) + 1

    def draw_series(label: str, series: np.ndarray, color: str, **style: Any) -> Axes:
        axes = next(panels)
        axes.plot(steps, series, color=color, linewidth=1.1, markersize=3, **style)
        axes.set_ylabel(shorten_label(label, 24), rotation=0, ha="right", va="center")
        axes.tick_params(labelsize=7)
        return axes

    marker = "." if len(steps) < 50 else ""
    for index in feature_indices:
        draw_series(policy.inputs.features.names[index], features[:, index], BLUE, marker=marker)
    for component in components:
        names = [actions.names[output] for output in actions.outputs(component)]
        if actions.discrete:
            choices, ranks = np.unique(
                values[:, component] - actions.low[component], return_inverse=True
            )
            axes = draw_series("", ranks, ORANGE, marker="s", linestyle="")
            axes.set_yticks(
                range(len(choices)), [shorten_label(names[int(i)], 16) for i in choices]
            )
            axes.set_ylim(-0.5, len(choices) - 0.5)
        else:
            draw_series(names[0], values[:, component], ORANGE, marker=marker)
    axes = draw_series("reward", episode.rewards, "black", marker=marker)
    axes.set_xlabel("Step")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.align_ylabels()
    return encode_png(figure)
