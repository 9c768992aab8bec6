"""A fast env and a scripted developer, for tests of Instant Scrum's selection."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from glassrl.agents import InstantScrum
from glassrl.agents.scrum.developers import Developer, Proposal

NAMES = {"feature_names": ["x", "y", "z"], "action_names": ["no", "yes"]}


class SignEnv(gym.Env):
    """Rewards 1 for the sign of feature ``feature_index``, plus ``offset`` and Gaussian noise.

    Features are uniform between -1 and 1, so that a constant action earns 0.5 a step.
    """

    def __init__(self, feature_index=0, offset=0.0, noise_std=0.0, length=10):
        self.observation_space, self.action_space = spaces.Box(-1, 1, (3,)), spaces.Discrete(2)
        self.feature_index, self.offset = feature_index, offset
        self.noise_std, self.length = noise_std, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return self.sample_observation(), {}

    def step(self, action):
        reward = float(self.compute_reward(action))
        self.step_count += 1
        return self.sample_observation(), reward, self.step_count >= self.length, False, {}

    def sample_observation(self):
        self.observation = 2 * self.np_random.random(3, np.float32) - 1
        return self.observation

    def compute_reward(self, action):
        is_correct = action == (self.observation[self.feature_index] > 0)
        return is_correct + self.offset + self.noise_std * self.np_random.standard_normal()


class ScriptedDeveloper(Developer):
    """Proposes ``texts`` in a cycle, from env step ``start_step`` on."""

    def __init__(self, texts, start_step=0):
        self.texts, self.start_step, self.proposal_count = texts, start_step, 0

    def propose(self):
        if self.project.selection.steps < self.start_step:
            return None
        self.proposal_count += 1
        text = self.texts[(self.proposal_count - 1) % len(self.texts)]
        return Proposal(self.project.language.parse(text))


def create_model(env, team=("genetic",), seed=0, **options):
    """A model of formulas, without the closing retest in either preset."""
    options = {"language": "formula", "settings": {"retest_programs": 0}, **NAMES, **options}
    return InstantScrum("MlpPolicy", env, team=team, seed=seed, **options)


def compute_accuracy(model, feature_index=0):
    """The fraction of ``SignEnv``'s observations on which the model's action is correct."""
    observations = np.random.default_rng(0).uniform(-1, 1, (10_000, 3))
    return np.mean(model.predict(observations)[0] == (observations[:, feature_index] > 0))
