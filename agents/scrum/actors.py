"""Actors, which choose the actions of a subset of the sub-envs."""

from abc import ABC, abstractmethod

import numpy as np

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.program import Program, State
from glassrl.agents.common.text import ProgramError


class Actor(ABC):
    """Chooses actions for all of its sub-envs in one call per step."""

    #: Set by an exploring actor to receive its unfinished episodes before the next step.
    wants_data = False

    @abstractmethod
    def act(self, features: np.ndarray, env_indices: np.ndarray, values: np.ndarray) -> None:
        """Write the action values of ``env_indices`` into their rows of ``values``."""

    def act_masked(
        self,
        features: np.ndarray,
        env_indices: np.ndarray,
        values: np.ndarray,
        action_masks: np.ndarray,
    ) -> None:
        """Like :meth:`act`, for an env with action masks. By default it ignores them, and the
        rollout replaces each masked choice by the first valid one.

        :param action_masks: ``(n_envs, len(actions.names))``, True for each valid choice.
        """
        self.act(features, env_indices, values)


class Interpreter(Actor):
    """Runs a program in each sub-env. A language may subclass it with a compiled one."""

    def __init__(self, n_envs: int) -> None:
        self.n_envs = n_envs
        self._programs_and_states: dict[int, tuple[Program, State | None]] = {}

    def load(self, env_index: int, program: Program) -> None:
        """Start an episode of ``program``."""
        self._programs_and_states[env_index] = program, program.initial_state(1)

    def act(self, features: np.ndarray, env_indices: np.ndarray, values: np.ndarray) -> None:
        for env_index in env_indices:
            program, state = self._programs_and_states[env_index]
            values[env_index] = program.act(features[env_index : env_index + 1], state)[0]

    def fault(self, env_index: int) -> ProgramError | None:
        """The program's runtime error in this episode, if any."""
        return None


class DefaultInterpreter(Interpreter):
    """Passes action masks on to :meth:`Program.act_masked`, as ``predict`` does."""

    def __init__(self, n_envs: int, actions: Actions) -> None:
        super().__init__(n_envs)
        self._actions = actions

    def act_masked(
        self,
        features: np.ndarray,
        env_indices: np.ndarray,
        values: np.ndarray,
        action_masks: np.ndarray,
    ) -> None:
        for env_index in env_indices:
            (program, state), row = (
                self._programs_and_states[env_index],
                slice(env_index, env_index + 1),
            )
            values[row] = program.act_masked(features[row], state, self._actions, action_masks[row])


class CodeBuffer:
    """The compiled code of each sub-env's program, in one array that a kernel can read."""

    def __init__(self, n_envs: int, shape: tuple[int, ...], dtype: type) -> None:
        self.rows: np.ndarray = np.zeros((n_envs, 1, *shape), dtype)
        self.lengths = np.zeros(n_envs, np.int64)

    def load(self, env_index: int, code: np.ndarray) -> None:
        if len(code) > self.rows.shape[1]:
            padding = np.zeros((len(self.rows), *code.shape), self.rows.dtype)
            self.rows = np.concatenate([self.rows, padding], axis=1)
        self.rows[env_index, : len(code)], self.lengths[env_index] = code, len(code)


class RandomActor(Actor):
    """Takes uniformly random actions."""

    def __init__(self, actions: Actions, rng: np.random.Generator) -> None:
        self._actions, self._rng = actions, rng
        self._span = actions.high - actions.low + actions.integer

    def act(self, features: np.ndarray, env_indices: np.ndarray, values: np.ndarray) -> None:
        actions = self._actions
        drawn = actions.low + self._span * self._rng.random((len(env_indices), len(actions)))
        values[env_indices] = np.floor(drawn) if actions.integer else drawn

    def act_masked(
        self,
        features: np.ndarray,
        env_indices: np.ndarray,
        values: np.ndarray,
        action_masks: np.ndarray,
    ) -> None:
        """Draw uniformly from the valid choices."""
        masks, offsets = action_masks[env_indices], self._actions.offsets
        keys = self._rng.random(masks.shape) + masks
        for component, low in enumerate(self._actions.low):
            choices = keys[:, offsets[component] : offsets[component + 1]].argmax(axis=1)
            values[env_indices, component] = low + choices
