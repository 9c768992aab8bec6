"""Parses a mission's noun phrases, and matches them to the objects on a map."""

import re
from functools import lru_cache

import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

from glassrl.wrappers.compilation import compiled
from glassrl.wrappers.minigrid import cells
from glassrl.wrappers.minigrid.cells import GOAL, KIND, SIDES, SIDES_KNOWN, TYPE, Map
from glassrl.wrappers.minigrid.paths import is_on_side

ANY = -1
_TERRAIN_TYPES = ("unseen", "empty", "wall", "floor", "lava", "agent")
# Quarter turns to the right of the agent's initial direction.
_LOCATIONS = {"in front of you": 0, "on your right": 1, "behind you": 2, "on your left": 3}


@lru_cache(maxsize=4096)
def parse_mission(text: str) -> tuple[np.ndarray, int]:
    """A row (type, color, side) for each noun phrase, and a bit mask of the colors mentioned."""
    # Phrases are in execution order: in "A after you B", B is first.
    text = ", ".join(reversed(text.lower().split(" after you ")))
    # Custom environments add types and colors to MiniGrid's tables after this module is imported.
    nouns = "|".join(re.escape(name) for name in OBJECT_TO_IDX if name not in _TERRAIN_TYPES)
    colors = "|".join(map(re.escape, COLOR_TO_IDX))
    pattern = rf"\b(?:({colors}) )?({nouns}|object)\b(?: ({'|'.join(_LOCATIONS)}))?"
    phrases = [
        (OBJECT_TO_IDX.get(noun, ANY), COLOR_TO_IDX.get(color, ANY), _LOCATIONS.get(location, ANY))
        for color, noun, location in re.findall(pattern, text)
    ]
    mask = sum({1 << COLOR_TO_IDX[color] for color in re.findall(rf"\b(?:{colors})\b", text)})
    return np.array(phrases, np.int64).reshape(-1, 3), mask


@lru_cache(maxsize=4096)
def has_location(text: str) -> bool:
    """Whether a phrase of the mission has a location, such as "on your left"."""
    return bool((parse_mission(text)[0][:, 2] != ANY).any())


@compiled
def matches_phrase(grid: Map, cell: int, phrase: np.ndarray) -> bool:
    """Whether ``phrase``, a row of ``parse_mission``, describes the object in ``cell``."""
    return (
        (grid[cell, TYPE] == phrase[0] or (phrase[0] == ANY and grid[cell, KIND] != GOAL))
        and (phrase[1] == ANY or grid[cell, cells.COLOR] == phrase[1])
        and (phrase[2] == ANY or grid[cell, SIDES] >> phrase[2] & 1 != 0)
    )


@compiled
def mark_sides(map_array: Map, start_pose: int, start_room_only: bool) -> None:
    """Set ``SIDES`` where it is unset. The start room extends to walls and includes its doors."""
    height, grid = map_array.shape[1], map_array.reshape(-1, map_array.shape[2])
    is_included = np.full(len(grid), not start_room_only)
    stack = [start_pose // 4]
    while stack:
        cell = stack.pop()
        if not is_included[cell] and grid[cell, KIND] not in (cells.UNSEEN, cells.WALL):
            is_included[cell] = True
            if grid[cell, KIND] != cells.DOOR or cell == start_pose // 4:
                stack.extend([cell + 1, cell - 1, cell + height, cell - height])
    for cell in range(len(grid)):
        for side in range(4 if is_included[cell] and not grid[cell, SIDES] else 0):
            grid[cell, SIDES] |= SIDES_KNOWN | is_on_side(cell, start_pose, side, height) << side
