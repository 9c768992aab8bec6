"""Compiled geometry on a flattened map: shortest paths, relative directions and blocking."""

import numpy as np

from glassrl.wrappers.compilation import compiled
from glassrl.wrappers.minigrid import cells
from glassrl.wrappers.minigrid.cells import DOOR, KIND, PASSABLE, Map

DX, DY = (1, 0, -1, 0), (0, 1, 0, -1)


@compiled
def get_neighbor(cell: int, direction: int, height: int) -> int:
    """The cell adjacent to ``cell`` in ``direction``, which is taken modulo 4."""
    return cell + DX[direction & 3] * height + DY[direction & 3]


@compiled
def is_item(kind: int) -> bool:
    """Whether ``kind`` is that of an object other than a door or a goal."""
    return cells.KEY <= kind <= cells.BOX or kind == cells.FIXTURE


@compiled
def is_on_side(cell: int, pose: int, side: int, height: int) -> bool:
    """Whether ``cell`` is in the half-plane ``side`` quarter turns to the right of ``pose``."""
    origin, direction = pose // 4, (pose + side) % 4
    dx, dy = cell // height - origin // height, cell % height - origin % height
    return dx * DX[direction] + dy * DY[direction] > 0


@compiled
def would_block(grid: Map, cell: int, height: int) -> bool:
    """Whether an object dropped on the empty ``cell`` may cut off a door, an object or a path."""
    passage_count = exit_count = door_count = 0
    for direction in range(4):
        neighbor = get_neighbor(cell, direction, height)
        kind = grid[neighbor, KIND]
        door_count += kind == DOOR
        if grid[neighbor, PASSABLE]:
            exit_count += 1
            corner = get_neighbor(neighbor, direction + 1, height)
            next_neighbor = get_neighbor(cell, direction + 1, height)
            passage_count += not (grid[corner, PASSABLE] and grid[next_neighbor, PASSABLE])
        elif kind in (cells.UNSEEN, DOOR):
            return True
        elif is_item(kind) or kind == cells.GOAL:
            approach_count = 0
            for side in range(4):
                approach_count += grid[get_neighbor(neighbor, side, height), PASSABLE]
            if approach_count < 2:
                return True
    return passage_count > 1 or (door_count > 0 and exit_count > 1)


@compiled
def find_paths(grid: Map, start_pose: int, height: int) -> np.ndarray:
    """Breadth-first search: (cell, distance, first action) for each cell that can be faced."""
    distances = np.full(4 * len(grid), -1, np.int32)
    first_actions = np.empty(4 * len(grid), np.int8)
    queue = np.empty(4 * len(grid), np.int64)
    is_faced = np.zeros(len(grid), np.bool_)
    paths = np.empty((len(grid), 3), np.int64)
    queue[0], distances[start_pose], first_actions[start_pose] = start_pose, 0, 0
    head, tail, path_count = 0, 1, 0
    while head < tail:
        pose = queue[head]
        head += 1
        direction = pose & 3
        front = get_neighbor(pose >> 2, direction, height)
        if not is_faced[front]:
            is_faced[front] = True
            paths[path_count, 0], paths[path_count, 1] = front, distances[pose]
            paths[path_count, 2] = first_actions[pose]
            path_count += 1
        forward = 4 * front + direction if grid[front, PASSABLE] else pose
        left, right = pose - direction + (pose + 3 & 3), pose - direction + (pose + 1 & 3)
        for action, next_pose in ((2, forward), (0, left), (1, right)):
            if distances[next_pose] < 0:
                distances[next_pose] = distances[pose] + 1
                first_actions[next_pose] = action if pose == start_pose else first_actions[pose]
                queue[tail] = next_pose
                tail += 1
    return paths[:path_count]
