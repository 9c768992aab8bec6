"""The map format, and the classification of MiniGrid objects by their capabilities.

A map is an array ``[x, y, channel]`` whose outermost cells are impassable. Kernels flatten it, with
the cell index ``x * height + y`` and the pose index ``4 * cell + direction``.
"""

from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np
from minigrid.core.constants import OBJECT_TO_IDX, STATE_TO_IDX
from minigrid.core.world_object import Door, Key, WorldObj
from numpy.typing import NDArray

Map = NDArray[np.uint8]

KIND, COLOR, STATE, TYPE, PASSABLE, SIDES = range(6)
"""``KIND`` is how an object behaves, and ``TYPE`` is how images and missions refer to it. ``SIDES``
has a bit for each side of the agent's start pose on which the object was at the episode's start."""

SIDES_KNOWN = 1 << 4  # The bit of SIDES that is set once its four side bits are valid.

UNSEEN, EMPTY, WALL, FLOOR = itemgetter("unseen", "empty", "wall", "floor")(OBJECT_TO_IDX)
DOOR, KEY, BALL, BOX = itemgetter("door", "key", "ball", "box")(OBJECT_TO_IDX)
GOAL, LAVA, FIXTURE = OBJECT_TO_IDX["goal"], OBJECT_TO_IDX["lava"], 255
OPEN, CLOSED, LOCKED = itemgetter("open", "closed", "locked")(STATE_TO_IDX)

EMPTY_CELL, WALL_CELL = (EMPTY, 0, 0, EMPTY, True), (WALL, 0, 0, WALL, False)


def classify_object(item: Any, version: int) -> tuple:
    """The channels before ``SIDES`` for a ``WorldObj`` or None, in this vocabulary ``version``."""
    if item is None:
        return EMPTY_CELL
    return _classify(item.__class__, version, item.can_overlap(), item.can_pickup(), *item.encode())


@cache
def _classify(cls: Any, version: int, can_overlap: bool, can_pickup: bool, *code: int) -> tuple:
    type_id, color, state = code
    can_toggle = cls.toggle is not WorldObj.toggle
    if type_id in (GOAL, LAVA):  # MiniGridEnv.step terminates on these types.
        return type_id, color, state, type_id, False
    if can_pickup and (type_id == KEY or issubclass(cls, Key)):
        kind = KEY
    elif type_id == BOX and (can_pickup or can_toggle):
        kind = BOX
    elif can_pickup:
        kind = BOX if can_toggle else BALL
    elif can_toggle or type_id == DOOR:
        kind = DOOR
        is_locked = state == LOCKED and (type_id == DOOR or issubclass(cls, Door))
        state = OPEN if can_overlap else LOCKED if is_locked else CLOSED
    elif type_id in (EMPTY, WALL, FLOOR):
        kind = FLOOR if can_overlap else WALL
    else:  # Version 1 has no fixtures, and lists such an object under its type.
        kind = type_id if version == 1 else FIXTURE
    return kind, color, state, type_id, bool(can_overlap)
