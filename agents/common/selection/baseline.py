"""Removes the effect of start states from episode returns, by analysis of covariance."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.config import config_dataclass
from glassrl.agents.common.selection.statistics import ReturnStatistics


@config_dataclass
class BaselineConfig:
    """
    :param horizon: The baseline predicts the sum of an episode's first rewards, this many.
    :param window: The latest episodes on which it is fitted.
    :param refit_steps: The fewest env steps between fits.
    :param length_scale: The Gaussian kernel's width, in standard deviations of a start feature.
    :param ridge: The regularisation of the kernel regression.
    :param min_offset_z: A sub-env's offset counts as 0 within this many standard errors.
    :param min_f_statistic: The slope of returns on the baseline shrinks to 0 at this significance.
    """

    horizon: PositiveInt = 20
    window: PositiveInt = 128
    refit_steps: PositiveInt = 2_000
    length_scale: PositiveFloat = 0.8
    ridge: PositiveFloat = 0.2
    min_offset_z: NonNegativeFloat = 3.0
    min_f_statistic: NonNegativeFloat = 2.0


@dataclass(slots=True)
class PairedStatistics:
    """A program's returns, the baselines of their start states, and the sum of their products."""

    returns: ReturnStatistics = field(default_factory=ReturnStatistics)
    baselines: ReturnStatistics = field(default_factory=ReturnStatistics)
    cross_deviations: float = 0.0

    def add(self, value: float, baseline: float) -> None:
        deviation = value - self.returns.mean if self.returns.episodes else 0.0
        self.returns.add(value)
        self.baselines.add(baseline)
        self.cross_deviations += deviation * (baseline - self.baselines.mean)

    def adjust(self, slope: float) -> ReturnStatistics:
        """The statistics of the returns minus ``slope`` times the baselines."""
        returns, baselines = self.returns, self.baselines
        explained = slope * (2 * self.cross_deviations - slope * baselines.squared_deviations)
        squares = max(returns.squared_deviations - explained, 0.0)
        return ReturnStatistics(returns.episodes, returns.mean - slope * baselines.mean, squares)

    def get_state(self) -> list[Any]:
        return [self.returns.get_state(), self.baselines.get_state(), self.cross_deviations]

    @classmethod
    def from_state(cls, state: list[Any]) -> PairedStatistics:
        return cls(*map(ReturnStatistics.from_state, state[:2]), state[2])  # type: ignore[call-arg, arg-type]


class StartStateBaseline:
    """Predicts from a start state the first rewards that follow, by kernel ridge regression.

    These depend little on the policy, so that every episode is data, however poor. A prediction
    has mean 0 over start states and comes from earlier episodes. Subtracting a multiple of it
    therefore leaves a program's expected return as it is.
    """

    def __init__(self, config: BaselineConfig) -> None:
        self.config = config
        # Each row is a start state, followed by the sum of the first rewards.
        self._rows: deque[np.ndarray] = deque(maxlen=config.window)
        self._steps_since_fit = self._episodes_since_fit = 0
        self._model: dict[str, np.ndarray] | None = None

    def predict(self, start: np.ndarray) -> float:
        if (model := self._model) is None:
            return 0.0
        kernel = _compute_kernel((start[None] - model["mean"]) / model["scales"], model["centres"])
        return float((kernel[0] - model["mean_kernel"]) @ model["weights"])

    def add(self, episode: Episode) -> None:
        """Record any policy's episode, from its start."""
        config = self.config
        self._rows.append(np.append(episode.features[0], episode.rewards[: config.horizon].sum()))
        self._steps_since_fit += len(episode)
        self._episodes_since_fit += 1
        has_new_data = 4 * self._episodes_since_fit >= len(self._rows)
        if self._steps_since_fit >= config.refit_steps and has_new_data:
            self._steps_since_fit = self._episodes_since_fit = 0
            self._model = self._fit_model()

    def compute_slope(self, programs: Iterable[PairedStatistics]) -> float:
        """The pooled within-program slope of returns on baselines, with James-Stein shrinkage."""
        freedom, cross, returns, baselines = -1, 0.0, 0.0, 0.0
        for each in programs:
            freedom += max(each.returns.episodes - 1, 0)
            cross += each.cross_deviations
            returns += each.returns.squared_deviations
            baselines += each.baselines.squared_deviations
        if freedom < 2 or cross <= 0:
            return 0.0
        explained = cross**2 / baselines
        shrinkage = self.config.min_f_statistic * (returns - explained) / (freedom * explained)
        return cross / baselines * max(1 - shrinkage, 0.0)

    def _fit_model(self) -> dict[str, np.ndarray] | None:
        config, rows = self.config, np.array(self._rows)
        starts, targets = rows[:, :-1], rows[:, -1]
        varies = np.ptp(starts, axis=0) > 0
        if not (varies.any() and np.ptp(targets)):
            return None
        width = config.length_scale * np.sqrt(2 * varies.sum())
        mean, scales = starts.mean(axis=0), np.where(varies, width * starts.std(axis=0), np.inf)
        centres = (starts - mean) / scales
        kernel = _compute_kernel(centres, centres)
        system = kernel + config.ridge * np.eye(len(rows))
        return {
            "mean": mean,
            "scales": scales,
            "centres": centres,
            "mean_kernel": kernel.mean(axis=0),
            "weights": np.linalg.solve(system, targets - targets.mean()),
        }

    def get_state(self) -> dict[str, Any]:
        return {
            "rows": np.array(self._rows),
            "steps_since_fit": self._steps_since_fit,
            "episodes_since_fit": self._episodes_since_fit,
            "model": self._model,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._rows, self._model = deque(state["rows"], self.config.window), state["model"]
        self._steps_since_fit = state["steps_since_fit"]
        self._episodes_since_fit = state["episodes_since_fit"]


class SubEnvOffsets:
    """How far each sub-env's returns lie from the mean of all, since their tasks may differ."""

    def __init__(self, config: BaselineConfig) -> None:
        self.config = config
        # The returns of all sub-envs, followed by those of each.
        self._returns = [ReturnStatistics()]

    def update(self, env_index: int, value: float) -> float:
        """Record a return, and give its sub-env's offset."""
        self._returns += [ReturnStatistics() for _ in range(env_index + 2 - len(self._returns))]
        overall, own = self._returns[0], self._returns[env_index + 1]
        overall.add(value)
        own.add(value)
        error = own.standard_error if own.episodes > 4 else overall.std / own.episodes**0.5
        offset = own.mean - overall.mean
        return offset if abs(offset) > self.config.min_offset_z * error else 0.0

    def get_state(self) -> list[Any]:
        return [each.get_state() for each in self._returns]

    def set_state(self, state: list[Any]) -> None:
        self._returns = list(map(ReturnStatistics.from_state, state))


def _compute_kernel(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squared_norms = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    return np.exp(2 * points @ centres.T - squared_norms)
