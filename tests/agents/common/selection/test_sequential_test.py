"""With a gain of 100, the margin is 1.5 and the prior variance is 100."""

import math

import pytest

from glassrl.agents.common.selection.config import SelectionConfig
from glassrl.agents.common.selection.sequential_test import SequentialTest
from glassrl.agents.common.selection.statistics import ReturnStatistics

CONFIG = SelectionConfig(
    confidence=0.9,
    strict_significance=0.1,
    tolerance=0.015,
    size_cost=0.03,
    size_cost_per_std=0.7,
    size_offset=20,
    max_size_cost_std=0.15,
    failure_episodes=2,
    selected_episodes=0,
    prior_std=0.1,
    prior_episodes=2,
    prior_decay=0.95,
)


def create_statistics(episode_count, mean):
    """Returns whose sample variance is 100."""
    return ReturnStatistics(episode_count, mean, 100.0 * (episode_count - 1))


@pytest.fixture
def sequential_test():
    sequential_test = SequentialTest(CONFIG)
    sequential_test.set_scale(gain=100.0, std=10.0)
    return sequential_test


def test_the_variance_is_shrunk_towards_the_prior(sequential_test):
    assert sequential_test.compute_standard_error(create_statistics(4, 0)) == pytest.approx(5)
    equal_returns = ReturnStatistics(4, 0.0, 0.0)
    assert sequential_test.compute_standard_error(equal_returns) ** 2 == pytest.approx(200 / 5 / 4)


def test_residuals_are_pooled_with_decay_and_restored(sequential_test):
    sequential_test.add_residual(ReturnStatistics(), 1e6)  # A first return has no residual.
    sequential_test.add_residual(create_statistics(1, 0), 20.0)  # 400 * 1/2
    sequential_test.add_residual(create_statistics(3, 0), 4.0)  # 16 * 3/4
    restored = SequentialTest(CONFIG)
    restored.set_state(sequential_test.get_state())
    restored.set_scale(gain=100.0, std=10.0)
    variance = restored.compute_standard_error(create_statistics(1, 0)) ** 2
    assert variance == pytest.approx((0.95 * 200 + 12 + 2 * 100) / (0.95 + 1 + 2))


@pytest.mark.parametrize(("std", "expected_factor"), [(0, 3), (10, 3 + 7), (50, 3 + 0.7 * 15)])
def test_the_size_cost_is_logarithmic_and_capped_in_the_std(sequential_test, std, expected_factor):
    sequential_test.set_scale(100.0, std)
    assert sequential_test.compute_size_cost(0) == 0
    assert sequential_test.compute_size_cost(20) == pytest.approx(expected_factor * math.log(2))


def test_z_is_the_difference_in_standard_errors(sequential_test):
    z = sequential_test.compute_z(create_statistics(4, 57), create_statistics(4, 50), bonus=3.0)
    assert z == pytest.approx(math.sqrt(2))


@pytest.mark.parametrize(
    ("challenger_episodes", "best_episodes", "bonus", "is_trusted", "min_difference"),
    [
        (4, 4, 0, False, 7.56),  # 1.2816 * sqrt(25 + 25) - 1.5
        (4, 4, 0, True, 40.90),  # 7.56 + 100 * 2/6
        (2, 18, 0, False, 48.05),  # 1.2816 * sqrt(50 + 100/18) - 1.5 + 100 * (2/4 - 2/20)
        (10**6, 10**6, 0, False, 0),
        (10**6, 10**6, -4, False, 4),
        (10**6, 10**6, 1, False, -1),
        (10**6, 10**6, 9, False, -1.48),  # 1.2816 * sqrt(2e-4) - 1.5: no bonus widens the margin.
    ],
)
def test_the_acceptance_threshold(
    sequential_test, challenger_episodes, best_episodes, bonus, is_trusted, min_difference
):
    best = create_statistics(best_episodes, 0)
    for error in (-0.02, 0.02):
        challenger = create_statistics(challenger_episodes, min_difference + error)
        assert sequential_test.accepts(challenger, best, bonus, is_trusted) == (error > 0)


@pytest.mark.parametrize(("challenger_count", "t_quantile"), [(1, 1.397), (10, 4.501)])
def test_the_strict_test_corrects_for_the_challenger_count(
    sequential_test, challenger_count, t_quantile
):
    """Student's t with 8 degrees of freedom, at significance 0.1 and 0.001."""
    for error in (-0.01, 0.01):
        challenger = create_statistics(4, (t_quantile + error) * math.sqrt(50))
        best = create_statistics(4, 0)
        assert sequential_test.accepts_strictly(challenger, best, challenger_count) == (error > 0)
