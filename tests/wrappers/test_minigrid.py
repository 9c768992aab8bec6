import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from minigrid.core.actions import Actions
from minigrid.wrappers import (
    FullyObsWrapper,
    ImgObsWrapper,
    MoveActionWrapper,
    NoDeath,
    ViewSizeWrapper,
)

from glassrl.agents import GALOIS
from glassrl.wrappers import MiniGridValuation
from glassrl.wrappers.minigrid.cells import COLOR, STATE, TYPE
from support.grids import DOOR_KEY_RULES, ReplayEnv, TextGridEnv, grid, observe_grid, returns

DOOR_KEY = "MiniGrid-DoorKey-8x8-v0"
OBSTACLES = "MiniGrid-Dynamic-Obstacles-8x8-v0"
VIEWS = ["full", "partial"]


def test_lists_reachable_objects_with_their_paths():
    atoms, distances = observe_grid(">..LG", "k..##")
    assert distances == {"door1": 2, "key1": 1}
    assert atoms == {
        *("reach_fitting_key", "reach_locked_door", "exists_locked_door", "front_clear"),
        *("door(door1)", "locked(door1)", "path_ahead(door1)", "target_ahead(door1)"),
        *("key(key1)", "fits(key1)", "path_right(key1)", "target_right(key1)"),
    }


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("key", "fits"), [("k", True), ("j", False)])
def test_a_door_fits_only_the_carried_key_of_its_color(view, key, fits):
    atoms, _ = observe_grid(f">{key}L", view=view, actions=["pickup", "forward"])
    assert {"carrying", "carrying_key", "at(door1)"} <= atoms
    assert ("fits(door1)" in atoms) == ("carrying_fitting_key" in atoms) == fits


def test_opening_a_door_makes_objects_behind_it_reachable():
    assert "goal1" not in observe_grid(">D.G")[1]
    atoms, distances = observe_grid(">D.G", actions=["toggle"])
    assert {"open(door1)", "reach_goal"} <= atoms and distances["goal1"] == 2


def test_paths_avoid_lava():
    atoms, distances = observe_grid(">~G", "...")
    assert "path_right(goal1)" in atoms and distances["goal1"] == 6


def test_listed_floor_cell_blocks_no_door():
    _, distances = observe_grid("#....", "#....", ">k.D.", "#....", actions=["pickup", "forward"])
    assert distances["floor1"] > 0


@pytest.mark.parametrize(
    ("mission", "expected"),
    [
        ("pick up the green ball", {"named(ball1)", "named_first(ball1)"}),
        ("pick up the red ball", set()),
        ("go to the object on your right", {"named(box1)", "named_first(box1)"}),
        ("go to a key after you go to a box", {"named(key1)", "named(box1)", "named_first(box1)"}),
    ],
)
def test_the_mission_names_objects(mission, expected):
    atoms, _ = observe_grid("..k", ">.o", "..b", mission=mission)
    assert {atom for atom in atoms if atom.startswith("named")} == expected


def test_slots_hold_the_nearest_objects_with_distinct_properties():
    assert observe_grid(">......", "..o.o.o")[1] == {"ball1": 3}
    atoms, distances = observe_grid(
        ">..........", "#k#j#k#j###", "#L#D#######", mission="the blue key"
    )
    assert distances == {"key1": 2, "key2": 4, "key3": 6} and "fits(key3)" in atoms


def test_partial_view_lists_unexplored_cells_and_remembers_objects():
    corridor = "G.>" + "." * 8
    atoms, distances = observe_grid(corridor, view="partial")
    assert "reach_unexplored" in atoms and distances.keys() == {"unexplored1"}
    actions = ["left", "left", "right", "right", *["forward"] * 8]
    atoms, distances = observe_grid(corridor, view="partial", actions=actions)
    assert distances == {"goal1": 11}


@pytest.mark.parametrize("env_id", ["MiniGrid-KeyCorridorS3R3-v0", "BabyAI-PickupLoc-v0"])
def test_partial_view_is_reproduced_from_observations_and_actions(env_id):
    def collect_vectors(env):
        return [env.reset(seed=1)[0], *(env.step(action)[0] for action in actions)]

    actions = np.random.default_rng(0).choice([0, 1, 2, 2, 2, 3, 4, 5], 250)
    raw_env = gym.make(env_id)
    replayed = collect_vectors(
        MiniGridValuation(ReplayEnv(raw_env, collect_vectors(raw_env)), "partial")
    )
    np.testing.assert_array_equal(replayed, collect_vectors(grid(env_id, "partial")))
    assert len(np.unique(replayed, axis=0)) > 10


@pytest.mark.parametrize("view_size", [3, 7])
def test_partial_map_matches_the_grid_after_growing(view_size):
    """The map is padded during the episode, and a forward action into a wall is not a move."""
    rows, actions = (
        ["k>" + "." * 28],
        ["left", "left", "left", "forward", "left", *["forward"] * 35],
    )
    envs = [
        MiniGridValuation(ViewSizeWrapper(TextGridEnv(rows, ""), view_size), view) for view in VIEWS
    ]
    key = envs[0].feature_names.index("key1_closeness")
    for env in envs:
        env.reset(seed=0)
        assert [env.step(Actions[action])[0] for action in actions][-1][key] == np.float32(1 / 31)


@pytest.mark.parametrize(
    "env_id",
    [
        "MiniGrid-ObstructedMaze-2Dlhb-v1",
        "MiniGrid-Dynamic-Obstacles-8x8-v0",
        "BabyAI-GoToLocal-v0",
    ],
)
def test_full_view_matches_the_grid_and_leaves_the_env_unchanged(env_id):
    env, reference_env, rng = grid(env_id), gym.make(env_id), np.random.default_rng(0)
    for seed in range(8):
        env.reset(seed=seed), reference_env.reset(seed=seed)
        for action in rng.integers(env.action_space.n, size=150):
            outcome = env.step(action)[1:4]
            assert outcome == reference_env.step(action)[1:4]
            codes = env._view.map[2:-2, 2:-2, [TYPE, COLOR, STATE]]
            np.testing.assert_array_equal(codes, reference_env.unwrapped.grid.encode())
            if any(outcome[1:]):
                break


def test_inner_wrapper_receives_images():
    images = []
    inner_env = gym.wrappers.TransformObservation(gym.make(DOOR_KEY), images.append, None)
    env = MiniGridValuation(inner_env)
    env.reset(seed=0), env.step(0), env.step(0)
    assert [type(observation) for observation in images] == [dict] * 3


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_passes_gymnasiums_checker_and_can_be_pickled(view):
    check_env(env := grid(DOOR_KEY, view), skip_render_check=True)
    env.reset(seed=0), env.step(0), env.step(0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(env)).step(2)[0], env.step(2)[0])


def test_exploration_rule_solves_door_key_in_the_partial_view():
    env = grid("MiniGrid-DoorKey-16x16-v0", "partial")
    text = DOOR_KEY_RULES.replace("how:", "goto(X) :- unexplored(X).\nhow:")
    assert returns(GALOIS.from_program(text, env), env).min() > 0.9


@pytest.mark.parametrize(
    ("make_env", "view", "message"),
    [
        (lambda: gym.make("CartPole-v1"), "full", "has none"),
        (lambda: ImgObsWrapper(gym.make(DOOR_KEY)), "partial", "image, direction and mission"),
        (lambda: FullyObsWrapper(gym.make(DOOR_KEY)), "partial", "FullyObsWrapper changes"),
        (lambda: MoveActionWrapper(gym.make(OBSTACLES)), "full", "remove MoveActionWrapper"),
        (lambda: gym.make(DOOR_KEY), "local", "'full' or 'partial'"),
        (
            lambda: gym.wrappers.TransformAction(gym.make(DOOR_KEY), int, gym.spaces.Discrete(9)),
            "full",
            "MiniGrid's own actions",
        ),
    ],
)
def test_unsupported_env_raises_with_the_cause(make_env, view, message):
    with pytest.raises(ValueError, match=message):
        MiniGridValuation(make_env(), view)


@pytest.mark.parametrize(
    ("size", "is_replayed"), [("Random-5x5", True), ("8x8", True), ("8x8", False), ("16x16", False)]
)
def test_partial_view_tracks_position_among_moving_obstacles(size, is_replayed):
    """A replay has no grid, so there the position comes from the images alone."""
    raw_env = NoDeath(gym.make(f"MiniGrid-Dynamic-Obstacles-{size}-v0"), ("ball",))
    observations = []
    env = MiniGridValuation(
        ReplayEnv(raw_env, iter(observations)) if is_replayed else raw_env, "partial"
    )
    reference_env = NoDeath(gym.make(raw_env.unwrapped.spec.id), ("ball",))
    world, rng = reference_env.unwrapped, np.random.default_rng(0)
    for seed in range(8):
        observations.append(reference_env.reset(seed=seed)[0])
        env.reset(seed=seed)
        start_position = world.agent_pos
        for action in rng.choice([0, 1, 2, 2, 2], 80):
            observation, _, terminated, truncated, _ = reference_env.step(action)
            observations.append(observation)
            env.step(action)
            offset = np.subtract(env._view.pose, env._view.start_pose)[:2]
            assert tuple(offset + start_position) == tuple(world.agent_pos)
            if terminated or truncated:
                break


@pytest.mark.parametrize("view", VIEWS)
def test_view_follows_a_wrapper_that_replaces_its_env_at_reset(view):
    class AlternateEnvs(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            self.env = TextGridEnv([">" + "." * seed + "G"])
            return self.env.reset(seed=seed)

    env = MiniGridValuation(AlternateEnvs(TextGridEnv([">G"])), view)
    for distance in 2, 4:
        env.reset(seed=distance)
        vector = env.step(Actions.forward)[0]
        assert vector[env.feature_names.index("goal1_closeness")] == 1 / distance
