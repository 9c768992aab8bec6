import math

import numpy as np
import pytest

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.selection.baseline import (
    BaselineConfig,
    PairedStatistics,
    StartStateBaseline,
)

CONFIG = BaselineConfig(horizon=1, refit_steps=4, length_scale=0.8, ridge=0.2, min_f_statistic=2)


def create_statistics(returns):
    """Three returns, whose baselines are 0, 1 and 2."""
    statistics = PairedStatistics()
    for baseline, value in enumerate(returns):
        statistics.add(value, baseline)
    return statistics


def create_episode(start, first_reward):
    """Two steps. The second feature is constant, and the second reward is past the horizon."""
    features = np.array([[start, 7.0], [0, 0], [0, 0]])
    return Episode(features, np.zeros((2, 1)), np.array([first_reward, 100.0 * start]))


@pytest.mark.parametrize(("slope", "mean", "squares"), [(0, 4, 26), (2, 2, 6), (3.5, 0.5, 1.5)])
def test_adjust_subtracts_a_multiple_of_the_baselines(slope, mean, squares):
    statistics = PairedStatistics.from_state(create_statistics([1, 3, 8]).get_state())
    assert statistics.cross_deviations == pytest.approx(7)
    assert statistics.adjust(slope).get_state() == pytest.approx([3, mean, squares])


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([[1, 3, 8], [101, 103, 108]], 3.5 * (1 - 2 / 49)),  # F = 49 / (3 / 3)
        ([[1, 3, 5], [11, 13, 15]], 2),  # No residual, and so no shrinkage.
        ([[1, 9, 2], [1, 9, 2]], 0),  # F is below 2.
        ([[8, 3, 1], [8, 3, 1]], 0),  # The correlation is negative.
        ([[1, 3, 8]], 0),  # One degree of freedom.
    ],
)
def test_the_slope_is_pooled_within_programs_and_shrunk(returns, expected):
    slope = StartStateBaseline(CONFIG).compute_slope(map(create_statistics, returns))
    assert slope == pytest.approx(expected)


def test_the_prediction_is_a_centered_kernel_ridge_regression():
    baseline, restored = StartStateBaseline(CONFIG), StartStateBaseline(CONFIG)
    baseline.add(create_episode(-1, 9))
    assert baseline.predict(np.array([1.0, 7.0])) == 0
    baseline.add(create_episode(1, 11))
    restored.set_state(baseline.get_state())
    kernel = math.exp(-(2**2) / (2 * 0.8**2))
    expected = (1 - kernel) / (1.2 - kernel) * np.array([-1, 0, 1])
    for each in (baseline, restored):
        assert [each.predict(np.array([x, 7.0])) for x in (-1, 0, 1)] == pytest.approx(expected)


@pytest.mark.parametrize("rows", [[(1, 0), (1, 5)], [(0, 5), (1, 5)]])
def test_constant_starts_or_rewards_give_a_baseline_of_0(rows):
    baseline = StartStateBaseline(CONFIG)
    for row in rows:
        baseline.add(create_episode(*row))
    assert baseline.predict(np.array([1.0, 7.0])) == 0
