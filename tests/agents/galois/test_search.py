"""Scores, changes of the env, action masks and saved state, through the public interface."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv

from glassrl.agents import GALOIS
from glassrl.agents.common.persistence.storage import unpack_state
from glassrl.wrappers import CustomValuation, Entity, Vocabulary
from support.envs import RandomObservationEnv, create_box, evaluate_mean_return

FORMAT_1_PATH = Path(__file__).with_name("door_key_v1.zip")
CROSSING_RULES = "where: goto(X) :- goal(X). how: walk. what: enter."


def create_sign_env(feature=0, offset=0.0):
    """Pays ``offset``, plus 1 if the action is whether ``feature`` is positive."""
    return RandomObservationEnv(
        create_box(2), gym.spaces.Discrete(2), lambda x, a: offset + (a == (x[feature] > 0))
    )


class MaskedSampler(RandomObservationEnv):
    """Pays the action's index. Half of the four actions are invalid, and raise."""

    def __init__(self):
        super().__init__(create_box(2), gym.spaces.Discrete(4), lambda _, action: action)

    def action_masks(self):
        return np.roll([True, True, False, False], int(abs(self.observation[0]) * 1e4))

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


class Crossing(gym.Env):
    """Three steps to a goal that pays 1. A barrier blocks the first ``delay()`` steps."""

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(3)

    def __init__(self, delay):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.distance, self.remaining_delay = 3, self.delay(self.np_random)
        return self.distance, {}

    def step(self, action):
        self.remaining_delay -= 1
        has_entered = bool(action == 1 and self.distance == 0)
        self.distance -= bool(action == 0 and self.distance and self.remaining_delay < 0)
        reward = 1.0 if has_entered else -5.0 if action == 2 else -0.01
        return self.distance, reward, has_entered, False, {}


def create_crossing(delay):
    actions = ["walk", "enter", "jump"]
    vocabulary = Vocabulary("crossing", actions=actions, moves=["walk"], kinds={"goal": 1})
    env = gym.wrappers.TimeLimit(Crossing(delay), 50)
    return CustomValuation(env, vocabulary, lambda distance: [Entity("goal", distance)])


def test_score_has_the_real_return_of_stalled_episodes():
    env = create_crossing(lambda rng: 99 * (rng.random() < 0.5))
    model = GALOIS.from_program(CROSSING_RULES, env, seed=0).learn(10_000)
    # Half of the episodes return 0.97, and the others -0.5. Exploration returns far less.
    assert model.search.selector.lowest_return < -1
    assert model.score.episodes > 10 and model.score.mean == pytest.approx(0.235, abs=0.25)


def test_env_reward_in_a_users_info_does_not_replace_the_return():
    class EnvRewardInfo(gym.Wrapper):
        def step(self, action):
            *transition, info = self.env.step(action)
            return *transition, info | {"env_reward": -7.0}

    text = "what: action_1 :- x0 > 0. action_0."
    model = GALOIS.from_program(text, EnvRewardInfo(create_sign_env()), seed=0).learn(1_000)
    assert model.score.mean == 20


def test_initial_program_leaves_all_stalled_episodes_to_exploration():
    model = GALOIS("MlpPolicy", "MiniGrid-MultiRoom-N6-v0", preset="paper", seed=0).learn(3_000)
    assert model.author is None and model.search.learner.episode_count == 3_000 // 120


def test_program_that_has_to_wait_is_not_treated_as_stalled():
    model = GALOIS.from_program(CROSSING_RULES, create_crossing(lambda _: 35), seed=0).learn(1_000)
    assert model.score.episodes > 5 and model.score.mean == pytest.approx(0.62)
    assert model.search.selector.stall_rate == 0


@pytest.mark.parametrize("seed", range(3))
def test_irrelevant_observations_give_the_best_constant_action(seed):
    rng = np.random.default_rng(seed)
    env = RandomObservationEnv(
        create_box(3), gym.spaces.Discrete(3), lambda _, a: rng.normal([0, 0.2, 0.5][a]), 5
    )
    assert str(GALOIS("MlpPolicy", env, seed=seed).learn(6_000).program) == "what:  action_2."


def test_optimal_user_program_survives_noisy_returns():
    rng, text = np.random.default_rng(0), "what:  action_1 :- x0 > 0.\n       action_0."
    env = RandomObservationEnv(
        create_box(2), gym.spaces.Discrete(2), lambda x, a: rng.normal(a == (x[0] > 0)), 10
    )
    assert str(GALOIS.from_program(text, env, seed=0).learn(10_000).program) == text


@pytest.mark.parametrize("offset", [-5.0, 5.0])
@pytest.mark.parametrize("in_place", [False, True])
def test_adapts_to_a_changed_env(in_place, offset):
    env = create_sign_env(0, offset)
    model = GALOIS("MlpPolicy", env, seed=0).learn(3_000)
    assert model.score.mean == 20 + 20 * offset
    if in_place:
        env.reward = create_sign_env(1).reward
    else:
        model.set_env(create_sign_env(1))
        assert model.score.episodes == 0
    model.learn(4_500, reset_num_timesteps=False)
    assert model.score.mean == evaluate_mean_return(model, lambda: create_sign_env(1)) == 20


def test_neither_mixed_tasks_nor_the_same_env_again_restart_training():
    def create_envs():
        return DummyVecEnv([lambda offset=offset: create_sign_env(0, offset) for offset in (0, 3)])

    model = GALOIS("MlpPolicy", create_envs(), seed=0).learn(1_000)
    learner = model.search.learner
    program = model.learn(5_000).program
    model.set_env(create_envs())
    assert model.learn(2_000).program == program and model.search.learner is learner


def test_masked_env_is_explored_and_scored_as_predict_plays_it(tmp_path):
    model = GALOIS("MlpPolicy", MaskedSampler(), seed=0).learn(4_000)
    masks = np.array([np.roll([True, True, False, False], shift) for shift in range(4)])
    assert model.predict(np.zeros((4, 2)), action_masks=masks)[0].tolist() == [1, 2, 3, 3]
    while model.score.episodes < 20:
        assert model.learn(500, reset_num_timesteps=False).num_timesteps < 20_000
    assert abs(model.score.mean - 20 * 9 / 4) < 3 * model.score.standard_error < 6
    decisions = model.search.learner.holes["what"].recent
    assert {len(decision.choices) for decision in decisions} == {2}
    model.save(tmp_path / "model")
    restored = GALOIS.load(tmp_path / "model").search.selector.trajectories
    assert restored and not any(trajectory.disagrees_with(model.program) for trajectory in restored)


def test_saving_restores_the_whole_search(door_key, tmp_path):
    door_key.save(tmp_path / "model")
    saved, restored = door_key.search, GALOIS.load(tmp_path / "model").search
    assert restored.state_dict()["json"] == saved.state_dict()["json"]
    assert restored.score == saved.score and saved.score.episodes > 20
    for name, hole in saved.learner.holes.items():
        assert restored.learner.holes[name].deduction.theta.equal(hole.deduction.theta)
        assert restored.learner.holes[name].recent == hole.recent


def test_format_1_restores_the_program_its_evidence_and_the_weights():
    stored = unpack_state(load_from_zip_file(FORMAT_1_PATH)[1]["search"])
    search = GALOIS.load(FORMAT_1_PATH).search
    selector, expected = search.selector, stored["arena"]
    assert str(selector.best_program) == expected["champion"]
    assert search.score.get_state() == expected["score"] and search.score.mean > 0.9
    assert [selector.step_count, selector.promotion_step] == expected["counts"][:2]
    assert [selector.lowest_return, selector.highest_return] == expected["range"]
    outcomes = [[each.episode_return, each.env_index] for each in selector.trajectories]
    assert outcomes and outcomes == expected["runs"]["outcomes"]
    learner, expected = search.learner.get_state(), stored["learner"]
    assert [learner["episode_count"], learner["update_count"]] == expected["counts"][:2]
    assert learner["critic"]["max_reward"] == expected["critic"]["rewards"][0]
    for name, hole in learner["holes"].items():
        assert hole["weights"]["theta"].equal(expected["holes"][name]["weights"]["theta"])
