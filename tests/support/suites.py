"""Small suites, and custom classes for them to name."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3.common.logger import Logger

FAST_SETTINGS = {
    "steps": 200,
    "eval_episodes": 4,
    "first_checkpoint": 100,
    "checkpoint_episodes": 2,
    "animation": False,
}
TIMING_COLUMNS = ["train_seconds", "wall_seconds", "solved_seconds", "predict_us"]
CONSTANT_AGENT = "support.suites.ConstantAgent"


def create_suite(**overrides):
    return FAST_SETTINGS | {"algorithms": {"A2C": {}}, "tasks": {"CartPole-v1": {}}} | overrides


class ConstantAgent:
    """An SB3-style algorithm with a constant action. It reports half of its env steps."""

    def __init__(self, policy, env, seed=None, action=0, program="always"):
        self.env, self.action, self.program = env, action, program
        self.num_timesteps, self.logger = 0, Logger(None, [])

    def get_env(self):
        return self.env

    def warm_start(self, program):
        self.program = f"{program}, continued"

    def learn(self, total_timesteps, callback):
        callback.init_callback(self)
        self.env.reset()
        while self.num_timesteps < total_timesteps and callback.on_step():
            for _ in range(2):
                self.env.step(np.full(self.env.num_envs, self.action))
            self.num_timesteps += self.env.num_envs
        return self

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.full(np.shape(observation)[:-1], self.action), None


class FaultInjector(gym.Wrapper):
    """Raises, crashes or hangs on its first step, until ``directory`` holds a file named fixed."""

    def __init__(self, env, fault, directory):
        super().__init__(env)
        self.fault, self.directory = fault, Path(directory)

    def step(self, action):
        if not (self.directory / "fixed").exists():
            if self.fault == "raise":
                raise RuntimeError("the simulator failed")
            if self.fault == "crash":
                os._exit(3)
            # The pipe stays open for as long as this process lives.
            with (self.directory / "hanging").open("w"):
                time.sleep(600)
        return self.env.step(action)


class FailAtStep(gym.Wrapper):
    """Raises ``error_type`` on step number ``step_count`` of this instance."""

    def __init__(self, env, step_count, error_type=RuntimeError):
        super().__init__(env)
        self.remaining_steps, self.error_type = step_count, error_type

    def step(self, action):
        self.remaining_steps -= 1
        if not self.remaining_steps:
            raise self.error_type("the simulator failed")
        return self.env.step(action)


def create_faulty_task(fault, directory):
    wrapper = {"class": "support.suites.FaultInjector", "fault": fault, "directory": str(directory)}
    return {"env": "CartPole-v1", "train_wrappers": [wrapper]}
