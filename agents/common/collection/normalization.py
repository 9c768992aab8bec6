"""Recovers raw values from the observations of ``VecNormalize``."""

import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from glassrl.agents.common.collection.features import Features, get_subspaces
from glassrl.agents.common.collection.vec_stack import VecStack, flatten_batch
from glassrl.wrappers.compilation import compiled

#: The batches in which an unknown wrapper is checked for changes to normalized observations.
CHECKED_BATCH_COUNT = 100
#: Spaces state that a feature is unbounded by infinity or by the greatest float32.
MAX_BOUND = 1e30
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)


class Denormalizer:
    """Maps normalized features to raw ones, by the same function in training and in ``predict``.

    :param space: The observation space, as the agent sees it.
    :param features: What a program reads.
    :param columns: The numbers of the flattened observation that are features.
    :param is_lagged: For each feature, whether it is from an earlier frame.
    """

    def __init__(
        self, space: spaces.Space, features: Features, columns: np.ndarray, is_lagged: np.ndarray
    ) -> None:
        self._space, self._features, self._columns = space, features, columns
        self._is_lagged = is_lagged
        self._keys = list(get_subspaces(space))
        is_float32 = [
            np.full(part.shape or (), part.dtype == np.float32)
            for part in get_subspaces(space).values()
        ]
        self._is_float32 = np.concatenate(is_float32, axis=None)[columns]
        self._stack: VecStack | None = None
        self._saved_statistics: np.ndarray | None = None
        # The least and the greatest raw value of each feature that training has seen.
        self._extremes = np.repeat([[np.inf], [-np.inf]], len(columns), axis=1)
        self._checked_batch_count = 0
        # False if a wrapper changes normalized observations, which programs then read unchanged.
        self._is_enabled = True

    def attach(self, stack: VecStack) -> None:
        """Use the live statistics of ``stack``, or none if it has no ``VecNormalize``."""
        self._stack, self._saved_statistics = stack, None
        if stack.normalizer is None:
            return
        # For each feature, its index in the normalizer's observation, flattened in our key order.
        self._indices = self._columns
        self._is_padded = self._is_lagged & stack.stacks_normalized_frames
        if stack.stacks_normalized_frames:
            frame_space = stack.frame_space
            if isinstance(frame_space, spaces.Dict):
                frame_space = spaces.Dict([(key, frame_space[key]) for key in self._keys])
            self._indices = stack.get_frame_layout(self._space, frame_space)[0, self._columns]
        # For each key: its features, and their indices in its statistics.
        self._key_indices, start = {}, 0
        for key in self._keys:
            size = int(np.prod(get_subspaces(stack.normalizer.observation_space)[key].shape or ()))
            selection = np.flatnonzero((start <= self._indices) & (self._indices < start + size))
            self._key_indices[key], start = (
                (selection, self._indices[selection] - start),
                start + size,
            )
        self._live_statistics = np.repeat([[0], [1], [np.inf], [0]], len(self._columns), axis=1)
        self._live_statistics[3] = self._is_padded

    def denormalize(self, rows: np.ndarray) -> np.ndarray:
        """The raw values of ``rows``, a batch of features as the agent receives them."""
        statistics = self._get_statistics()
        if statistics is None:
            return rows
        features = self._features
        bounds, kinds = (features.low, features.high), (features.integer, self._is_float32)
        return _denormalize(rows, statistics, self._extremes, *bounds, features.binary, *kinds)

    def record_step(self, rows: np.ndarray) -> None:
        """Note the raw values behind ``rows``, the attached env's latest batch."""
        stack = self._stack
        if stack is None or stack.normalizer is None or not self._is_enabled:
            return
        raw_observation = stack.normalizer.old_obs
        raw = flatten_batch(raw_observation, self._keys)[:, self._indices]
        _update_extremes(self._extremes, np.ascontiguousarray(raw))
        if stack.unknown_wrappers and self._checked_batch_count < CHECKED_BATCH_COUNT:
            self._checked_batch_count += 1
            normalized = flatten_batch(stack.normalizer.normalize_obs(raw_observation), self._keys)
            is_equal = np.isclose(rows, normalized[:, self._indices], 1e-6, 0, equal_nan=True)
            if not (is_equal | self._is_padded).all():
                self._disable(stack.unknown_wrappers)

    def get_state(self) -> dict[str, Any]:
        statistics = self._get_statistics()
        return {
            "statistics": None if statistics is None else statistics.tolist(),
            "extremes": self._extremes.tolist(),
            "checked_batches": self._checked_batch_count,
            "enabled": self._is_enabled,
        }

    def set_state(self, state: dict[str, Any] | list | None) -> None:
        """Undo :meth:`get_state`. The statistics of an attached env take precedence."""
        if not isinstance(state, dict):
            state = self._migrate_format1(state)
        self._extremes = np.array(state["extremes"])
        self._checked_batch_count, self._is_enabled = state["checked_batches"], state["enabled"]
        if self._stack is None:
            statistics = state["statistics"]
            self._saved_statistics = None if statistics is None else np.array(statistics)

    def _migrate_format1(self, table: list | None) -> dict[str, Any]:
        """Format 1 has rows of mean, scale and "not padded", for the whole observation."""
        statistics = None
        if table is not None:
            mean, scale, is_not_padded = np.array(table)[:, self._columns]
            is_padded = self._is_lagged & (is_not_padded == 0)
            statistics = [mean, scale, np.full_like(mean, np.inf), is_padded]
        return self.get_state() | {"statistics": statistics, "checked_batches": CHECKED_BATCH_COUNT}

    def _get_statistics(self) -> np.ndarray | None:
        """Rows of each feature's mean, scale, clip, and whether a frame stack pads it with 0."""
        normalizer = self._stack and self._stack.normalizer
        if not (normalizer and normalizer.norm_obs and self._is_enabled):
            return self._saved_statistics
        table, all_moments = self._live_statistics, normalizer.obs_rms
        for key, (selection, indices) in self._key_indices.items():
            moments = all_moments.get(key) if isinstance(all_moments, dict) else all_moments
            if moments is not None:
                table[0, selection] = moments.mean.take(indices)
                table[1, selection] = np.sqrt(moments.var.take(indices) + normalizer.epsilon)
                table[2, selection] = np.float32(normalizer.clip_obs)
        return table

    def _disable(self, wrapper_names: str) -> None:
        problem = f"{wrapper_names} changes the observations outside VecNormalize, so"
        advice = "Put VecNormalize outermost."
        if self._features.integer.any():
            self._checked_batch_count = 0
            raise ValueError(f"{problem} atoms and integer features can't be recovered. {advice}")
        self._is_enabled = False
        message = f"{problem} programs and exports read its output, and not raw values. {advice}"
        warnings.warn(message, stacklevel=2)


@compiled
def _update_extremes(extremes: np.ndarray, raw: np.ndarray) -> None:
    for (_, column), value in np.ndenumerate(raw):
        if np.isfinite(value):
            extremes[0, column] = min(extremes[0, column], value)
            extremes[1, column] = max(extremes[1, column], value)


@compiled
def _denormalize(
    rows: np.ndarray,
    statistics: np.ndarray,
    extremes: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    is_binary: np.ndarray,
    is_integer: np.ndarray,
    is_float32: np.ndarray,
) -> np.ndarray:
    raw = rows.copy()
    for column in range(rows.shape[1]):
        mean, scale, clip, is_padded = statistics[:, column]
        for row in range(len(rows)):
            normalized = rows[row, column]
            is_unchanged = (mean == 0 and scale == 1) or (is_padded and normalized == 0)
            if is_unchanged or not np.isfinite(normalized):
                continue
            value = normalized * scale + mean
            # The error of rounding the normalized value to float32, and of the line above.
            error = abs(normalized) * scale * _FLOAT32_EPSILON + abs(mean) * 1e-15
            if is_binary[column]:
                value = 1.0 if normalized > 0 else 0.0
            elif normalized >= clip:
                value = _find_extreme(value, error, extremes[1, column], high[column])
            elif normalized <= -clip:
                value = -_find_extreme(-value, error, -extremes[0, column], -low[column])
            else:
                value = _round_within(value, error, is_float32[column])
            raw[row, column] = np.rint(value) if is_integer[column] else value
    return raw


@compiled
def _find_extreme(clipped: float, error: float, greatest_seen: float, bound: float) -> float:
    """The greatest value that is known for a feature whose raw value is at least ``clipped``."""
    if greatest_seen >= clipped - error:
        return greatest_seen
    return bound if clipped < bound < MAX_BOUND else clipped


@compiled
def _round_within(value: float, error: float, is_float32: bool) -> float:
    """The shortest decimal within ``error`` of ``value``, which recovers 0, 1 and 0.1 exactly."""
    factor = 10.0 ** min(22.0, np.floor(-np.log10(4 * error + 1e-30)))
    rounded = np.rint(value * factor) / factor + 0.0
    if is_float32:
        rounded, value = float(np.float32(rounded)), float(np.float32(value))
    return rounded if abs(rounded - value) <= error else value
