"""The objects that a mission names are those that BabyAI's verifier accepts."""

import gymnasium as gym
import numpy as np
import pytest

from glassrl.wrappers import MiniGridValuation
from glassrl.wrappers.minigrid.cells import COLOR, TYPE
from glassrl.wrappers.minigrid.mission import matches_phrase, parse_mission
from support.grids import observe_grid


def test_parse_mission_returns_phrases_in_execution_order():
    phrases, colors = parse_mission("Open the blue door after you pick up a red key on your left")
    assert phrases.tolist() == [[5, 0, 3], [4, 2, -1]] and colors == 0b101
    assert parse_mission("go to an object")[0].tolist() == [[-1, -1, -1]]


def list_descriptions(instruction):
    """The verifier's object descriptions, in the order in which they have to be acted on."""
    if hasattr(instruction, "instr_a"):
        parts = [instruction.instr_a, instruction.instr_b]
        parts = parts[::-1] if type(instruction).__name__ == "AfterInstr" else parts
        return [description for part in parts for description in list_descriptions(part)]
    names = ("desc", "desc_move", "desc_fixed")
    return [getattr(instruction, name) for name in names if hasattr(instruction, name)]


@pytest.mark.parametrize("view", ["full", "partial"])
@pytest.mark.parametrize("level", ["SynthLoc", "SynthSeq", "PickupLoc", "OpenDoorLoc"])
def test_phrases_match_the_objects_of_the_verifier(level, view):
    env = MiniGridValuation(gym.make(f"BabyAI-{level}-v0"), view)
    world, rng, match_count = env.unwrapped, np.random.default_rng(0), 0
    for seed in range(10, 25):
        env.reset(seed=seed)
        if not any(description.loc for description in list_descriptions(world.instrs)):
            continue
        for action in rng.choice([0, 1, 2, 2, 2, 3, 3, 4, 5], 120):
            env.step(action)
        grid, offset = env._view.map, np.subtract(env._view.pose[:2], world.agent_pos)
        phrases = parse_mission(world.mission)[0]
        for phrase, description in zip(phrases, list_descriptions(world.instrs), strict=True):
            for position in np.ndindex(world.width, world.height):
                item, (x, y) = world.grid.get(*position), position + offset
                if (
                    item is None
                    or item.type == "wall"
                    or not 0 <= min(x, y) <= max(x, y) < len(grid)
                ):
                    continue
                if tuple(grid[x, y, [TYPE, COLOR]]) == item.encode()[:2]:  # It has been seen.
                    is_match = matches_phrase(grid[x], y, phrase)
                    assert is_match == (item in description.obj_set), world.mission
                    match_count += is_match and description.loc is not None
    assert match_count > 0


@pytest.mark.parametrize("view", ["full", "partial"])
@pytest.mark.parametrize(
    ("row", "mission", "actions", "is_named_by_version"),
    [
        (".>Do", "go to the ball in front of you", "toggle", {1: True, 2: False}),
        (".>o.", "go to the ball in front of you", "pickup left left drop", {1: False, 2: True}),
        (".>o.", "go to the ball behind you", "pickup left left drop", {1: True, 2: False}),
    ],
)
def test_location_is_the_initial_one_in_the_start_room(
    view, row, mission, actions, is_named_by_version
):
    for version, is_named in is_named_by_version.items():
        atoms, _ = observe_grid(
            row, mission=mission, view=view, actions=actions.split(), version=version
        )
        assert "ball(ball1)" in atoms and ("named(ball1)" in atoms) == is_named
