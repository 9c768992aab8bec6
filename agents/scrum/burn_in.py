"""The random steps that calibrate a language, and measure the return of random actions."""

from typing import Any

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.selection.statistics import ReturnStatistics
from glassrl.agents.scrum.actors import RandomActor
from glassrl.agents.scrum.languages.base import Language


class BurnIn:
    """Plays at random for ``language.burn_in`` steps. Only the first burn-in calibrates."""

    def __init__(self, language: Language, rng: np.random.Generator) -> None:
        self.language, self.actor = language, RandomActor(language.actions, rng)
        self._is_calibrated = False
        self.restart()

    def restart(self) -> None:
        self.done = False
        self._samples = np.zeros((0, len(self.language.features)))
        self._returns, self._extrapolated = ReturnStatistics(), ReturnStatistics()

    @property
    def mean_return(self) -> float:
        returns = self._returns if self._returns.episodes else self._extrapolated
        return returns.mean if returns.episodes else 0.0

    def add_episode(self, episode: Episode, episode_length: int) -> None:
        """A cut episode's return is extrapolated to ``episode_length`` steps."""
        if episode.complete:
            self._returns.add(episode.total_reward)
        elif len(episode):
            self._extrapolated.add(episode.total_reward * episode_length / len(episode))
        if self.done:
            return
        self._samples = np.concatenate([self._samples, episode.features[:-1]])
        if len(self._samples) >= max(self.language.burn_in, 1):
            if not self._is_calibrated:
                self.language.calibrate(self._samples)
            self._samples, self.done, self._is_calibrated = self._samples[:0], True, True

    def get_state(self) -> dict[str, Any]:
        return {
            "done": self.done,
            "is_calibrated": self._is_calibrated,
            "samples": self._samples,
            "returns": self._returns.get_state(),
            "extrapolated": self._extrapolated.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.done, self._is_calibrated = state["done"], state["is_calibrated"]
        self._samples = state["samples"]
        self._returns = ReturnStatistics.from_state(state["returns"])
        self._extrapolated = ReturnStatistics.from_state(state["extrapolated"])
