import math

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from glassrl.agents.common.selection.change_detection import (
    compute_shift_p_values,
    remove_env_offsets,
)


@pytest.mark.parametrize("outlier", [-5.0, 5.0])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_extreme_returns_get_the_exact_precedence_p_value(outlier, count):
    p_values = compute_shift_p_values(np.array([0.0] * 100 + [outlier] * count))
    assert p_values[count - 1] == pytest.approx(1 / math.comb(100 + count, count))


def test_a_small_shift_in_many_returns_gets_the_mann_whitney_p_value():
    earlier, later = np.random.default_rng(0).normal([[0.0], [0.6]], size=(2, 100))
    expected = mannwhitneyu(later, earlier, False, "greater", method="asymptotic").pvalue
    assert expected < 0.001
    assert compute_shift_p_values(np.r_[earlier, later])[99] == pytest.approx(expected)


def test_equal_returns_show_no_shift():
    assert compute_shift_p_values(np.ones(5)).tolist() == [0.5] * 4
    assert compute_shift_p_values(np.ones(1)).tolist() == []


def test_a_sub_envs_offset_is_its_earlier_median_or_else_the_overall_one():
    returns, env_indices = np.array([1.0, 3, 20, 5, 26, 10]), np.array([0, 0, 1, 0, 1, 2])
    assert remove_env_offsets(returns, env_indices, split=3).tolist() == [-1, 1, 0, 3, 6, 7]
