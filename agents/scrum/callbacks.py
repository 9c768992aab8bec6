"""The paper's two stopping rules (section 4.5), as callbacks for any SB3 algorithm."""

import time

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from glassrl.agents.common.algorithm import get_episode_summary

SMOOTHING_RATE = 0.25


class StopOnPlateau(BaseCallback):
    """Stops when the smoothed episode return hasn't improved for ``patience`` episodes.

    Under ``preset="paper"`` an episode is a sprint. Returns come from the env's ``Monitor``.
    """

    def __init__(self, patience: int = 10_000, verbose: int = 0) -> None:
        super().__init__(verbose)
        self.patience = patience
        self._smoothed_return: float | None = None
        self._best_return, self._episodes_since_best = -np.inf, 0

    def _on_step(self) -> bool:
        for env_index in np.flatnonzero(self.locals["dones"]):
            if not (summary := get_episode_summary(self.locals["infos"][env_index])):
                raise ValueError("StopOnPlateau needs a Monitor's returns, and the env has none.")
            # Starting from the first return, and not from 0, lets negative returns improve.
            latest = float(summary["r"])
            previous = latest if self._smoothed_return is None else self._smoothed_return
            smoothed = self._smoothed_return = previous + SMOOTHING_RATE * (latest - previous)
            self._episodes_since_best += 1
            if smoothed > self._best_return:
                self._best_return, self._episodes_since_best = smoothed, 0
        return self._episodes_since_best < self.patience


class StopOnTimeLimit(BaseCallback):
    """Stops ``seconds`` after the call to ``learn``."""

    def __init__(self, seconds: float, verbose: int = 0) -> None:
        super().__init__(verbose)
        self.seconds = seconds

    def _on_training_start(self) -> None:
        self._deadline = time.monotonic() + self.seconds

    def _on_step(self) -> bool:
        return time.monotonic() < self._deadline
