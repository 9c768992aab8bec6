"""Statistics for few seeds, after Agarwal et al. (2021), "Deep Reinforcement Learning at the
Edge of the Statistical Precipice".
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from glassrl.benchmarks.reporting.result_set import ResultSet

RESAMPLE_COUNT = 2000
CONFIDENCE = 0.95


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class SolveCost(NamedTuple):
    """The cost of solving a task. If ``solved`` is false, ``value`` is a lower bound."""

    value: float
    solved: bool


def compute_interquartile_mean(scores_by_task: Sequence[np.ndarray]) -> Interval:
    """The mean of the middle half of all scores, with a stratified percentile bootstrap interval.

    Seeds are resampled within each task. With one seed of a task there is no interval.
    """

    def compute_pooled_mean(*strata: np.ndarray, axis: int = -1) -> np.ndarray:
        return stats.trim_mean(np.concatenate(strata, axis=axis), 0.25, axis=axis)

    estimate = float(compute_pooled_mean(*scores_by_task))
    if min(map(len, scores_by_task)) < 2:
        return Interval(estimate, math.nan, math.nan)
    options = {"n_resamples": RESAMPLE_COUNT, "confidence_level": CONFIDENCE, "rng": 0}
    bootstrap = stats.bootstrap(scores_by_task, compute_pooled_mean, method="percentile", **options)
    return Interval(estimate, *map(float, bootstrap.confidence_interval))


def compute_median_cost(solved_at: pd.Series, total: pd.Series) -> SolveCost:
    """The median over seeds, where a seed that never solved the task counts as the slowest."""
    unsolved = solved_at.isna().to_numpy()
    costs = solved_at.astype(float).fillna(total.astype(float)).to_numpy()
    exact = math.isfinite(np.median(np.where(unsolved, math.inf, costs)))
    return SolveCost(float(np.median(np.where(unsolved & exact, math.inf, costs))), exact)


def compute_worst_cost(solved_at: pd.Series, total: pd.Series) -> SolveCost:
    return SolveCost(float(solved_at.fillna(total).max()), bool(solved_at.notna().all()))


def compute_normalized_scores(result_set: ResultSet) -> pd.DataFrame:
    """A ``score`` for each run, where 0 is its task's worst checkpoint and 1 its best run.

    The optimal return replaces the best run where it is known.
    """
    rows, keys = result_set.main, ["task", "env_id"]
    all_returns = pd.concat(
        [rows[[*keys, "mean_reward"]], result_set.curves[[*keys, "mean_reward"]]]
    )
    worst = rows.join(all_returns.groupby(keys).mean_reward.min().rename("worst"), on=keys).worst
    best = rows.optimal_reward.fillna(rows.groupby(keys).mean_reward.transform("max"))
    scores = ((rows.mean_reward - worst) / (best - worst)).where(best > worst, 1.0)
    by_run = rows.assign(score=scores).groupby(["algo", "task", "seed"], sort=False)
    return by_run.score.mean().reset_index()


def compute_aggregates(result_set: ResultSet) -> list[tuple[list[str], dict[str, Interval]]]:
    """Interquartile means by algorithm, for each set of tasks that some algorithm ran.

    Each set lists the algorithms that ran all of its tasks. Sets with one algorithm are omitted,
    unless all sets have only one.
    """
    scores = compute_normalized_scores(result_set)
    tasks_of = {algo: list(rows.task.unique()) for algo, rows in scores.groupby("algo")}
    algorithms = list(result_set.group_by_algorithm(scores))
    seeds = {pair: rows.score.to_numpy() for pair, rows in scores.groupby(["algo", "task"])}
    task_sets = {frozenset(tasks_of[algo]): tasks_of[algo] for algo in algorithms}
    groups = []
    for tasks in task_sets.values():
        eligible = [algo for algo in algorithms if set(tasks) <= set(tasks_of[algo])]
        strata = {algo: [seeds[algo, task] for task in tasks] for algo in eligible}
        groups.append((tasks, {algo: compute_interquartile_mean(strata[algo]) for algo in strata}))
    return [group for group in groups if len(group[1]) > 1] or groups
