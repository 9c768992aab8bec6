"""Where the collector ends episodes, and what it records in them."""

import io

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from glassrl.agents import GALOIS, InstantScrum
from glassrl.agents.common.collection import window
from support.collection import collect_episodes

pytestmark = pytest.mark.filterwarnings("ignore:The env states no time limit")


class CounterEnv(gym.Env):
    """Observes its step count, and pays 1 for each step."""

    observation_space, action_space = spaces.Box(0, np.inf, (1,)), spaces.Discrete(3)

    def __init__(self, length=None):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return [0], {}

    def step(self, action):
        self.step_count += 1
        return [self.step_count], 1.0, False, self.step_count == self.length, {}


class MaskedEnv(CounterEnv):
    """Forbids the action ``step_count % 3``."""

    def action_masks(self):
        return [action != self.step_count % 3 for action in range(3)]

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


def create_model(env, **options):
    return InstantScrum.from_program("action_0.", env, language="rules", **options)


def get_scored_lengths(search):
    return [len(episode) for episode in search.episodes if episode.complete]


def create_short_window_model(env, **options):
    """A model whose first window has 20 steps."""
    model = create_model(env, **options)
    model._growing_window = window.GrowingWindow(20, probe_length=40)
    return model


@pytest.mark.parametrize("attribute", ["max_steps", "_max_episode_steps"])
def test_an_attribute_of_the_env_ends_no_episode(attribute):
    env = CounterEnv(21)
    setattr(env, attribute, 20)
    assert get_scored_lengths(collect_episodes(create_model(env), 63)) == [21] * 3


def test_sub_envs_with_different_time_limits_give_whole_episodes():
    envs = DummyVecEnv([lambda n=n: gym.wrappers.TimeLimit(CounterEnv(), n) for n in (10, 35)])
    search = collect_episodes(create_model(envs), 70)
    assert (get_scored_lengths(search), search.notification_counts) == ([10, 10, 10, 35], [])


def test_babyai_episodes_outlast_the_first_step_limit():
    env = Monitor(gym.make("BabyAI-GoToSeqS5R2-v0"))
    search = collect_episodes(GALOIS("MlpPolicy", env, seed=0), 1_200)
    lengths = get_scored_lengths(search)
    assert lengths == env.get_episode_lengths() and max(lengths) > lengths[0]


@pytest.mark.parametrize("n_envs", [1, 4])
@pytest.mark.parametrize("allow_early_resets", [True, False])
@pytest.mark.parametrize("length", [30, 110])
def test_the_window_grows_to_fit_a_late_end(n_envs, allow_early_resets, length):
    options = {"allow_early_resets": allow_early_resets}
    envs = make_vec_env(lambda: CounterEnv(length), n_envs, monitor_kwargs=options)
    search = collect_episodes(create_short_window_model(envs), 10 * length * n_envs)
    later = [each for each in search.episodes[search.notification_counts[-1] :] if each.complete]
    assert later and {episode.total_reward for episode in later} == {length}


def test_the_window_of_an_endless_env_grows_slowly_and_is_saved(monkeypatch):
    monkeypatch.setattr(window, "SCHEDULE", window.WindowSchedule(20, windows_per_doubling=10))
    model = create_short_window_model(CounterEnv())
    search = collect_episodes(model, 900)
    assert get_scored_lengths(search)[:12] == [20] * 10 + [40] * 2
    assert all(episode.features[0] == 0 for episode in search.episodes if episode.complete)
    model.search, archive = create_model(CounterEnv()).search, io.BytesIO()
    model.save(archive)
    restored = InstantScrum.load(archive, env=CounterEnv())
    assert get_scored_lengths(collect_episodes(restored, 40)) == [40]


@pytest.mark.parametrize("allow_early_resets", [True, False])
def test_an_explicit_window_holds(allow_early_resets):
    env = Monitor(Monitor(CounterEnv(25), allow_early_resets=allow_early_resets))
    search = collect_episodes(create_short_window_model(env, episode_window=10), 500)
    assert (set(get_scored_lengths(search)), search.notification_counts) == ({10}, [])


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("in_subprocess", [False, True])
def test_masks_are_applied_and_recorded(in_subprocess):
    factories = [lambda: Monitor(MaskedEnv(300))] * 2
    envs = SubprocVecEnv(factories, "fork") if in_subprocess else DummyVecEnv(factories)
    try:
        episodes = collect_episodes(create_model(envs), 1_200).episodes
    finally:
        envs.close()
    expected_masks = [[False, True, True], [True, False, True], [True, True, False]] * 100
    assert len(episodes) == 4
    for episode in episodes:
        assert episode.actions.ravel().tolist() == [1, 0, 0] * 100
        assert episode.action_masks.tolist() == [*expected_masks, [True] * 3]
        assert episode.slice_from(299).action_masks.tolist() == [expected_masks[-1], [True] * 3]


@pytest.mark.parametrize("agent", [InstantScrum, GALOIS])
def test_learning_and_predict_respect_masks(agent):
    model = agent("MlpPolicy", MaskedEnv(10), seed=0).learn(300)
    assert [model.predict([0], action_masks=mask)[0] for mask in np.eye(3, dtype=bool)] == [0, 1, 2]


def test_a_mask_for_other_actions_is_refused_with_the_wrappers_name():
    env = gym.wrappers.TransformAction(MaskedEnv(10), lambda action: action + 1, spaces.Discrete(2))
    with pytest.raises(ValueError, match=r"TransformAction.* has 3 entries"):
        create_model(env).learn(10)


def test_callbacks_and_logs_get_what_they_get_from_ppo():
    class EpisodeNumberEnv(CounterEnv):
        def step(self, action):
            return *super().step(action)[:4], {"episode": 7}

    def check_locals(local_values, _):
        return local_values["clipped_actions"].shape == (1,) and local_values["self"].gamma == 1

    model = create_model(DummyVecEnv([lambda: EpisodeNumberEnv(5)])).learn(20, check_locals)
    assert (model.num_timesteps, len(model.ep_info_buffer)) == (20, 0)
