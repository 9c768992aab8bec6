"""MiniGrid's UnlockPickup, at any room size."""

from typing import Any

from minigrid.core.constants import COLOR_NAMES
from minigrid.core.mission import MissionSpace
from minigrid.core.roomgrid import RoomGrid
from minigrid.core.world_object import Door, Key
from minigrid.envs import UnlockPickupEnv


class SizedUnlockPickupEnv(UnlockPickupEnv):
    """Take the key, unlock the door, put the key down and pick up the box in the other room.

    The reward and the limit of ``8 * size**2`` steps are MiniGrid's, whose own task is size 6.

    :param size: Side of each of the two rooms, walls included.
    :param door_open: The semantic modification: the door is open and there is no key.
    """

    def __init__(
        self, size: int = 6, door_open: bool = False, max_steps: int | None = None, **kwargs: Any
    ) -> None:
        self.door_open = door_open
        # The parent's constructor only fixes the room size, so it is skipped.
        RoomGrid.__init__(
            self,
            mission_space=MissionSpace(self._gen_mission, ordered_placeholders=[COLOR_NAMES]),
            num_rows=1,
            num_cols=2,
            room_size=size,
            max_steps=8 * size**2 if max_steps is None else max_steps,
            **kwargs,
        )

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)
        if self.door_open:
            for index, cell in enumerate(self.grid.grid):
                if isinstance(cell, Door):
                    cell.is_locked, cell.is_open = False, True
                elif isinstance(cell, Key):
                    self.grid.grid[index] = None
