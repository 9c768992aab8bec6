"""A model's developers, with the scheduler that shares the env steps among them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.scrum.developers.base import Developer, Project, Proposal
from glassrl.agents.scrum.scheduling import ProgressScheduler, RoundRobinScheduler, Scheduler


class Team(Sequence[Developer]):
    """Each developer has its own random generator, spawned from ``rng``."""

    scheduler: Scheduler

    def __init__(
        self, developers: Sequence[Developer], project: Project, rng: np.random.Generator
    ) -> None:
        self._developers, self._project = list(developers), project
        self._generators = rng.spawn(len(developers))
        self.restart()

    def __len__(self) -> int:
        return len(self._developers)

    def __getitem__(self, index: Any) -> Any:
        return self._developers[index]

    def restart(self) -> None:
        """Let each developer join the project as a new one would."""
        for developer, rng in zip(self._developers, self._generators, strict=True):
            developer.join(self._project, rng)
        by_progress = self._project.settings.turns_by_progress
        self.scheduler = (ProgressScheduler if by_progress else RoundRobinScheduler)(
            [developer.priority for developer in self], [developer.patience for developer in self]
        )

    def deliver_return(self, index: int, proposal: Proposal, total_reward: float) -> None:
        """Give developer ``index`` the return of its proposal."""
        if self._developers[index].update(proposal, total_reward):
            self.scheduler.record_progress(index)

    def deliver_steps(self, index: int, episodes: list[Episode]) -> None:
        """Give developer ``index`` steps to learn from."""
        if self._developers[index].watch([episode for episode in episodes if len(episode)]):
            self.scheduler.record_progress(index)

    def deliver_episode(self, episode: Episode, explorer_index: int, delivered_steps: int) -> None:
        """Give an episode to the developer who explored it, and to all who watch everyone."""
        for index, developer in enumerate(self._developers):
            if index == explorer_index:
                self.deliver_steps(index, [episode.slice_from(delivered_steps)])
            elif developer.watches_everyone:
                self.deliver_steps(index, [episode])

    def get_state(self) -> dict[str, Any]:
        return {
            "developers": [developer.get_state() for developer in self],
            "generators": [rng.bit_generator.state for rng in self._generators],
            "scheduler": self.scheduler.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        for developer, saved in zip(self, state["developers"], strict=True):
            developer.set_state(saved)
        for rng, saved in zip(self._generators, state["generators"], strict=True):
            rng.bit_generator.state = saved
        self.scheduler.set_state(state["scheduler"])
