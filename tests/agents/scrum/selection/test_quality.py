import numpy as np
import pytest
from scipy.stats import chisquare

from glassrl.agents import InstantScrum
from glassrl.agents.scrum.selection.retest import Retest


def create_selection(returns_by_program, **settings):
    """The paper's selection, in which program number ``i`` has ``returns_by_program[i]``."""
    settings["temperature"] = 1.0
    search = InstantScrum("MlpPolicy", "CartPole-v1", preset="paper", settings=settings).search
    selection = search.selection
    for number, returns in enumerate(returns_by_program):
        program = search.language.parse("+" * number + "!")
        selection.codebase.add(search.language.source(program), program.size, "developer")
        for total_reward in returns:
            selection.record(selection.get_candidate(number), (total_reward, 0), baseline=0.0)
    return selection


@pytest.mark.parametrize("offset", [0.0, 1e6, -1e6])
def test_parents_are_sampled_in_proportion_to_q_at_any_offset(offset):
    returns, rng = np.linspace(0, 3, 100), np.random.default_rng(0)
    selection = create_selection([[offset, -np.inf], *offset + returns[:, None]])
    counts = np.bincount([selection.draw_parent(rng).number for _ in range(10_000)])
    assert counts[0] == 0
    assert chisquare(counts[1:], 10_000 * np.exp(returns) / np.exp(returns).sum()).pvalue > 0.001


def test_the_rankings_by_r_and_by_q_can_differ():
    selection = create_selection([[5.0, 5.0], [9.0, -9.0], [-np.inf], []], retest_episodes=3)
    assert [program.tokens for program in selection.get_top_programs(9)] == ["+!", "!"]
    assert selection.best_candidate.number == 0
    retest, retested_numbers = Retest(selection), []
    while not retest.done:
        retested_numbers.append((candidate := retest.get_next_test()).number)
        selection.record(candidate, (0.0, 0), baseline=0.0)
    assert retested_numbers == [0, 1]
