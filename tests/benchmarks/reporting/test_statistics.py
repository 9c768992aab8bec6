import math

import numpy as np
import pandas as pd
import pytest

from glassrl.benchmarks.reporting.result_set import ResultSet
from glassrl.benchmarks.reporting.statistics import (
    compute_aggregates,
    compute_interquartile_mean,
    compute_median_cost,
)


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    estimate, low, high = compute_interquartile_mean(
        [np.array([-99, 0, 1, 2]), np.array([3, 6, 7, 999])]
    )
    assert estimate == 3
    assert low < estimate < high


def test_seeds_are_resampled_within_their_task():
    assert compute_interquartile_mean([np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)


def test_one_seed_gives_no_interval():
    assert math.isnan(compute_interquartile_mean([np.zeros(4), np.ones(1)]).low)


@pytest.mark.parametrize(
    ("solved_at", "expected"),
    [([1, 2, 3], (2, True)), ([1, 50, None], (50, True)), ([1, None, None], (9, False))],
)
def test_a_seed_that_never_solves_counts_as_the_slowest(solved_at, expected):
    assert (
        compute_median_cost(pd.Series(solved_at, dtype=float), pd.Series([60, 60, 9])) == expected
    )


def test_scores_run_from_the_worst_checkpoint_to_the_best_run(directory):
    ((tasks, intervals),) = compute_aggregates(ResultSet.load([directory]))
    assert tasks == ["Walk"]
    assert [item.estimate for item in intervals.values()] == pytest.approx([0.9, 0.5, 0.2])
