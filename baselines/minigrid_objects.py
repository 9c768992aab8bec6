"""The comparators' raw view of MiniGrid: "the status and locations of objects"."""

from typing import Any

import gymnasium as gym
import numpy as np
from minigrid.core.constants import COLOR_TO_IDX
from minigrid.core.world_object import Door
from minigrid.minigrid_env import MiniGridEnv

SLOT_COUNTS = {"key": 1, "ball": 1, "box": 1, "goal": 1, "door": 3}
PORTABLE_TYPES = ("key", "ball", "box")
# A slot holds: present, cells ahead, cells to the right, faced, open, locked, then the color.
SLOT_WIDTH = 6 + len(COLOR_TO_IDX)
NEIGHBOR_OFFSETS = [
    (ahead, right) for ahead in range(-2, 3) for right in range(-2, 3) if ahead or right
]
# An offset d is shown as d / (|d| + HALF_RANGE): bounded, and most precise at short range.
HALF_RANGE = 2


class MiniGridObjects(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Show the whole grid as a flat vector whose length doesn't depend on the grid's size.

    It lists the nearest objects of each kind, with their state, colour and offset in the agent's
    own frame; what the agent carries; and which cells within two steps are blocked or lava. It
    computes no paths and doesn't read the mission.
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        if not isinstance(env.unwrapped, MiniGridEnv):
            raise ValueError(
                f"MiniGridObjects needs a MiniGrid env, not {type(env.unwrapped).__name__}."
            )
        self._base_env = env.unwrapped
        size = sum(SLOT_COUNTS.values()) * SLOT_WIDTH + len(PORTABLE_TYPES) + len(NEIGHBOR_OFFSETS)
        self.observation_space = gym.spaces.Box(-1, 1, (size,), np.float32)

    def observation(self, observation: Any) -> np.ndarray:
        carrying = self._base_env.carrying
        carried = [carrying is not None and carrying.type == kind for kind in PORTABLE_TYPES]
        pose = (*map(int, self._base_env.agent_pos), *self._base_env.dir_vec.tolist())
        values = [*self._encode_objects(*pose), *carried, *self._encode_neighborhood(*pose)]
        return np.array(values, np.float32)

    def _encode_objects(self, x: int, y: int, dx: int, dy: int) -> list[float]:
        grid = self._base_env.grid
        items: dict[str, list[tuple[int, int, int, Any]]] = {kind: [] for kind in SLOT_COUNTS}
        for index, item in enumerate(grid.grid):
            if item is not None and item.type in SLOT_COUNTS:
                east, south = index % grid.width - x, index // grid.width - y
                ahead, right = east * dx + south * dy, south * dx - east * dy
                items[item.type].append((abs(ahead) + abs(right), ahead, right, item))
        values: list[float] = []
        for kind, slot_count in SLOT_COUNTS.items():
            nearest = sorted(items[kind])[:slot_count]
            for _, ahead, right, item in nearest:
                offsets = [cells / (abs(cells) + HALF_RANGE) for cells in (ahead, right)]
                state = [item.is_open, item.is_locked] if isinstance(item, Door) else [0, 0]
                color = [item.color == name for name in COLOR_TO_IDX]
                values += [1, *offsets, (ahead, right) == (1, 0), *state, *color]
            values += [0] * SLOT_WIDTH * (slot_count - len(nearest))
        return values

    def _encode_neighborhood(self, x: int, y: int, dx: int, dy: int) -> list[float]:
        """For each nearby cell: 0 if it can be entered, 1 if it is blocked, -1 for lava."""
        grid = self._base_env.grid
        values: list[float] = []
        for ahead, right in NEIGHBOR_OFFSETS:
            column, row = x + ahead * dx - right * dy, y + ahead * dy + right * dx
            if not (0 <= column < grid.width and 0 <= row < grid.height):
                values.append(1)
            elif (item := grid.grid[row * grid.width + column]) is None:
                values.append(0)
            else:
                values.append(-1 if item.type == "lava" else not item.can_overlap())
        return values
