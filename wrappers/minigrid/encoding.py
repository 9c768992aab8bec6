"""Compiled kernels that encode a map as a valuation vector."""

from collections import namedtuple
from typing import Any

import numpy as np
from minigrid.core.constants import OBJECT_TO_IDX

from glassrl.wrappers.compilation import compiled
from glassrl.wrappers.minigrid import cells, paths
from glassrl.wrappers.minigrid.atoms import FACTS, PROPERTIES, build_vocabulary
from glassrl.wrappers.minigrid.cells import COLOR, DOOR, EMPTY, GOAL, KEY, KIND, UNSEEN, Map
from glassrl.wrappers.minigrid.mission import matches_phrase
from glassrl.wrappers.minigrid.paths import get_neighbor, is_item, is_on_side
from glassrl.wrappers.vocabulary import CLOSENESS, PRESENT, SLOT_HEADER

_to_int64: Any = np.int64  # In a kernel, int() of a uint8 is a uint8.
_make_tuple_type: Any = namedtuple

_PROPERTY_COUNT = len(PROPERTIES)
_FACT_INDEX = _make_tuple_type("FactIndices", FACTS)(*range(len(FACTS)))
_BIT = _make_tuple_type("PropertyBits", PROPERTIES)(*(1 << bit for bit in range(_PROPERTY_COUNT)))
_VOCABULARY = build_vocabulary("full")
_VECTOR_SIZE = len(_VOCABULARY.feature_names)
_KIND_CODES = {**OBJECT_TO_IDX, "floor": EMPTY, "unexplored": UNSEEN, "fixture": cells.FIXTURE}
_SLOT_KINDS = np.array([_KIND_CODES[kind] for kind, _ in _VOCABULARY.slots])
_SLOT_STARTS = np.array([start for _, start in _VOCABULARY.slots])
_AT_OFFSET, _PATH_OFFSET, _TARGET_OFFSET = (
    SLOT_HEADER + _VOCABULARY.slot_atoms.index(atom) for atom in ("at", "path_left", "target_ahead")
)


@compiled
def _compute_properties(
    grid: Map, cell: int, height: int, phrases: np.ndarray, fitting: int, mentioned: int
) -> int:
    """An object's property bits. ``fitting`` and ``mentioned`` are bit masks of colors."""
    kind, color, state = grid[cell, KIND], _to_int64(grid[cell, COLOR]), grid[cell, cells.STATE]
    properties = _BIT.mentioned if mentioned >> color & 1 else 0
    if kind == DOOR:
        not_open_bit = _BIT.closed if state == cells.CLOSED else _BIT.locked
        properties |= _BIT.open if state == cells.OPEN else not_open_bit
    elif kind != GOAL and not grid[cell, cells.PASSABLE]:
        for direction in range(4):
            if grid[get_neighbor(cell, direction, height), KIND] == DOOR:
                properties |= _BIT.blocks
    if (kind == KEY or properties & _BIT.locked) and fitting >> color & 1:
        properties |= _BIT.fits
    for index in range(len(phrases)):
        if matches_phrase(grid, cell, phrases[index]):
            properties |= _BIT.named | (_BIT.named_first if index == 0 else 0)
    return properties


@compiled
def _set_reach_facts(vector: np.ndarray, kind: int, properties: int) -> None:
    for index, is_true in (
        (_FACT_INDEX.reach_goal, kind == GOAL),
        (_FACT_INDEX.reach_named, properties & _BIT.named != 0),
        (_FACT_INDEX.reach_fitting_key, kind == KEY and properties & _BIT.fits != 0),
        (_FACT_INDEX.reach_box, kind == cells.BOX),
        (_FACT_INDEX.reach_closed_door, properties & _BIT.closed != 0),
        (_FACT_INDEX.reach_locked_door, properties & _BIT.locked != 0),
        (_FACT_INDEX.reach_unlockable_door, kind == DOOR and properties & _BIT.fits != 0),
        (_FACT_INDEX.reach_blocker, properties & _BIT.blocks != 0),
        (_FACT_INDEX.reach_unexplored, kind == UNSEEN),
    ):
        if is_true:
            vector[index] = 1


@compiled
def _allocate_slot(signatures: np.ndarray, kind: int, signature: int) -> int:
    """The start of the next free slot of ``kind``; -1 if none is free or one has ``signature``."""
    for slot in range(len(signatures)):
        if _SLOT_KINDS[slot] == kind and signatures[slot] == signature:
            break
        if _SLOT_KINDS[slot] == kind and signatures[slot] < 0:
            signatures[slot] = signature
            return _SLOT_STARTS[slot]
    return -1


@compiled
def encode_map(
    map_array: Map, pose: int, carried: int, carried_color: int, phrases: np.ndarray, mentioned: int
) -> np.ndarray:
    """The latest version's vector. ``carried`` is a kind, and ``mentioned`` a mask of colors."""
    height, grid = map_array.shape[1], map_array.reshape(-1, map_array.shape[2])
    vector = np.zeros(_VECTOR_SIZE, np.float32)
    routes = paths.find_paths(grid, pose, height)
    locked_colors = 0
    for cell in range(len(grid)):
        if grid[cell, KIND] == DOOR and grid[cell, cells.STATE] == cells.LOCKED:
            locked_colors |= 1 << _to_int64(grid[cell, COLOR])
    key_colors = 1 << carried_color if carried == KEY else 0
    vector[_FACT_INDEX.carrying] = needs_floor = carried != EMPTY
    vector[_FACT_INDEX.carrying_key] = key_colors != 0
    vector[_FACT_INDEX.carrying_fitting_key] = key_colors & locked_colors != 0
    vector[_FACT_INDEX.exists_locked_door] = locked_colors != 0
    vector[_FACT_INDEX.front_clear] = grid[routes[0, 0], cells.PASSABLE]

    signatures = np.full(len(_SLOT_KINDS), -1, np.int64)
    needs_floor_beside_named = needs_floor and len(phrases) > 1
    for index in range(len(routes)):
        cell, distance, first_action = routes[index, 0], routes[index, 1], routes[index, 2]
        kind, properties = _to_int64(grid[cell, KIND]), 0
        if kind == EMPTY:
            for direction in range(4 if needs_floor_beside_named else 0):
                neighbor = get_neighbor(cell, direction, height)
                if is_item(grid[neighbor, KIND]) and matches_phrase(grid, neighbor, phrases[-1]):
                    properties, needs_floor_beside_named = _BIT.beside_named, False
            if not properties:
                if not needs_floor or paths.would_block(grid, cell, height):
                    continue
                needs_floor = False
        elif is_item(kind) or kind in (DOOR, GOAL):
            fitting = key_colors if kind == DOOR else locked_colors
            properties = _compute_properties(grid, cell, height, phrases, fitting, mentioned)
        elif kind != UNSEEN:
            continue
        _set_reach_facts(vector, kind, properties)
        # Of objects with equal properties only the nearest is listed, and of goals one per color.
        goal_color = _to_int64(grid[cell, COLOR]) if kind == GOAL else 0
        start = _allocate_slot(signatures, kind, properties | goal_color << _PROPERTY_COUNT)
        if start >= 0:
            vector[start + PRESENT], vector[start + CLOSENESS] = 1, 1 / (1 + distance)
            for bit in range(_PROPERTY_COUNT):
                vector[start + SLOT_HEADER + bit] = properties >> bit & 1
            vector[start + (_PATH_OFFSET + first_action if distance else _AT_OFFSET)] = 1
            for side in range(4):
                vector[start + _TARGET_OFFSET + side] = is_on_side(cell, pose, side, height)
    return vector
