"""Decides which developer gets the next episode."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np


class Scheduler(ABC):
    """Orders the developers, and counts the env steps of each.

    :param priorities: Each developer's ``priority``.
    :param timeouts: Each developer's ``patience``.
    """

    def __init__(self, priorities: Sequence[float], timeouts: Sequence[int]) -> None:
        self.priorities, self.timeouts = priorities, timeouts
        self.steps, self._steps_at_progress, self._virtual_times = np.zeros((3, len(priorities)))

    def get_queue(self) -> list[int]:
        """The developers' indices, with the one whose turn it is first."""
        return np.argsort(self._virtual_times, kind="stable").tolist()

    @abstractmethod
    def record_turn(self, index: int, skipped: Sequence[int]) -> None:
        """Note that developer ``index`` took a turn that those in ``skipped`` passed."""

    def count_steps(self, index: int, steps: float) -> None:
        self.steps[index] += steps

    def record_progress(self, index: int) -> None:
        self._steps_at_progress[index] = self.steps[index]

    def get_state(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "steps_at_progress": self._steps_at_progress,
            "virtual_times": self._virtual_times,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.steps, self._steps_at_progress = state["steps"], state["steps_at_progress"]
        self._virtual_times = state["virtual_times"]


class RoundRobinScheduler(Scheduler):
    """The paper's: one program from each developer in turn."""

    def record_turn(self, index: int, skipped: Sequence[int]) -> None:
        self._virtual_times[[*skipped, index]] += 1


class ProgressScheduler(Scheduler):
    """Weighted fair queueing, in which a developer's weight falls while it makes no progress."""

    def compute_weight(self, index: int) -> float:
        """The priority, or a quarter of it after the timeout plus the steps that made progress."""
        productive_steps = self._steps_at_progress[index]
        idle_steps = self.steps[index] - productive_steps
        idle_ratio = idle_steps / (self.timeouts[index] + productive_steps)
        return self.priorities[index] / (1 + idle_ratio) ** 2

    def record_turn(self, index: int, skipped: Sequence[int]) -> None:
        # A developer that passes accumulates no credit.
        self._virtual_times[list(skipped)] = self._virtual_times[index]

    def count_steps(self, index: int, steps: float) -> None:
        super().count_steps(index, steps)
        self._virtual_times[index] += steps / self.compute_weight(index)

    def record_progress(self, index: int) -> None:
        super().record_progress(index)
        self._virtual_times[index] = self._virtual_times.min()
