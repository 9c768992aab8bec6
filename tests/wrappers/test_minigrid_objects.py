"""Custom objects are classified by their capabilities, and every goal is listed."""

import numpy as np
import pytest
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from minigrid.core.world_object import Box, Door, Floor, Key, Wall, WorldObj

from glassrl.wrappers import MiniGridValuation
from support.grids import ReplayEnv, TextGridEnv, observe_grid

each_view = pytest.mark.parametrize("view", ["full", "partial"])


def make_class(type_name, color="yellow", **results):
    """A ``WorldObj`` subclass in which each method named in ``results`` returns that value."""
    methods = {name: lambda *_, result=result: result for name, result in results.items()}
    methods["__init__"] = lambda self: WorldObj.__init__(self, type_name, color)
    return type("Custom", (WorldObj,), methods)


def get_listed_objects(*rows, **kwargs):
    distances = observe_grid(*rows, **kwargs)[1]
    return {slot: distance for slot, distance in distances.items() if "unexplored" not in slot}


class Gate(WorldObj):
    """Opens when toggled, and shows that in its color."""

    def __init__(self):
        super().__init__("wall", "red")

    def can_overlap(self):
        return self.color == "green"

    def toggle(self, env, pos):
        self.color = "green"


class SecretGate(Gate):
    """Looks the same when it is open."""

    def encode(self):
        return OBJECT_TO_IDX["wall"], COLOR_TO_IDX["red"], 0


@each_view
@pytest.mark.parametrize(
    ("custom_class", "expected"),
    [
        (make_class("ball", can_overlap=True), {"fixture1": 0, "goal1": 2}),
        (make_class("wall", can_overlap=True), {"goal1": 2}),
        (type("Rug", (Floor,), {}), {"goal1": 2}),
        (type("Window", (Wall,), {"see_behind": lambda self: True}), {}),
        (make_class("floor"), {}),
        (make_class("key"), {"fixture1": 0}),
        (make_class("wall", can_pickup=True), {"ball1": 0}),
        (make_class("ball", can_pickup=True, can_overlap=True), {"ball1": 0, "goal1": 2}),
        (make_class("ball", can_pickup=True, toggle=True), {"box1": 0}),
        (make_class("box", toggle=True), {"box1": 0}),
        (make_class("ball", toggle=True), {"door1": 0}),
        (make_class("door"), {"door1": 0}),
        (make_class("lava", can_overlap=True), {}),
        (type("Crowbar", (Key,), {}), {"key1": 0}),
    ],
)
def test_object_is_classified_by_its_capabilities(view, custom_class, expected):
    assert get_listed_objects(">?.G", view=view, custom_class=custom_class) == expected


@each_view
def test_agent_is_tracked_through_an_opaque_walkable_tile(view):
    curtain = make_class("floor", can_overlap=True, see_behind=False)
    objects = get_listed_objects(">?..G", view=view, custom_class=curtain, actions=["forward"] * 2)
    assert objects == {"goal1": 1}


@each_view
def test_toggled_object_becomes_passable(view):
    assert "closed(door1)" in observe_grid(">?.G", view=view, custom_class=Gate)[0]
    atoms, distances = observe_grid(">?.G", view=view, custom_class=Gate, actions=["toggle"])
    assert "open(door1)" in atoms and distances["goal1"] == 2


@each_view
def test_door_subclass_is_passable_when_can_overlap_says_so(view):
    class SwingDoor(Door):
        def can_overlap(self):
            return True

        see_behind = can_overlap

    objects = get_listed_objects(">?.G", view=view, custom_class=lambda: SwingDoor("red"))
    assert objects == {"door1": 0, "goal1": 2}


@each_view
def test_new_type_and_color_are_named_when_revealed_and_carried(view, monkeypatch):
    monkeypatch.setitem(OBJECT_TO_IDX, "gem", 11)
    monkeypatch.setitem(COLOR_TO_IDX, "pink", 6)
    gem = make_class("gem", "pink", can_pickup=True)
    arguments = {"view": view, "custom_class": lambda: Box("red", gem())}
    atoms, distances = observe_grid(
        ">?", "o.", mission="get the pink gem", actions=["toggle"], **arguments
    )
    assert distances["ball1"] == 0 and "ball(ball2)" in atoms
    assert {atom for atom in atoms if atom.startswith("named(")} == {"named(ball1)"}
    assert "carrying" in observe_grid(">?", actions=["toggle", "pickup"], **arguments)[0]


@pytest.mark.parametrize(
    ("custom_class", "actions"),
    [(make_class("ball", "green", can_overlap=True), []), (SecretGate, ["toggle"])],
)
def test_partial_view_refuses_objects_with_one_encoding_and_two_behaviors(custom_class, actions):
    arguments = {"custom_class": custom_class, "actions": actions}
    assert get_listed_objects(">?o", **arguments)["ball1"] == 1
    with pytest.raises(ValueError, match=r"can't tell a \w+ from a \w+ .* view='full'"):
        observe_grid(">?o", view="partial", **arguments)


def test_partial_view_without_a_grid_refuses_an_unknown_code():
    env = TextGridEnv([">."])
    observation = env.reset(seed=0)[0] | {"image": np.full((7, 7, 3), 40, np.uint8)}
    with pytest.raises(ValueError, match="image has an object"):
        MiniGridValuation(ReplayEnv(env, [observation]), "partial").reset()


@each_view
@pytest.mark.parametrize(
    ("mission", "expected_named"),
    [
        ("get to the blue goal square", {"named(goal3)"}),
        ("get to the goal", {"named(goal1)", "named(goal2)", "named(goal3)"}),
    ],
)
def test_nearest_goal_of_each_color_is_listed(view, mission, expected_named):
    rows = ">.....", "#GGR#B"
    atoms, distances = observe_grid(*rows, mission=mission, view=view, actions=["forward"])
    assert [distances[f"goal{rank}"] for rank in (1, 2, 3)] == [1, 3, 5]
    assert "goal4" not in distances
    assert {atom for atom in atoms if atom.startswith("named(")} == expected_named
