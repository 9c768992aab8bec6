"""Which of two programs is kept, given their episodes."""

import numpy as np
import pytest

from glassrl.agents import GALOIS
from glassrl.agents.common.selection.config import SelectionConfig
from glassrl.agents.galois import Training
from glassrl.agents.galois.program.trajectories import States, Trajectory
from glassrl.agents.galois.selection.comparison import Candidate
from glassrl.agents.galois.selection.scoring import OrderedScoreTracker, PendingEpisode
from glassrl.agents.galois.selection.selector import Selector

parse = GALOIS("MlpPolicy", "CartPole-v1").policy.parse
BEST, CHALLENGER = parse("what: left."), parse("what: right :- angle > 1. left.")
#: The two programs disagree only at the rare angle.
COMMON_ANGLE, RARE_ANGLE = 0.0, 2.0


def add_episode(selector, program, angle, episode_return):
    features = np.array([[0, 0, angle, 0]])
    selector.count_episode(1, episode_return)
    trajectory = Trajectory(States(features), program.act(features)[:, 0], episode_return, 0)
    selector.add_trajectory(program, trajectory)


def run_comparison(selector, challenger, angle, challenger_return, best_return):
    """Play what the selector asks for until it decides. Return the challenger's episode count."""
    selector.start_comparison(Candidate(challenger, "test"))
    comparison = selector.comparison
    assert comparison is not None
    while selector.comparison:
        program = selector.choose_program(0)
        value = challenger_return if program is challenger else best_return
        add_episode(selector, program, angle, value)
    return len(comparison.trajectories)


def create_selector(program=BEST, rare_return=0.2):
    """The program has a return of 1 in 57 episodes, and ``rare_return`` in 3 at the rare angle."""
    selector = Selector(Candidate(program, "user"), Training())
    selector.count_episode(1, 0.0)
    for angle, episode_return in ([(COMMON_ANGLE, 1.0)] * 19 + [(RARE_ANGLE, rare_return)]) * 3:
        add_episode(selector, program, angle, episode_return)
    return selector


@pytest.mark.parametrize(
    ("episode_return", "expected", "episode_count"),
    [(1.0, CHALLENGER, 1), (0.2, BEST, 6), (-0.5, BEST, 1), (None, BEST, 1)],
)
def test_longer_program_needs_higher_returns_in_disagreements(
    episode_return, expected, episode_count
):
    selector = create_selector()
    assert run_comparison(selector, CHALLENGER, RARE_ANGLE, episode_return, 0.2) == episode_count
    assert selector.best_program == expected
    assert selector.author == ("test" if expected is CHALLENGER else "user")


def test_episodes_without_disagreement_are_ignored_and_a_rejected_program_is_deferred():
    selector = create_selector()
    assert run_comparison(selector, CHALLENGER, COMMON_ANGLE, 5.0, 1.0) == 150
    selector.start_comparison(Candidate(CHALLENGER, "test"))
    assert selector.best_program == BEST and selector.comparison is None


def test_shorter_program_wins_with_equal_returns():
    selector = create_selector(CHALLENGER, rare_return=1.0)
    assert run_comparison(selector, BEST, RARE_ANGLE, 1.0, 1.0) == 6
    assert selector.best_program == BEST


def test_undecided_shorter_program_does_not_prolong_its_test():
    selector = create_selector(CHALLENGER)
    assert run_comparison(selector, BEST, RARE_ANGLE, 0.2, 0.2) == 6
    assert selector.best_program == CHALLENGER


def test_program_that_agrees_with_all_trajectories_is_not_tested():
    selector = create_selector()
    selector.start_comparison(Candidate(parse("what: right :- angle > 9. left."), "test"))
    assert (selector.comparison, selector.test_count) == (None, 0)


def test_simplified_program_starts_without_a_score():
    selector = create_selector(CHALLENGER)
    selector.tracker.add(1.0, 0, 1.0)
    selector.replace_with_equivalent(parse(str(CHALLENGER)))
    assert selector.tracker.score.episodes == 1
    selector.replace_with_equivalent(parse("what: right :- angle > 1.5. left."))
    assert selector.tracker.score.episodes == 0


def test_score_takes_episodes_in_start_order_and_only_those_chosen_for_scoring():
    tracker = OrderedScoreTracker(SelectionConfig())
    first = PendingEpisode(0, is_scored=True)
    tracker.pending += [first, PendingEpisode(1, True, 1.0), PendingEpisode(1, False, 50.0)]
    tracker.pending += [PendingEpisode(1, False, None, True), PendingEpisode(1, True, -3.0, True)]
    tracker.add_finished_episodes(gain=1.0)
    assert tracker.score.episodes == 0
    first.episode_return = 8.0
    tracker.add_finished_episodes(gain=1.0)
    assert (tracker.score.episodes, tracker.score.mean) == (3, 2.0)
