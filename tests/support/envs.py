"""Small envs, and scoring, for the agents' tests."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


class RandomObservationEnv(gym.Env):
    """Gives ``length`` random observations, and pays ``reward(observation, action)``."""

    def __init__(self, observation_space, action_space, reward=lambda *_: 0.0, length=20):
        self.observation_space, self.action_space = observation_space, action_space
        self.reward, self.length = reward, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.step_count, self.observation = 0, self.observation_space.sample()
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = float(self.reward(self.observation, action))
        self.step_count, self.observation = self.step_count + 1, self.observation_space.sample()
        return self.observation, reward, False, self.step_count == self.length, {}


def create_box(*shape, bound=1.0):
    return spaces.Box(-bound, bound, shape, np.float32)


def evaluate_mean_return(model, env, episodes=20):
    """The mean return on episodes that training hasn't seen. ``env`` is an id or a factory."""
    return evaluate_policy(model, make_vec_env(env, min(episodes, 10), seed=9_000), episodes)[0]
