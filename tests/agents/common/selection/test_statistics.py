import math

import pytest

from glassrl.agents.common.selection.statistics import ReturnStatistics

RETURNS = [2, 4, 4, 4, 5, 5, 7, 9]


def create_statistics(returns):
    statistics = ReturnStatistics()
    for value in returns:
        statistics.add(value)
    return statistics


@pytest.mark.parametrize("offset", [0.0, 1e9])
def test_mean_std_and_standard_error_at_any_offset(offset):
    statistics = create_statistics(offset + value for value in RETURNS)
    assert (statistics.episodes, statistics.mean - offset) == (8, pytest.approx(5))
    assert statistics.std == pytest.approx(math.sqrt(32 / 7))
    assert statistics.standard_error == pytest.approx(math.sqrt(4 / 7))


def test_too_few_returns_give_no_mean_or_standard_error():
    assert math.isnan(ReturnStatistics().mean)
    assert create_statistics([3.0]).standard_error == math.inf


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([], "not measured yet"),
        ([3.0], "3 (1 episode, standard error unknown)"),
        (RETURNS, "5 (standard error 0.76, 8 episodes)"),
    ],
)
def test_the_text_labels_the_uncertainty_and_survives_a_round_trip(returns, expected):
    statistics = create_statistics(returns)
    assert str(statistics) == str(ReturnStatistics.from_state(statistics.get_state())) == expected
