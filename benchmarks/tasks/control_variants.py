"""Gymnasium's control tasks with other units, offsets and distractor features.

The dynamics are unchanged, so the original's return, times the reward scale, is attainable.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import AcrobotEnv, CartPoleEnv, MountainCarEnv, PendulumEnv
from gymnasium.spaces import Box
from gymnasium.wrappers import RescaleAction, TransformObservation, TransformReward

DEGREES = 180 / np.pi


def create_unbounded_space(feature_count: int) -> Box:
    """A Box whose bounds give no information about the features' ranges."""
    largest = np.finfo(np.float32).max
    return Box(-largest, largest, (feature_count,), np.float32)


# Gymnasium rebuilds an env from its spec only if the wrappers' arguments compare equal, which
# dataclasses do and closures don't.
@dataclass(frozen=True)
class UnitConversion:
    """Gives ``observation[index] * scale + offset`` for each ``(index, scale, offset)``."""

    features: Sequence[tuple[int, float, float]]

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        values = observation.tolist()
        return np.array(
            [values[i] * scale + offset for i, scale, offset in self.features], np.float32
        )


@dataclass(frozen=True)
class RewardScaling:
    factor: float

    def __call__(self, reward: SupportsFloat) -> float:
        return self.factor * float(reward)


def convert_units(env: gym.Env, features: Sequence[tuple[int, float, float]]) -> gym.Env:
    return TransformObservation(
        env, UnitConversion(features), create_unbounded_space(len(features))
    )


class Distractors(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Prepends six uninformative features to the observation.

    They are white noise on a small and on a large scale, a Bernoulli variable, a constant, a number
    sampled once per episode, and a random walk.
    """

    FEATURE_COUNT = 6

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        self.observation_space = create_unbounded_space(
            self.FEATURE_COUNT + gym.spaces.flatdim(env.observation_space)
        )
        self._episode_constant = self._walk = 0.0

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._episode_constant, self._walk = self.np_random.uniform(0, 10), 0.0
        return self.observation(observation), info

    def observation(self, observation: np.ndarray) -> np.ndarray:
        small, large, sign, increment = self.np_random.standard_normal(4)
        self._walk += 0.1 * increment
        distractors = (0.01 * small, 100 * large, sign > 0, 7.0, self._episode_constant, self._walk)
        return np.concatenate([distractors, observation], dtype=np.float32)


def create_cart_pole_units(**kwargs: Any) -> gym.Env:
    """Degrees a second, millimetres from the left end, degrees from the horizontal, and km/h."""
    features = [(3, DEGREES, 0), (0, 1000, 2400), (2, -DEGREES, 90), (1, 3.6, 0)]
    return convert_units(CartPoleEnv(**kwargs), features)


def create_mountain_car_units(**kwargs: Any) -> gym.Env:
    """Leftward speed as a sensor's 4 to 20 mA, then metres along a road; a step costs 0.001."""
    features = [(1, -8 / 0.07, 12), (0, 250, 5000)]
    return TransformReward(convert_units(MountainCarEnv(**kwargs), features), RewardScaling(0.001))


def create_acrobot_distractors(**kwargs: Any) -> gym.Env:
    """Acrobot with six distractor features."""
    return Distractors(AcrobotEnv(**kwargs))


def create_pendulum_rescaled(**kwargs: Any) -> gym.Env:
    """Revolutions a minute, then the tip in centimetres; torque from 0 to 100; rewards x 1000."""
    features = [(2, 60 / (2 * np.pi), 0), (1, 100, 0), (0, 100, 150)]
    env = RescaleAction(PendulumEnv(**kwargs), np.float32(0), np.float32(100))
    return TransformReward(convert_units(env, features), RewardScaling(1000))
