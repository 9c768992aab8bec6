"""The partial view, which builds a map from the agent's egocentric images and its actions."""

from itertools import product
from typing import Any

import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import IDX_TO_COLOR
from minigrid.core.world_object import WorldObj

from glassrl.wrappers.compilation import compiled
from glassrl.wrappers.minigrid import cells
from glassrl.wrappers.minigrid.cells import KIND, SIDES, UNSEEN, WALL, Map, classify_object
from glassrl.wrappers.minigrid.mission import has_location
from glassrl.wrappers.minigrid.paths import DX, DY
from glassrl.wrappers.minigrid.view import IMMUTABLE_CLASSES, View

_FORWARD, _TOGGLE = int(Actions.forward), int(Actions.toggle)


class PartialView(View):
    """Copies each image onto a map, which grows as the agent travels.

    From the environment it reads only the capabilities of each object code, and whether a forward
    move succeeded where the image's walls don't show that.
    """

    def __init__(self, version: int, view_size: int) -> None:
        super().__init__(version)
        # The margin contains the view from the next cell, and the neighbors of its farthest cells.
        self._margin = view_size + 1
        self._observed_codes: dict[tuple, tuple[tuple, str]] = {}
        self._immutable_objects: set[tuple] = set()  # These need registering only once.
        # The map channels for each (type, color, state) code of an image.
        self._lookup_table = np.zeros((cells.LAVA + 1, max(IDX_TO_COLOR) + 1, 3, SIDES), np.uint8)
        for code in product(range(cells.LAVA + 1), IDX_TO_COLOR, range(3)):
            self._lookup_table[code] = classify_object(WorldObj.decode(*code), version)

    def reset(self, world: Any, observation: Any) -> None:
        super().reset(world, observation)
        center = 2 * self._margin
        self.map = np.zeros((2 * center, 2 * center, SIDES + 1), np.uint8)
        self.map[center, center, :SIDES] = cells.EMPTY_CELL
        self.pose = self.start_pose = (center, center, int(observation["direction"]))
        self._cache_key: tuple = ()
        self.update(observation, None)

    def update(self, observation: Any, action: int | None) -> None:
        image, margin = observation["image"], self._margin
        x, y, _ = self.pose
        if action == _FORWARD and self._has_moved(image):
            x, y = self._get_front()
            if not self._can_enter(x, y):  # The obstacle in that cell has moved away.
                self.map[x, y, :SIDES] = cells.EMPTY_CELL
            if min(x, y) < margin or max(x, y) >= len(self.map) - margin:
                self.map = np.pad(self.map, ((margin, margin), (margin, margin), (0, 0)))
                start_x, start_y, start_direction = self.start_pose
                self.start_pose = (start_x + margin, start_y + margin, start_direction)
                x, y = x + margin, y + margin
        self.pose, self._mission = (x, y, int(observation["direction"])), observation["mission"]
        # Many actions change nothing, but a toggle may change an object without changing its code.
        cache_key = image.tobytes(), self.pose, self._mission
        if cache_key == self._cache_key and action != _TOGGLE:
            return
        if world := self._world:
            self._world_position = tuple(world.agent_pos)
            for index in self._find_changes(world.grid.grid):
                self._register_object(world.grid.grid[index])
            self._register_object(world.carrying)
        if cache_key != self._cache_key:
            carried = _copy_image(self.map, image, self._lookup_table, *self.pose)
            if has_location(self._mission):
                self._mark_sides()
            self._set_carried(carried, action)
            self._cache_key, self._vector = cache_key, super().encode()

    def encode(self) -> np.ndarray:
        return self._vector.copy()

    def _has_moved(self, image: np.ndarray) -> bool:
        """Whether a forward action succeeded. An obstacle may have moved before the agent did."""
        matches_current, matches_front = _match_walls(self.map, image, *self.pose)
        if matches_current != matches_front:
            return matches_front
        if self._world:
            return tuple(self._world.agent_pos) != self._world_position
        return self._can_enter(*self._get_front())

    def _can_enter(self, x: int, y: int) -> bool:
        return self.map[x, y, cells.PASSABLE] or self.map[x, y, KIND] in (cells.GOAL, cells.LAVA)

    def _register_object(self, item: WorldObj | None) -> None:
        """Add ``item`` to the lookup table, or raise if its code has other capabilities there."""
        if item is None or (type(item), item.type, item.color) in self._immutable_objects:
            return
        code, cell = tuple(item.encode()), classify_object(item, self._version)
        if code not in self._observed_codes:
            self._observed_codes[code] = cell, type(item).__name__
            padding = np.maximum(np.add(code, 1) - self._lookup_table.shape[:3], 0)
            self._lookup_table = np.pad(self._lookup_table, [(0, size) for size in (*padding, 0)])
            self._lookup_table[code] = cell
        known_cell, known_name = self._observed_codes[code]
        if cell != known_cell:
            raise ValueError(
                f"The partial view can't tell a {type(item).__name__} from a {known_name} that "
                f"behaves differently: encode() returns {code} for both. Give them different "
                "types, colors or states, or use view='full'."
            )
        if type(item) in IMMUTABLE_CLASSES:
            self._immutable_objects.add((type(item), item.type, item.color))


@compiled
def _get_map_offset(view_size: int, column: int, row: int, direction: int) -> tuple[int, int]:
    """The offset from the agent, on the map, of an image's cell."""
    ahead, right = view_size - 1 - row, column - view_size // 2
    dx, dy = DX[direction], DY[direction]
    return ahead * dx - right * dy, ahead * dy + right * dx


@compiled
def _copy_image(grid: Map, image: Map, table: Map, x: int, y: int, direction: int) -> tuple:
    """Copy the visible cells of ``image`` to ``grid``. Return the carried kind and color."""
    for column, row in np.ndindex(image.shape[:2]):
        dx, dy = _get_map_offset(len(image), column, row, direction)
        type_id, color, state = image[column, row, 0], image[column, row, 1], image[column, row, 2]
        if type_id >= len(table) or color >= table.shape[1] or state >= table.shape[2]:
            raise ValueError("The image has an object code that is not on the environment's grid")
        if dx == dy == 0:  # The agent's own cell shows the carried object.
            carried = table[type_id, color, state, KIND], color
        elif type_id != UNSEEN:
            for channel in range(SIDES):
                grid[x + dx, y + dy, channel] = table[type_id, color, state, channel]
    return carried


@compiled
def _match_walls(grid: Map, image: Map, x: int, y: int, direction: int) -> tuple[bool, bool]:
    """Whether the walls of ``image`` match those of ``grid`` at this pose, and one cell ahead."""
    matches_current = matches_front = True
    for column, row in np.ndindex(image.shape[:2]):
        if image[column, row, 0] != UNSEEN:
            is_wall = image[column, row, 0] == WALL
            dx, dy = _get_map_offset(len(image), column, row, direction)
            current = grid[x + dx, y + dy, cells.TYPE]
            front = grid[x + dx + DX[direction], y + dy + DY[direction], cells.TYPE]
            matches_current &= current == UNSEEN or (current == WALL) == is_wall
            matches_front &= front == UNSEEN or (front == WALL) == is_wall
    return matches_current, matches_front
