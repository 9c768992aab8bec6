"""The state that both views keep, and the full view, which copies the environment's grid."""

from typing import Any

import numpy as np
from minigrid.core.world_object import Ball, Box, Door, Floor, Goal, Key, Lava, Wall

from glassrl.wrappers.minigrid import cells
from glassrl.wrappers.minigrid.cells import EMPTY, SIDES, SIDES_KNOWN, classify_object
from glassrl.wrappers.minigrid.encoding import encode_map
from glassrl.wrappers.minigrid.mission import mark_sides, parse_mission
from glassrl.wrappers.minigrid.paths import DX, DY

IMMUTABLE_CLASSES = frozenset({type(None), Wall, Floor, Key, Ball, Box, Goal, Lava})
_BORDER_WIDTH = 2


class View:
    """A map, the agent's pose ``(x, y, direction)`` on it, the carried object and the mission."""

    def __init__(self, version: int) -> None:
        self.map = np.zeros((0, 0, SIDES + 1), np.uint8)
        self.pose = self.start_pose = (0, 0, 0)
        self._version, self._mission = version, ""

    def reset(self, world: Any, observation: Any) -> None:
        """Start an episode of ``world``, the unwrapped ``MiniGridEnv``, or None if it isn't one."""
        self._world = world
        self._carried, self._carried_sides = (EMPTY, 0), SIDES_KNOWN
        self._objects: list[Any] = [None] * len(world.grid.grid) if world else []
        # Doors and custom objects can change in place, so their states are compared on every step.
        self._mutable_states: dict[int, tuple] = {}

    def update(self, observation: Any, action: int | None) -> None:
        """Apply the result of ``action``, which is None for an episode's first observation."""
        raise NotImplementedError

    def encode(self) -> np.ndarray:
        """The valuation vector of the latest version."""
        (kind, color), (phrases, colors) = self._carried, parse_mission(self._mission)
        return encode_map(self.map, self._get_pose_index(self.pose), kind, color, phrases, colors)

    def _get_pose_index(self, pose: tuple[int, int, int]) -> int:
        x, y, direction = pose
        return 4 * (x * self.map.shape[1] + y) + direction

    def _get_front(self) -> tuple[int, int]:
        x, y, direction = self.pose
        return x + DX[direction], y + DY[direction]

    def _mark_sides(self) -> None:
        # In version 1 a location phrase describes current positions, in any room.
        mark_sides(self.map, self._get_pose_index(self.start_pose), self._version > 1)

    def _set_carried(self, carried: tuple, action: int | None) -> None:
        """Set the carried object's kind and color. A moved object keeps its ``SIDES``."""
        is_moved = (carried[0] == EMPTY) != (self._carried[0] == EMPTY)
        if is_moved and action is not None and self._version > 1:
            front = self.map[self._get_front()]
            front[SIDES], self._carried_sides = self._carried_sides, front[SIDES] | SIDES_KNOWN
        self._carried = carried

    def _find_changes(self, objects: list[Any]) -> list[int]:
        """The indices at which the grid's ``objects`` have changed since the previous call."""
        changes, states, version = [], self._mutable_states, self._version
        if objects != self._objects:
            pairs = enumerate(zip(objects, self._objects, strict=True))
            changes = [index for index, (item, previous) in pairs if item is not previous]
            for index in changes:
                states.pop(index, None)
                if type(objects[index]) not in IMMUTABLE_CLASSES:
                    states[index] = ()
            self._objects = list(objects)
        for index, previous_state in states.items():
            item = objects[index]
            is_door = type(item) is Door
            state = (item.is_open, item.is_locked) if is_door else classify_object(item, version)
            if state != previous_state:
                states[index] = state
                changes.append(index)
        return changes


class FullView(View):
    """Copies the environment's grid into a border of walls, and updates the cells that change."""

    def reset(self, world: Any, observation: Any) -> None:
        super().reset(world, observation)
        grid, border = world.grid, _BORDER_WIDTH
        shape = (grid.width + 2 * border, grid.height + 2 * border, SIDES + 1)
        self.map = np.full(shape, (*cells.WALL_CELL, 0), np.uint8)
        self.map[border:-border, border:-border, :SIDES] = cells.EMPTY_CELL
        self.update(observation, None)
        self.start_pose = self.pose
        self._mark_sides()

    def update(self, observation: Any, action: int | None) -> None:
        world, version, border = self._world, self._version, _BORDER_WIDTH
        objects = world.grid.grid
        for index in self._find_changes(objects):
            y, x = divmod(index, world.grid.width)
            self.map[x + border, y + border, :SIDES] = classify_object(objects[index], version)
        x, y = world.agent_pos
        self.pose = (int(x) + border, int(y) + border, int(world.agent_dir))
        if (carried := classify_object(world.carrying, version)[:2]) != self._carried:
            self._set_carried(carried, action)
        self._mission = world.mission
