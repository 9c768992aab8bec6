"""Converts a VecEnv's observations to the raw features that a program reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.collection.normalization import Denormalizer
from glassrl.agents.common.collection.vec_stack import VecStack, flatten_batch, get_shapes
from glassrl.wrappers.defaults import adapt_observation


class InputAdapter:
    """Flattens observations, selects frames, and undoes ``VecNormalize``.

    :param space: The observation space, as the agent sees it.
    :param data: JSON data. ``features`` is what a program reads, and ``columns`` their indices in
        the flattened observation. For each number in that, ``source`` is its index in one frame
        and ``age`` its frame's age. ``table`` has the features of each value of a Discrete
        observation, if they are looked up. ``domain`` is the result of ``identify_domain``.
    """

    def __init__(self, space: spaces.Space, data: Mapping[str, Any]) -> None:
        saved = data["features"]
        arrays = (np.array(saved[key]) for key in ("low", "high", "integer"))
        features = self.features = Features(tuple(saved["names"]), *arrays)
        source, age, columns = (np.array(data[key]) for key in ("source", "age", "columns"))
        self.table = None if data["table"] is None else np.array(data["table"])
        self.space, self._columns, self._domain = space, columns, data["domain"]
        self._shapes = get_shapes(space)
        self._selects_columns = len(columns) < len(source)
        self.dict_keys = list(self._shapes) if isinstance(space, spaces.Dict) else None
        #: The number of stacked frames that the program reads.
        self.frame_count = int(age[columns].max()) + 1
        #: The names of one frame's features.
        self.frame_names = features.names
        if self.table is None:
            newest = np.flatnonzero(age[columns] == 0)
            in_frame_order = newest[np.argsort(source[columns][newest])]
            self.frame_names = tuple(features.names[index] for index in in_frame_order)
        self._denormalizer = Denormalizer(space, features, columns, age[columns] > 0)
        self._is_normalized = True  # False skips the denormalizer on each training step.

    def attach(self, stack: VecStack) -> None:
        """From now on, expect observations as the wrappers of ``stack`` give them."""
        self._denormalizer.attach(stack)
        self._is_normalized = stack.normalizer is not None

    def read(self, observation: Any, is_latest_step: bool = False) -> np.ndarray:
        """The features ``(n, n_features)`` of a batch of observations.

        :param is_latest_step: Whether this is the attached env's latest batch.
        """
        rows = flatten_batch(observation, self._shapes)
        if self.table is not None:
            return self.table[rows[:, 0].astype(np.int64)]
        if self._selects_columns:
            rows = np.ascontiguousarray(rows[:, self._columns])
        if not self._is_normalized:
            return rows
        if is_latest_step:
            self._denormalizer.record_step(rows)
        return self._denormalizer.denormalize(rows)

    def read_and_validate(self, observation: Any) -> tuple[np.ndarray, bool]:
        """The features of a user's observation or batch, and whether it is a batch."""
        if isinstance(observation, tuple) and observation and isinstance(observation[-1], dict):
            raise self._create_error("this is the (observation, info) pair from reset()")
        if self._domain and self.table is None:
            adapted, was_raw = adapt_observation(observation, self._domain)
            if was_raw and adapted.shape[-1] == len(self.features):
                return np.array(adapted, np.float64, ndmin=2), adapted.ndim == 2
            observation = observation if was_raw else adapted
        try:
            key, shape = next(iter(self._shapes.items()))
            is_batch = np.shape(observation if key is None else observation[key]) != shape
            batch = observation if is_batch else self._add_batch_axis(observation)
            for key, shape in self._shapes.items():
                actual_shape = np.shape(batch if key is None else batch[key])
                if actual_shape[1:] != shape:
                    raise ValueError(f"found the shape {actual_shape}")
            if self.table is not None and not 0 <= np.min(batch) <= np.max(batch) < len(self.table):
                raise ValueError("the value is out of range")
            features = self.read(batch)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise self._create_error(str(error)) from error
        if not np.isfinite(features).all():
            raise ValueError("The observation holds NaN or infinity.")
        return features, is_batch

    def read_one(self, observation: Any) -> np.ndarray:
        """The features ``(n_features,)`` of one observation."""
        return self.read(self._add_batch_axis(observation))[0]

    def get_state(self) -> dict[str, Any]:
        """What is known of the normalization, as JSON data."""
        return self._denormalizer.get_state()

    def set_state(self, state: Any) -> None:
        self._denormalizer.set_state(state)

    def _add_batch_axis(self, observation: Any) -> Any:
        if None in self._shapes:
            return np.asarray(observation)[None]
        return {key: np.asarray(observation[key])[None] for key in self._shapes}

    def _create_error(self, cause: str) -> ValueError:
        return ValueError(
            f"Expected an observation from {self.space}, or a batch of them: {cause}."
        )
