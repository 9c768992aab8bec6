"""The transitions that have been observed between discrete states, and an actor that explores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.scrum.actors import Actor
from glassrl.agents.scrum.developers.batch import Batch
from glassrl.agents.scrum.developers.planning.model import SPECIAL_STATES, TERMINAL, UNKNOWN, Model
from glassrl.wrappers.compilation import compiled

# States beyond these limits are left out, and count as untried.
MAX_STATES, MAX_CELLS = 50_000, 4_000_000
# 2**64 over the golden ratio, which spreads neighbouring states far apart.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TransitionTable:
    """Counts what followed each action in each state.

    :param columns: The features that tell states apart.
    :param choices: ``(n_actions, n_components)``, the values of every joint action.
    """

    def __init__(self, columns: np.ndarray, choices: np.ndarray) -> None:
        self.columns, self.choices = columns, choices
        self.states = np.zeros((0, len(columns)))
        self.visits, self._reward_sums = np.zeros((2, 0, len(choices)))
        # Whether the mask has ever allowed each action in each state.
        self._is_valid = np.zeros((0, len(choices)), bool)
        #: ``(n_actions, n_outputs)``, which entries of an action mask each joint action needs.
        self.uses_output = np.hstack([column[:, None] == np.unique(column) for column in choices.T])
        #: How often each state began an episode.
        self.starts = np.zeros(0)
        # Each distinct (state, action, next state) as one number, in order, and its count.
        self._links, self._counts = np.zeros(0, np.int64), np.zeros(0)
        self._capacity = min(MAX_STATES, MAX_CELLS // max(len(columns), len(choices)))
        self._build_index()

    def __len__(self) -> int:
        return len(self.states)

    @property
    def rewards(self) -> np.ndarray:
        """The mean reward of each action in each state."""
        return self._reward_sums / np.maximum(self.visits, 1)

    @property
    def may_terminate(self) -> np.ndarray:
        """Whether each action in each state has ever ended an episode."""
        pairs, targets = np.divmod(self._links, self._capacity + SPECIAL_STATES)
        ending = pairs[targets - SPECIAL_STATES == TERMINAL]
        return np.bincount(ending, minlength=self.visits.size).reshape(self.visits.shape) > 0

    def convert_masks(self, action_masks: np.ndarray) -> np.ndarray:
        """For each row of ``action_masks``, which joint actions it allows, or all if none."""
        is_valid = ~(~action_masks @ self.uses_output.T)
        return is_valid | ~is_valid.any(axis=1, keepdims=True)

    def add_episodes(self, episodes: Sequence[Episode]) -> None:
        batch = Batch.of(episodes)
        state_indices = self._register_states(batch.states)
        origins = state_indices[batch.rows]
        targets = np.where(batch.terminal, TERMINAL, state_indices[batch.rows + 1])
        low, high = self.choices[0], self.choices[-1]
        digits = tuple((batch.actions - low).astype(int).T)
        actions = np.ravel_multi_index(digits, tuple((high - low + 1).astype(int)))
        known = origins != UNKNOWN
        first = np.roll(batch.last, 1)
        first[first] = [episode.from_start for episode in episodes]
        np.add.at(self.starts, origins[known & first], 1)
        cells = origins[known], actions[known]
        if batch.action_masks is None:
            self._is_valid[cells[0]] = True
        else:
            np.logical_or.at(
                self._is_valid, cells[0], self.convert_masks(batch.action_masks[batch.rows[known]])
            )
        np.add.at(self.visits, cells, 1)
        np.add.at(self._reward_sums, cells, batch.rewards[known])
        pairs = cells[0] * len(self.choices) + cells[1]
        links = pairs * (self._capacity + SPECIAL_STATES) + targets[known] + SPECIAL_STATES
        self._links, inverse = np.unique(np.append(self._links, links), return_inverse=True)
        counts = np.append(self._counts, np.ones(len(links)))
        self._counts = np.bincount(inverse, counts).astype(float)

    def create_model(self, rewards: np.ndarray, untried_value: float, gamma: float) -> Model:
        """The observed transitions, with these ``rewards``."""
        pairs, targets = np.divmod(self._links, self._capacity + SPECIAL_STATES)
        offsets = pairs.searchsorted(np.arange(self.visits.size + 1))
        transitions = offsets, targets - SPECIAL_STATES, self._counts / self.visits.ravel()[pairs]
        starts = self.starts / max(self.starts.sum(), 1)
        is_valid = self._is_valid | ~self._is_valid.any(axis=1, keepdims=True)
        return Model(rewards, *transitions, starts, is_valid, float(untried_value), gamma)

    def get_state(self) -> dict[str, Any]:
        return {
            "states": self.states,
            "visits": self.visits,
            "starts": self.starts,
            "reward_sums": self._reward_sums,
            "links": self._links,
            "counts": self._counts,
            "is_valid": self._is_valid,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.states, self.visits, self.starts = state["states"], state["visits"], state["starts"]
        self._reward_sums = state["reward_sums"]
        self._links, self._counts = state["links"], state["counts"]
        self._is_valid = state.get("is_valid", np.ones(self.visits.shape, bool))  # Not in format 1.
        self._build_index()

    def _register_states(self, features: np.ndarray) -> np.ndarray:
        """The index of the state in each row. New states are added."""
        state_indices = _find_states(features, self.columns, self.keys, self.state_indices)
        new_states = features[state_indices == UNKNOWN][:, self.columns]
        if not len(new_states) or len(self) == self._capacity:
            return state_indices
        new = np.unique(new_states, axis=0)[: self._capacity - len(self)]
        self.states = np.concatenate([self.states, new])
        padding = ((0, len(new)), (0, 0))
        self.visits, self._reward_sums = (
            np.pad(self.visits, padding),
            np.pad(self._reward_sums, padding),
        )
        self.starts, self._is_valid = (
            np.pad(self.starts, padding[0]),
            np.pad(self._is_valid, padding),
        )
        self._build_index()
        return _find_states(features, self.columns, self.keys, self.state_indices)

    def _build_index(self) -> None:
        keys = _hash_states(self.states, np.arange(len(self.columns)))
        #: The states' hashes in order, and the index of each.
        self.state_indices = keys.argsort()
        self.keys = keys[self.state_indices]


class TableActor(Actor):
    """Takes the valid action of highest value and lowers that value, so that it leaves any loop."""

    def __init__(
        self, table: TransitionTable, repeat_penalty: float, rng: np.random.Generator
    ) -> None:
        self._table, self._repeat_penalty, self._rng = table, repeat_penalty, rng
        self.load(np.zeros(table.visits.shape), 0)

    def load(self, action_values: np.ndarray, step_count: int) -> None:
        """Follow ``action_values``, and ask for the new transitions after ``step_count`` steps."""
        table, self._steps_left, self.wants_data = self._table, step_count, False
        penalties = np.where(table.visits, self._repeat_penalty, 1.0)
        self._plan = table.columns, table.keys, table.state_indices, action_values, penalties

    def act(self, features: np.ndarray, env_indices: np.ndarray, values: np.ndarray) -> None:
        self.act_masked(features, env_indices, values, None)

    def act_masked(
        self,
        features: np.ndarray,
        env_indices: np.ndarray,
        values: np.ndarray,
        action_masks: np.ndarray | None,
    ) -> None:
        table, draws = self._table, self._rng.random(len(env_indices))
        is_valid = None if action_masks is None else table.convert_masks(action_masks)
        _choose_actions(
            features,
            env_indices,
            *self._plan,
            self._repeat_penalty,
            is_valid,
            draws,
            table.choices,
            values,
        )
        self._steps_left -= len(env_indices)
        self.wants_data = self._steps_left <= 0


@compiled
def _hash_state(features: np.ndarray, columns: np.ndarray) -> int:
    key = np.uint64(0)
    for column in columns:
        mixed = key ^ (key >> np.uint64(29)) ^ np.uint64(np.int64(features[column]))
        key = mixed * HASH_MULTIPLIER + np.uint64(1)
    return np.int64(key)  # type: ignore[return-value]


@compiled
def _hash_states(features: np.ndarray, columns: np.ndarray) -> np.ndarray:
    keys = np.empty(len(features), np.int64)
    for row in range(len(features)):
        keys[row] = _hash_state(features[row], columns)
    return keys


@compiled
def _find_state(
    features: np.ndarray, columns: np.ndarray, keys: np.ndarray, state_indices: np.ndarray
) -> int:
    key = _hash_state(features, columns)
    index = np.searchsorted(keys, key)
    return state_indices[index] if index < len(keys) and keys[index] == key else UNKNOWN


@compiled
def _find_states(
    features: np.ndarray, columns: np.ndarray, keys: np.ndarray, state_indices: np.ndarray
) -> np.ndarray:
    found = np.empty(len(features), np.int64)
    for row in range(len(features)):
        found[row] = _find_state(features[row], columns, keys, state_indices)
    return found


@compiled
def _choose_actions(
    features: np.ndarray,
    env_indices: np.ndarray,
    columns: np.ndarray,
    keys: np.ndarray,
    state_indices: np.ndarray,
    action_values: np.ndarray,
    penalties: np.ndarray,
    repeat_penalty: float,
    is_valid: np.ndarray | None,
    draws: np.ndarray,
    choices: np.ndarray,
    values: np.ndarray,
) -> None:
    for index, env_index in enumerate(env_indices):
        state = _find_state(features[env_index], columns, keys, state_indices)
        valid = np.arange(len(choices)) if is_valid is None else np.flatnonzero(is_valid[env_index])
        action = valid[int(draws[index] * len(valid))]
        if state != UNKNOWN:
            for other in valid:
                if action_values[state, other] > action_values[state, action]:
                    action = other
            action_values[state, action] -= penalties[state, action]
            penalties[state, action] = repeat_penalty
        for component in range(choices.shape[1]):
            values[env_index, component] = choices[action, component]
