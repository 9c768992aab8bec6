"""The features that a policy can read, and the observation from which it reads given ones."""

from typing import Any

import numpy as np

from glassrl.agents.common.collection.features import get_subspaces
from glassrl.agents.common.collection.normalization import MAX_BOUND
from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.scrum.languages.formula.expressions import (
    ORDERINGS,
    Expression,
    Factor,
    Node,
    Operator,
)
from glassrl.wrappers.vocabulary import CLOSENESS, PRESENT, Vocabulary


class FeatureSpace:
    """The inverse of a policy's ``InputAdapter``."""

    def __init__(self, policy: ReadablePolicy) -> None:
        self._inputs, layout = policy.inputs, policy.interface["inputs"]
        self._source, self._columns = np.array(layout["source"]), np.array(layout["columns"])
        features, normalization = self._inputs.features, self._inputs.get_state()
        # If a wrapper changes normalized observations, the space's bounds don't apply to them.
        limit = MAX_BOUND if normalization["enabled"] else 0
        self.low = np.where(abs(features.low) < limit, features.low, -np.inf)
        self.high = np.where(abs(features.high) < limit, features.high, np.inf)
        self.integer, self.table = features.integer, self._inputs.table
        is_lagged = np.array(layout["age"])[self._columns] > 0
        #: The features that a frame stack pads with 0, although that is outside their bounds.
        self.is_padded = is_lagged & ((self.low > 0) | (self.high < 0))
        vocabulary = policy.interface["vocabulary"]
        slots = Vocabulary.from_data(vocabulary).slots if vocabulary else ()
        self._slot_starts = np.array([start for _, start in slots], int)
        identity = np.repeat([[0], [1], [np.inf]], len(features), axis=1)
        self._mean, self._scale, clip = np.array(normalization["statistics"] or identity)[:3]
        self._is_normalized = normalization["statistics"] is not None
        radius = 0.999 * clip * self._scale
        #: A range of each feature that ``VecNormalize`` doesn't clip, even after rounding.
        self.unclipped_range = self._mean - radius, self._mean + radius

    def restrict(self, condition: Node) -> None:
        """Tighten ``low`` and ``high`` by the bounds on features that ``condition`` states."""
        if not isinstance(condition, Expression):
            return
        if condition.operator == Operator.AND:
            for operand in condition.operands:
                self.restrict(operand)
        elif condition.operator in ORDERINGS:
            is_ascending = condition.operator in (Operator.LESS, Operator.LESS_EQUAL)
            match condition.operands[:: 1 if is_ascending else -1]:
                case Factor(feature, 0.0, False), Expression(_, [], high):
                    self._intersect_bounds(feature, -np.inf, high)
                case Expression(_, [], low), Factor(feature, 0.0, False):
                    self._intersect_bounds(feature, low, np.inf)
                case Expression(Operator.ABS, [Factor(feature, 0.0, False)]), Expression(
                    _, [], high
                ):
                    self._intersect_bounds(feature, -high, high)

    def _intersect_bounds(self, feature: int, low: float, high: float) -> None:
        if feature < len(self.low) and not (self.is_padded[feature] or self.integer[feature]):
            self.low[feature] = max(self.low[feature], low)
            self.high[feature] = min(self.high[feature], high)

    def sample(self, row_count: int, rng: np.random.Generator) -> np.ndarray:
        """Random features, with unbounded ones on several scales."""
        if self.table is not None:
            return self.table
        shape = (row_count, len(self.low))
        rows = rng.normal(size=shape) * 10.0 ** rng.integers(-1, 3, (row_count, 1))
        is_bounded = np.isfinite(self.high - self.low)
        low, high = self.low[is_bounded], self.high[is_bounded]
        # A third of the values are clipped to a bound, where extreme actions are likely.
        rows[:, is_bounded] = low + (high - low) * rng.uniform(-0.25, 1.25, (row_count, len(low)))
        return np.where(self.integer, rows.round(), rows.round(3)).clip(self.low, self.high)

    def get_simplest_values(self, features: np.ndarray) -> np.ndarray:
        """The values nearest to 0. An object that ``features`` has is one step away."""
        values = np.zeros(len(features))
        values[self._slot_starts + CLOSENESS] = features[self._slot_starts + PRESENT] / 2
        return values.clip(self.low, self.high)

    def create_observation(self, features: np.ndarray, float_dtype: type | None = None) -> Any:
        """The observation, as ``predict`` takes it, that has these ``features`` up to rounding.

        :param float_dtype: Replaces the dtype of each float array of the observation space.
        """
        if self.table is not None:
            return np.int64((self.table == features).all(axis=1).argmax())
        values = (features - self._mean) / self._scale
        frame = np.zeros(self._source.max() + 1)
        frame[self._source[self._columns]] = values
        flat = frame[self._source]  # A frame that the program doesn't read repeats the newest.
        flat[self._columns] = values
        parts = {}
        for key, space in get_subspaces(self._inputs.space).items():
            part, flat = np.split(flat, [np.prod(space.shape or (), dtype=int)])
            dtype = np.dtype(space.dtype)
            if dtype.kind == "f" or (self._is_normalized and (part % 1).any()):
                dtype = np.dtype(float_dtype or np.promote_types(dtype, np.float16))
            parts[key] = part.astype(dtype).reshape(space.shape or ())[()]
        if self._inputs.dict_keys:
            return parts
        return parts[None] if None in parts else tuple(parts.values())
