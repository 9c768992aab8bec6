"""MiniGrid's MultiRoom with the GALOIS paper's three doors."""

from typing import Any

from minigrid.envs import MultiRoomEnv

DOOR_COLORS = ("red", "yellow", "blue")


class ThreeDoorMultiRoomEnv(MultiRoomEnv):
    """Cross four rooms to the goal, through a red, a yellow and a blue door in random order.

    The 25 by 25 grid, the reward and the limit of 20 steps a room are MiniGrid's.

    :param size: The longest side that a room may have, walls included.
    """

    def __init__(self, size: int = 8, **kwargs: Any) -> None:
        n_rooms = len(DOOR_COLORS) + 1
        super().__init__(minNumRooms=n_rooms, maxNumRooms=n_rooms, maxRoomSize=size, **kwargs)

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)
        colors = self._rand_subset(DOOR_COLORS, len(DOOR_COLORS))
        for room, color in zip(self.rooms[1:], colors, strict=True):
            door = self.grid.get(*room.entryDoorPos)
            assert door is not None
            door.color = color
