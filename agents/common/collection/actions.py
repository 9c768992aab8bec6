"""Describes an action space as named components, and converts their values to env actions."""

import re
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from glassrl.agents.common.collection.features import get_bounds, validate_names

MAX_OUTPUTS = 1_000
MAX_CONSTANT_ACTIONS = 64


class Actions:
    """An action as a row of numbers, one for each component, between ``low`` and ``high``.

    A ``discrete`` action is categorical: ``names`` has a name for each choice of each component
    in turn. Any other has a name for each component. An integer Box is an ordered quantity,
    unless ``names`` has a name for each of its choices.
    """

    def __init__(self, space: spaces.Space, names: Sequence[str] | None = None) -> None:
        supported = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
        if not isinstance(space, supported):
            raise ValueError(
                f"Actions must be Box, Discrete, MultiDiscrete or MultiBinary, not {space}."
            )
        self.space = space
        self.shape: tuple[int, ...] = space.shape or ()
        self.dtype = np.dtype(space.dtype)
        #: Whether the env takes whole numbers.
        self.integer = self.dtype.kind != "f"
        self.low, self.high = get_bounds(space)
        if not np.isfinite([self.low, self.high]).all():
            raise ValueError(f"Continuous actions need finite bounds, and {space} has none.")
        self.discrete = not isinstance(space, spaces.Box) or self.dtype.kind == "b"
        if self.integer and isinstance(space, spaces.Box):
            # Above 2**53, the nearest float64 to a bound can lie outside the space.
            below = self.low.astype(object) < space.low.ravel().astype(object)
            above = self.high.astype(object) > space.high.ravel().astype(object)
            self.low[below] = np.nextafter(self.low[below], np.inf)
            self.high[above] = np.nextafter(self.high[above], -np.inf)
            self.discrete |= names is not None and len(names) == self._choice_counts.sum()
        widths = self._choice_counts if self.discrete else np.ones(len(self))
        self._check_output_count(widths.sum())
        #: Component ``j`` owns ``names[offsets[j]:offsets[j + 1]]``.
        self.offsets = np.concatenate([[0], np.cumsum(widths)]).astype(np.int64)
        stems = ["action"] if len(self) == 1 else [f"action{j}" for j in range(len(self))]
        default_names = self._name_choices(stems) if self.discrete else stems
        self.names = validate_names("action_names", names, default_names)
        #: The action nearest to 0, which programs take when they choose none.
        self.default = np.clip(0.0, self.low, self.high)
        self._batch_shape = (-1, *self.shape)

    def __len__(self) -> int:
        return len(self.low)

    def accepts_names(self, names: Sequence[str]) -> bool:
        """Whether ``names`` has a length that the constructor takes for this space."""
        choice_count = self._choice_counts.sum() if self.integer else None
        return len(names) in (len(self.names), choice_count)

    def to_discrete(self) -> Actions:
        """The categorical view of an integer action, whose choices are named ``name_value``."""
        return self if self.discrete else Actions(self.space, self._name_choices(self.names))

    def adapt_to_programs(self, texts: Sequence[str], feature_names: Sequence[str]) -> Actions:
        """The categorical view if one of ``texts`` names a choice of an ordered integer Box."""
        if self.discrete or not self.integer or self._choice_counts.sum() > MAX_OUTPUTS:
            return self
        words = set(re.findall(r"\w+", re.sub("#.*", "", "\n".join(texts))))
        words -= {*feature_names, *self.names}
        return self if words.isdisjoint(self._name_choices(self.names)) else self.to_discrete()

    def list_constant_actions(self) -> np.ndarray:
        """Rows of action values: each choice index, or else five even levels between the bounds."""
        if self.discrete:
            indices = np.arange(min(self._choice_counts.max(), MAX_CONSTANT_ACTIONS))
            return np.minimum(self.low + indices[:, None], self.high)
        digits = 3 - np.floor(np.log10(np.where(self.high > self.low, self.high - self.low, 1)))
        digits = np.zeros(len(self), int) if self.integer else digits.astype(int)
        levels = np.linspace(self.low, self.high, 5).tolist()
        return np.array(
            [list(map(round, values, digits.tolist(), strict=True)) for values in levels]
        )

    def convert_to_env_actions(self, values: np.ndarray) -> np.ndarray:
        """Convert action values ``(n, n_components)`` to a new batch of the space's dtype."""
        return values.astype(self.dtype).reshape(self._batch_shape)

    def validate_masks(self, action_masks: ArrayLike, row_count: int) -> np.ndarray:
        """Return ``action_masks`` as booleans ``(row_count, len(names))``, or raise ValueError.

        The layout is sb3-contrib's: the choices of each component in turn, with two entries for
        each component of a MultiBinary. A one-dimensional mask applies to every row.
        """
        if not self.discrete:
            raise ValueError(f"action_masks needs discrete actions, but the space is {self.space}.")
        shape = (row_count, len(self.names))
        try:
            masks = np.asarray(action_masks)
        except ValueError as error:
            raise ValueError(f"action_masks must be an array of shape {shape}.") from error
        if masks.shape not in (shape, shape[1:]):
            raise ValueError(
                f"action_masks has shape {masks.shape}, but {self.space} needs {shape[1:]}, or "
                f"{shape} with a row for each observation."
            )
        if masks.dtype != bool and not ((masks == 0) | (masks == 1)).all():
            raise ValueError("action_masks must hold booleans, or 0 and 1, with True for valid.")
        valid = np.empty(shape, bool)
        valid[:] = masks
        has_choice = np.logical_or.reduceat(valid, self.offsets[:-1], axis=1)
        if not has_choice.all():
            row, component = np.argwhere(~has_choice)[0]
            raise ValueError(
                f"action_masks has no valid choice for action component {component} in row {row}."
            )
        return valid

    def replace_invalid(self, values: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        """A copy of ``values`` in which each masked choice is replaced by the first valid one.

        :param values: ``(n, n_components)`` action values.
        :param action_masks: ``(n, len(names))``, True for each valid choice.
        """
        values, rows = values.copy(), np.arange(len(values))
        for component, low in enumerate(self.low):
            valid = action_masks[:, self.offsets[component] : self.offsets[component + 1]]
            invalid = ~valid[rows, (values[:, component] - low).astype(np.int64)]
            values[invalid, component] = low + valid[invalid].argmax(axis=1)
        return values

    def outputs(self, component: int) -> range:
        """The indices in ``names`` that belong to ``component``."""
        return range(self.offsets[component], self.offsets[component + 1])

    def component_of(self, output: int) -> int:
        return int(self.offsets.searchsorted(output, "right")) - 1

    def format_values(self, values: np.ndarray) -> str:
        """Format one row of action values with their names."""
        if self.discrete:
            return ", ".join(
                self.names[i] for i in (self.offsets[:-1] + values - self.low).astype(int)
            )
        style = ".0f" if self.integer else ".4g"
        pairs = zip(self.names, values + 0.0, strict=True)
        return ", ".join(f"{name} = {value:{style}}" for name, value in pairs)

    def describe(self) -> list[str]:
        """A line for each name, with its component and value."""
        return [
            f"action[{j}]{f' = {int(self.low[j]) + choice}' if self.discrete else ''}  "
            + self.names[output]
            for j in range(len(self))
            for choice, output in enumerate(self.outputs(j))
        ]

    @property
    def _choice_counts(self) -> np.ndarray:
        return self.high - self.low + 1

    def _check_output_count(self, output_count: float) -> None:
        if output_count > MAX_OUTPUTS:
            raise ValueError(
                f"{self.space} has {output_count:,.0f} choices or components; the limit is "
                f"{MAX_OUTPUTS:,}. For an ordered quantity, use a Box and language='formula'."
            )

    def _name_choices(self, stems: Sequence[str]) -> list[str]:
        self._check_output_count(self._choice_counts.sum())
        return [
            f"{stem}_{value}" if value >= 0 else f"{stem}_minus_{-value}"
            for stem, low, high in zip(stems, self.low, self.high, strict=True)
            for value in range(int(low), int(high) + 1)
        ]
