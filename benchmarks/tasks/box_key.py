"""DoorKey with the key hidden in a box."""

from typing import Any

from minigrid.core.world_object import Box
from minigrid.envs import DoorKeyEnv


class BoxKeyEnv(DoorKeyEnv):
    """Open the box, take the key that was in it, unlock the door and reach the goal.

    The layout, the mission, the reward and the limit of ``10 * size**2`` steps are DoorKey's.

    :param size: Side of the grid, outer walls included.
    :param key_outside: The semantic modification: the key is outside the box, and the box is empty.
    """

    def __init__(self, size: int = 8, key_outside: bool = False, **kwargs: Any) -> None:
        self.key_outside = key_outside
        super().__init__(size=size, **kwargs)

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)
        items: dict[str, Any] = {cell.type: cell for cell in self.grid.grid if cell is not None}
        if self.key_outside:
            dividing_wall = items["door"].cur_pos[0]
            self.place_obj(Box("grey"), size=(dividing_wall, height))
        else:
            self.put_obj(Box("grey", contains=items["key"]), *items["key"].cur_pos)
