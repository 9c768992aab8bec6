"""The geometry kernels, on maps small enough to solve on paper."""

import numpy as np
import pytest
from minigrid.core.actions import Actions

from glassrl.wrappers.minigrid.cells import classify_object
from glassrl.wrappers.minigrid.paths import find_paths, is_on_side, would_block
from support.grids import OBJECT_FACTORIES

HEIGHT = 5


def build_grid(*rows):
    """A flattened map of three rows inside walls. The cell at (x, y) has the index 5 * x + y."""
    symbols = np.pad([list(row) for row in rows], 1, constant_values="#").T.ravel()
    objects = [None if symbol == "." else OBJECT_FACTORIES[symbol]() for symbol in symbols]
    return np.array([(*classify_object(item, 2), 0) for item in objects], np.uint8)


def test_find_paths_counts_turns_and_moves():
    paths = find_paths(build_grid("..k", ".##", "o##"), 4 * 6, HEIGHT)  # At (1, 1), facing east.
    routes = {cell: (distance, action) for cell, distance, action in paths.tolist()}
    assert routes[11][0] == 0
    assert routes[16] == (1, Actions.forward)
    assert routes[8] == (2, Actions.right)
    assert routes[5] == (1, Actions.left)
    assert 21 not in routes and (np.diff(paths[:, 1]) >= 0).all()


def test_is_on_side_is_relative_to_the_direction():
    pose = 4 * 12 + 3  # At (2, 2), facing north; cell 16 is to the north-east.
    assert [is_on_side(16, pose, side, HEIGHT) for side in range(4)] == [True, True, False, False]
    assert [is_on_side(13, pose, side, HEIGHT) for side in range(4)] == [False, False, True, False]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (("...", "...", "..."), False),
        (("###", "...", "###"), True),
        (("...", "..D", "..."), True),
        (("..#", "..k", "..#"), True),
        (("...", "..k", "..."), False),
    ],
)
def test_would_block_at_the_center(rows, expected):
    assert would_block(build_grid(*rows), 12, HEIGHT) == expected
