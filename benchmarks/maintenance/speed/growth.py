"""Probes of start-up, and of how time and memory grow with steps and with features."""

import dataclasses
import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from glassrl.benchmarks.maintenance.speed import timing
from glassrl.benchmarks.maintenance.speed.timing import SEED, Case, Comparison, create_model

CACHES = ("warm", "empty", "read-only")
LONG_RUN_SEGMENT_COUNT = 10
FEATURE_FACTOR = 10
NOISE_ROW_COUNT = 101

# Agents begin with random actions, so fewer steps would miss their first compilation. More would
# include PPO's first update.
_STARTUP_SCRIPT = """
import sys, gymnasium as gym
module, name, env_id, language = sys.argv[1:]
algorithm = getattr(__import__(module, fromlist=[name]), name)
env = gym.make("minigrid:" + env_id if env_id.startswith("MiniGrid") else env_id)
if name == "PPO" and env_id.startswith("MiniGrid"):
    from minigrid.wrappers import FlatObsWrapper
    env = FlatObsWrapper(env)
options = {"language": language} if language else {}
model = algorithm("MlpPolicy", env, device="cpu", **options)
model.learn(2000, callback=lambda *_: model.num_timesteps < 2000)
"""


def measure_startup(case: Case) -> dict[str, Comparison]:
    """The CPU seconds that a new process needs to reach step 2,000, minus those of PPO."""

    def measure_seconds(algorithm: Any, language: str, cache: str) -> float:
        with tempfile.TemporaryDirectory() as empty_directory:
            variables = {
                "warm": {},
                "empty": {"NUMBA_CACHE_DIR": empty_directory},
                # numba then has no writable cache, as on a read-only installation.
                "read-only": {
                    "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
                    "NUMBA_CACHE_DIR": "",
                },
            }[cache]
            arguments = [algorithm.__module__, algorithm.__name__, case.env, language]
            before = os.times()
            command = [sys.executable, "-P", "-c", _STARTUP_SCRIPT, *arguments]
            subprocess.run(command, env=os.environ | variables, check=True)
            after = os.times()
        return sum(after[2:4]) - sum(before[2:4])

    agent, baseline = case.create_run().algorithm, case.create_run("PPO").algorithm
    measure_agent = partial(measure_seconds, agent, case.language or "", case.cache)
    if case.cache == "warm":
        measure_agent()
    measure_ppo = partial(measure_seconds, baseline, "", "warm")
    ours, ppo = timing.measure_interleaved(case.repeats, measure_agent, measure_ppo)
    return {"PPO": Comparison("s", ours, "PPO", ppo, ours - ppo)}


def measure_long_run(case: Case) -> dict[str, Comparison]:
    """The step rate and peak memory in the last tenth of a run, relative to the second tenth."""
    model, rates, peaks = create_model(case.create_run()), [], []
    steps = case.steps // LONG_RUN_SEGMENT_COUNT
    for _ in range(LONG_RUN_SEGMENT_COUNT):
        before = model.num_timesteps
        seconds = timing.measure_cpu_seconds(model.learn, steps, reset_num_timesteps=False)
        rates.append((model.num_timesteps - before) / seconds)
        peaks.append(timing.get_peak_megabytes())
    return {
        "rate": Comparison.from_ratio("steps/s", rates[-1], "second tenth", rates[1]),
        "memory": Comparison("MB", peaks[-1], "second tenth", peaks[1], peaks[-1]),
    }


class NoisePadding(gym.ObservationWrapper):
    """Pads a flat Box observation with noise, up to ``features`` numbers."""

    def __init__(self, env: gym.Env, features: int) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (features,), np.float32)
        self._features = features
        # Each observation is a slice of one noise array, which is faster than sampling.
        self._noise = np.random.default_rng(SEED).normal(size=NOISE_ROW_COUNT * features)
        self._rng = np.random.default_rng(SEED)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        start = self._rng.integers(len(self._noise) - self._features)
        padded = self._noise[start : start + self._features].astype(np.float32)
        padded[: len(observation)] = observation
        return padded


def measure_feature_scaling(case: Case) -> dict[str, Comparison]:
    """The time and memory of learning, relative to those with a tenth of the features."""
    small_case = dataclasses.replace(case, features=case.features // FEATURE_FACTOR)

    def train_model(variant: Case) -> None:
        padding = {"class": NoisePadding, "features": variant.features}
        create_model(variant.create_run(wrappers=[padding])).learn(variant.steps)

    def measure_megabytes(variant: Case) -> float:
        # tracemalloc misses PyTorch's memory, and the process's peak misses memory that is reused.
        before = timing.get_peak_megabytes()
        tracemalloc.start()
        train_model(variant)
        traced = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        return max(traced, timing.get_peak_megabytes() - before)

    train_model(small_case)
    small, large = measure_megabytes(small_case), measure_megabytes(case)
    timers = (partial(timing.measure_cpu_seconds, train_model, item) for item in (small_case, case))
    short, long = timing.measure_interleaved(case.repeats, *timers)
    versus = f"{small_case.features} features"
    return {
        "time": Comparison.from_ratio("s", long, versus, short),
        "memory": Comparison.from_ratio("MB", large, versus, small),
    }
