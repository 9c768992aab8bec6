"""A position servo, which a PID controller solves."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

TIME_STEP = 0.05
MAX_FORCE, MAX_LOAD, DAMPING = 5.0, 2.0, 0.2
SENSOR_NOISE = 0.002
MAX_ERROR_COST, FORCE_COST = 3.0, 0.002


class ServoEnv(gym.Env):
    """Move a damped unit mass to a setpoint, against a constant load that is not observed.

    Observation: the measured position error, and with ``pid_features`` its integral and derivative.
    Action: the force, from -5 to 5.
    Reward: minus the absolute error, capped at 3, and a small quadratic cost on the net force.
    The task never terminates, and is registered with a limit of 200 steps.
    """

    action_names = ("force",)

    def __init__(self, pid_features: bool = True) -> None:
        self.feature_names = ("error", "integral", "derivative") if pid_features else ("error",)
        self.observation_space = Box(-np.inf, np.inf, (len(self.feature_names),), np.float32)
        self.action_space = Box(-MAX_FORCE, MAX_FORCE, (1,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.error = self.np_random.uniform(-1, 1)
        self.load = self.np_random.uniform(-MAX_LOAD, MAX_LOAD)
        self.velocity = self.integral = 0.0
        self.measured_error = self.np_random.normal(self.error, SENSOR_NOISE)
        return self._get_observation(derivative=0.0), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        net_force = min(max(float(action[0]), -MAX_FORCE), MAX_FORCE) + self.load
        self.velocity += TIME_STEP * (net_force - DAMPING * self.velocity)
        self.error -= TIME_STEP * self.velocity
        measured_error = self.np_random.normal(self.error, SENSOR_NOISE)
        derivative = (measured_error - self.measured_error) / TIME_STEP
        self.measured_error = measured_error
        self.integral += TIME_STEP * measured_error
        cost = min(abs(self.error), MAX_ERROR_COST) + FORCE_COST * net_force**2
        return self._get_observation(derivative), -cost, False, False, {}

    def _get_observation(self, derivative: float) -> np.ndarray:
        features = (self.measured_error, self.integral, derivative)
        return np.array(features[: len(self.feature_names)], np.float32)
