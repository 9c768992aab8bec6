"""The interface between the shared training loop and an agent's search for programs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from glassrl.agents.common.collection.episodes import Episode, EpisodeRecorder
from glassrl.agents.common.persistence.migration import Migrations, migrate
from glassrl.agents.common.persistence.storage import pack_state, unpack_state
from glassrl.agents.common.program import Program
from glassrl.agents.common.selection.statistics import ReturnStatistics


class Search(ABC):
    """Decides what each sub-env runs for an episode, and learns from the outcome.

    The loop calls :meth:`start` once, then :meth:`begin_episode` and :meth:`finish_episode` around
    each episode and :meth:`act` at each step. A search draws only from its own generators, and
    reads neither a clock nor the budget, so that many short runs equal one long run.
    """

    recorder: EpisodeRecorder
    #: Upgrades the result of :meth:`get_state` from each earlier format version.
    migrations: ClassVar[Migrations] = {}

    @property
    @abstractmethod
    def best_program(self) -> Program:
        """The best program known. It is read whenever an episode ends."""

    @property
    @abstractmethod
    def score(self) -> ReturnStatistics:
        """The best program's returns in episodes that it started after it was chosen."""

    @abstractmethod
    def set_program(self, program: Program) -> None:
        """Make a user's program the best one, and continue from it."""

    def notify_env_replaced(self) -> None:  # noqa: B027
        """Called when ``set_env`` or ``load`` gives the model an env that it has not stepped."""

    def start(self, recorder: EpisodeRecorder) -> None:
        """Forget all unfinished episodes: the env is new or was reset. ``n_envs`` may differ."""
        self.recorder = recorder

    @abstractmethod
    def begin_episode(self, env_index: int) -> None:
        """Choose what a sub-env runs, from the state in ``recorder.features[env_index]``."""

    @abstractmethod
    def act(self, features: np.ndarray) -> np.ndarray:
        """Map features ``(n_envs, n_features)`` to action values ``(n_envs, n_components)``."""

    @abstractmethod
    def finish_episode(self, env_index: int, episode: Episode) -> None:
        """Learn from the episode that a sub-env ran."""

    def get_log_values(self) -> Mapping[str, float]:
        """Values for SB3's logger, by their full keys."""
        return {}

    @abstractmethod
    def get_state(self) -> dict[str, Any]:
        """All that has been learned, as JSON data that may also hold arrays and tensors."""

    @abstractmethod
    def set_state(self, state: dict[str, Any]) -> None:
        """Undo :meth:`get_state`. Tuples come back as lists, and integer keys as strings."""

    def state_dict(self) -> dict[str, Any]:
        return pack_state(self.get_state())

    def load_state_dict(self, state_dict: dict[str, Any], strict: bool = True) -> None:
        self.set_state(migrate(unpack_state(state_dict), state_dict["format"], self.migrations))
