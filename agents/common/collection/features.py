"""An observation space as a flat row of named numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space

MAX_FEATURES = 10_000


@dataclass(frozen=True, eq=False)
class Features:
    """The numbers that a program reads: their names, their bounds, and which are integers."""

    names: tuple[str, ...]
    low: np.ndarray
    high: np.ndarray
    integer: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def binary(self) -> np.ndarray:
        """Which features are truth values."""
        return self.integer & (self.low == 0) & (self.high == 1)

    def rename(self, names: Sequence[str] | None) -> Features:
        """These features with a user's ``names``, if any are given."""
        return replace(self, names=validate_names("feature_names", names, list(self.names)))

    def stack_frames(self, indices: np.ndarray, ages: np.ndarray) -> Features:
        """The features ``indices``, each from a frame that is ``ages`` steps old."""
        names = tuple(
            self.names[index] + (f"_lag{age}" if age else "")
            for index, age in zip(indices, ages, strict=True)
        )
        return Features(names, self.low[indices], self.high[indices], self.integer[indices])

    @classmethod
    def from_space(cls, space: spaces.Space) -> Features:
        """The features of ``space``, with default names. It raises ``ValueError`` with advice."""
        parts = get_subspaces(space)
        for part in parts.values():
            if is_image_space(part) or len(part.shape or ()) > 2:
                raise ValueError(
                    f"{part} is an image, and a readable program can't work from pixels. Wrap "
                    "the env so that it gives a few meaningful numbers."
                )
        low, high = (
            np.concatenate(side) for side in zip(*map(get_bounds, parts.values()), strict=True)
        )
        if not 0 < len(low) <= MAX_FEATURES:
            raise ValueError(
                f"The observation has {len(low):,} numbers; programs read 1 to {MAX_FEATURES:,}. "
                "Wrap the env so that it gives only those that matter."
            )
        sizes = [int(np.prod(part.shape or ())) for part in parts.values()]
        integer = np.repeat([np.dtype(part.dtype).kind != "f" for part in parts.values()], sizes)
        default = [f"x{index}" for index in range(len(low))]
        if isinstance(space, spaces.Dict):
            default = [
                str(key) if size == 1 else f"{key}_{index}"
                for key, size in zip(parts, sizes, strict=True)
                for index in range(size)
            ]
        return cls(validate_names("feature_names", None, default), low, high, integer)


def get_subspaces(space: spaces.Space) -> dict[Any, spaces.Space]:
    """The arrays in an observation, by key or index. A single array's key is None."""
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else {None: space}


def get_bounds(space: spaces.Space) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of each number in a space of arrays."""
    low: Any
    high: Any
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        raise ValueError(
            f"Can't read {space}: observations must be Box, Discrete, MultiDiscrete or "
            "MultiBinary, or one Tuple or Dict of those."
        )
    return np.ravel(low).astype(float), np.ravel(high).astype(float)


def validate_names(
    argument: str, names: Sequence[str] | None, default: list[str]
) -> tuple[str, ...]:
    """``names``, or ``default`` for None. ``argument`` is their parameter's name, for errors."""
    names = default if names is None else names
    if isinstance(names, str) or not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"{argument} must be a list of strings, none of them empty.")
    if len(names) != len(default):
        raise ValueError(f"{argument} has {len(names)} names, and the env needs {len(default)}.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{argument} has {repeated[0]!r} more than once.")
    return tuple(map(str, names))
