import math

import pytest

from glassrl.agents.scrum.codebase import OBSOLETE, UNCONFIRMED, Codebase


def create_codebase(returns_by_source, temperature=1.0):
    codebase = Codebase(temperature)
    for source, returns in returns_by_source.items():
        number = codebase.add(source, len(source), "developer")
        for total_reward in returns:
            codebase.record(number, total_reward)
    return codebase


@pytest.mark.parametrize("temperature", [1.0, 50.0])
def test_r_and_q_follow_equations_6_and_7(temperature):
    returns = [temperature * value for value in (1, 2, 6)]
    row = create_codebase({"a": returns}, temperature).to_dataframe().iloc[0]
    assert (row.tests, row.reward) == (3, pytest.approx(3 * temperature))
    assert math.exp(row.log_quality) == pytest.approx((math.e + math.e**2 + math.e**6) / 3)


def test_a_fault_is_permanent():
    codebase = create_codebase({"faulty": [5.0, -math.inf, 5.0], "untested": []})
    assert (codebase.reward(0), codebase.get_log_quality(0)) == (-math.inf, -math.inf)
    assert (codebase.has_faulted(0), codebase.has_faulted(1)) == (True, False)


@pytest.mark.parametrize(("status", "expected"), [(UNCONFIRMED, (3, 7)), (OBSOLETE, (1, 1))])
def test_stale_results_do_not_count_and_obsolete_ones_are_replaced(status, expected):
    codebase = create_codebase({"a": [10.0, 10.0], "b": [20.0]})
    codebase.mark_stale(status)
    assert codebase.tests(0) == 0
    codebase.record(0, 1.0)
    assert (codebase.tests(0), codebase.reward(0)) == pytest.approx(expected)
    assert codebase.get_current_column("reward")[1] == -math.inf


def test_the_first_author_and_the_parents_are_kept():
    codebase = create_codebase({"a": [1.0], "b": [2.0]})
    assert codebase.add("ab", 2, "gen", "messy_crossover", (0, 1)) == codebase.add("ab", 2, "dummy")
    row = codebase.to_dataframe().iloc[2]
    assert (row.author, row.operator, row.parent1, row.parent2) == ("gen", "messy_crossover", 0, 1)
