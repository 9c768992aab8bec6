"""Test cases, results and timers shared by the speed probes."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
lazy import resource  # Unavailable on Windows, where only the memory probes should fail.

from stable_baselines3.common.vec_env import VecEnv

from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.config.suite import create_single_run
from glassrl.benchmarks.runner.environments import create_training_env
from glassrl.benchmarks.runner.stopwatch import Stopwatch

SEED = 100


@dataclass(frozen=True)
class Case:
    """The parameters of one measurement. Each probe reads a subset of the fields."""

    env: str
    steps: int = 1
    repeats: int = 3
    algorithm: Any = "InstantScrum"
    language: str | None = None
    n_envs: int = 1
    view: str = "full"
    batch: int = 1
    cache: str = "warm"
    features: int = 20
    targets: Mapping[str, str] = field(default_factory=dict)

    def create_run(self, algorithm: Any = None, **settings: Any) -> Run:
        """A run of ``algorithm``, by default the case's, on the case's env."""
        if algorithm is None and self.language:
            settings["kwargs"] = {"language": self.language}
        settings = {"steps": self.steps, "n_envs": self.n_envs, **settings}
        overrides = {key: value for key, value in settings.items() if value is not None}
        return create_single_run(algorithm or self.algorithm, self.env, SEED, overrides)[1]


class Comparison(NamedTuple):
    """Two measured values, and the ``figure`` derived from them that a target applies to."""

    unit: str
    ours: float
    versus: str
    other: float
    figure: float

    @classmethod
    def from_ratio(cls, unit: str, ours: float, versus: str, other: float) -> Comparison:
        return cls(unit, ours, versus, other, ours / other)


def create_model(run: Run, env: VecEnv | None = None) -> Any:
    env = env or create_training_env(run)
    return run.algorithm("MlpPolicy", env, seed=run.seed, device="cpu", **run.settings.kwargs)


def measure_cpu_seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    stopwatch = Stopwatch()
    with stopwatch.running():
        function(*arguments, **options)
    return stopwatch.seconds[1]


def measure_interleaved(repeats: int, *timers: Callable[[], float]) -> list[float]:
    """The minimum result of each timer. Interleaving spreads transient load over all of them."""
    rounds = [[timer() for timer in timers] for _ in range(repeats)]
    return [min(results) for results in zip(*rounds, strict=True)]


def get_peak_megabytes() -> float:
    """The peak resident memory of this process."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
