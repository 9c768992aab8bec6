import numpy as np
import pytest

from glassrl.agents.common.selection.config import SelectionConfig
from glassrl.agents.common.selection.score import ScoreTracker

CONFIG = SelectionConfig(
    change_significance=1e-4, min_change=0.05, validation_episodes=5, validation_significance=0.02
)


def create_tracker(history_length=0):
    """A tracker whose program had ``history_length`` returns of 1 before it was chosen."""
    tracker = ScoreTracker(CONFIG)
    tracker.reset([(1.0, 0)] * history_length)
    return tracker


def add_returns(tracker, returns, env_index=0):
    """Whether each return signalled a change of the env."""
    return [tracker.add(value, env_index, gain=1.0) for value in returns]


def test_returns_from_before_the_selection_are_not_scored():
    tracker = create_tracker(3)
    add_returns(tracker, [0.0, 4.0])
    assert (tracker.score.episodes, tracker.score.mean) == (2, 2)


@pytest.mark.parametrize("value", [0.0, 2.0])
def test_three_shifted_returns_after_100_are_a_change(value):
    """The p-values are 1/101, 1/5151 and 1/176851, and the third is below 1e-4 / 3."""
    tracker = create_tracker(100)
    assert add_returns(tracker, [value] * 3) == [False, False, True]
    assert (tracker.score.episodes, tracker.needs_episodes) == (0, False)


def test_a_rare_failure_requests_an_episode_and_is_no_change():
    tracker = create_tracker(100)
    assert add_returns(tracker, [-100.0]) == [False] and tracker.needs_episodes
    assert not any(add_returns(tracker, [1.0] * 5)) and not tracker.needs_episodes


def test_a_shift_below_min_change_is_ignored():
    assert not any(add_returns(create_tracker(100), [0.96] * 50))


@pytest.mark.parametrize("distribution", ["standard_normal", "standard_cauchy", "exponential"])
def test_stationary_returns_are_no_change(distribution):
    returns = getattr(np.random.default_rng(0), distribution)(size=1_000)
    assert not any(add_returns(create_tracker(), returns))


def test_consecutive_episodes_in_a_harder_sub_env_are_no_change():
    tracker = create_tracker()
    tracker.reset([(-9.0, 1), *[(1.0, 0)] * 200])
    assert not any(add_returns(tracker, [-9.0] * 30, env_index=1))


def test_a_different_env_is_detected_after_two_episodes():
    """The p-value is 1/66, and so below 0.02."""
    tracker = create_tracker(10)
    tracker.notify_env_replaced()
    assert add_returns(tracker, [0.0, 0.0]) == [False, True]


def test_an_equal_env_is_validated_after_five_episodes_which_are_the_score():
    tracker = create_tracker()
    add_returns(tracker, [1.0] * 10)
    tracker.notify_env_replaced()
    assert not any(add_returns(tracker, [1.0] * 4)) and tracker.needs_episodes
    assert add_returns(tracker, [1.0]) == [False] and not tracker.needs_episodes
    assert tracker.score.episodes == 5


def test_a_restored_tracker_continues_the_validation():
    tracker, restored = create_tracker(10), create_tracker()
    tracker.notify_env_replaced()
    add_returns(tracker, [0.0])
    restored.set_state(tracker.get_state())
    assert (restored.score, restored.is_validating) == (tracker.score, True)
    assert add_returns(restored, [0.0]) == [True]
