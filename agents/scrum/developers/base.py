"""The developer interface (section 3.2 of the paper), and the data that it exchanges."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.program import Program
from glassrl.agents.scrum.actors import Actor
from glassrl.agents.scrum.config import Settings
from glassrl.agents.scrum.languages.base import Language
from glassrl.agents.scrum.selection import Selection


@dataclass(frozen=True, eq=False)
class Proposal:
    """A program to test.

    :param operator: The name of the operator that produced it, stored in the codebase.
    :param parents: The codebase numbers of up to two parent programs.
    :param note: Arbitrary data, passed back to the developer's ``update``.
    :param repeat: Whether to test it even if a program with the same actions has been tested.
    :param horizon: If set, the developer receives only the sum of that many first rewards. The
        episode may be cut there, and the program doesn't enter the codebase.
    """

    program: Program
    operator: str = ""
    parents: tuple[int, ...] = ()
    note: Any = None
    repeat: bool = False
    horizon: int | None = None


@dataclass(frozen=True, eq=False)
class Project:
    """The objects that all developers of one model share."""

    language: Language
    selection: Selection
    device: torch.device
    settings: Settings


@dataclass(frozen=True)
class Exploration:
    """An episode of ``actor`` that collects training data and scores no program.

    :param horizon: The step count after which the episode may be truncated, if any.
    """

    actor: Actor
    horizon: int | None = None


class Developer(ABC):
    """Proposes programs, and learns from their returns.

    A model calls :meth:`join` on its own copy, which must sample only from ``rng``.
    """

    project: Project
    rng: np.random.Generator
    #: The initial weight with which the scheduler allocates env steps.
    priority = 1.0
    #: The env steps without progress that quarter that weight. :meth:`join` may set it.
    patience = 3_000
    #: Whether :meth:`propose` requires a program in the codebase.
    needs_parents = False
    #: Whether :meth:`watch` gets the episodes of the whole team, and not only its explorations.
    watches_everyone = False

    @property
    def name(self) -> str:
        return type(self).__name__

    def join(self, project: Project, rng: np.random.Generator) -> None:
        """Initialize for ``project``, or raise ``ValueError`` if it is unsupported."""
        self.project, self.rng = project, rng

    @abstractmethod
    def propose(self) -> Proposal | None:
        """A program to test, or None to explore or to skip the turn."""

    def update(self, proposal: Proposal, total_reward: float) -> bool | None:  # noqa: B027
        """Learn from a proposal's return, which is minus infinity if it faulted. Return True
        on progress."""

    def explore(self) -> Exploration | None:
        """The episode to run on a turn without a proposal, or None to skip the turn."""
        return None

    def watch(self, episodes: list[Episode]) -> bool:
        """Learn from transitions, which may be parts of episodes. Return True on progress."""
        return False

    def get_state(self) -> dict[str, Any]:
        """The learned state, as JSON data that may hold arrays and tensors."""
        return {}

    def set_state(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Restore the result of :meth:`get_state`."""
