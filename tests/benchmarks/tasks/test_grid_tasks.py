import fnmatch

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

import glassrl.benchmarks  # noqa: F401

# The rows of the GALOIS paper's tables 1 and 2.
TASKS = [
    *((name, size) for name in ("DoorKey", "BoxKey", "MultiRoom") for size in range(8, 21, 2)),
    *(("UnlockPickup", size) for size in range(6, 19, 2)),
    ("BoxKeySemMod", 8),
    ("UnlockPickupSemMod", 6),
]


def create_env(name, size, seed=0):
    env = gym.make(f"GlassRL/{name}-{size}x{size}-v0").unwrapped
    env.reset(seed=seed)
    return env


def find_objects(env, kind):
    return [cell for cell in env.grid.grid if cell is not None and cell.type == kind]


def test_every_row_of_both_tables_is_registered():
    registered = fnmatch.filter(gym.registry, "GlassRL/*-*x*-v0")
    assert set(registered) == {f"GlassRL/{name}-{size}x{size}-v0" for name, size in TASKS}


@pytest.mark.parametrize(("name", "size"), TASKS)
def test_passes_the_checker_with_the_stated_limit(name, size):
    env = create_env(name, size)
    check_env(env, skip_render_check=True, skip_close_check=True)
    per_cell = 8 if name.startswith("UnlockPickup") else 10
    assert env.max_steps == (80 if name == "MultiRoom" else per_cell * size**2)


@pytest.mark.parametrize(("name", "size"), [("DoorKey", 8), ("UnlockPickup", 6)])
def test_training_size_is_minigrids_own_task(name, size):
    reference_env = gym.make("MiniGrid-DoorKey-8x8-v0" if size == 8 else "MiniGrid-UnlockPickup-v0")
    for seed in range(10):
        reference_env.reset(seed=seed)
        ours = create_env(name, size, seed)
        assert (ours.hash(), ours.max_steps) == (
            reference_env.unwrapped.hash(),
            reference_env.unwrapped.max_steps,
        )


@pytest.mark.parametrize("seed", range(10))
def test_box_key_hides_the_key_and_its_modification_does_not(seed):
    hidden, outside = create_env("BoxKey", 8, seed), create_env("BoxKeySemMod", 8, seed)
    assert not find_objects(hidden, "key")
    assert find_objects(hidden, "box")[0].contains.color == find_objects(hidden, "door")[0].color
    (box,), (key,), (door,) = (find_objects(outside, kind) for kind in ("box", "key", "door"))
    assert box.contains is None
    assert max(box.cur_pos[0], key.cur_pos[0]) < door.cur_pos[0]


def test_modified_unlock_pickup_has_an_open_door_and_no_key():
    env = create_env("UnlockPickupSemMod", 6)
    assert not find_objects(env, "key")
    assert [door.is_open for door in find_objects(env, "door")] == [True]


def test_multi_room_has_its_three_doors_in_every_order():
    orders = set()
    for seed in range(40):
        env = create_env("MultiRoom", 8, seed)
        orders.add(tuple(env.grid.get(*room.entryDoorPos).color for room in env.rooms[1:]))
    assert len(orders) == 6
    assert all(sorted(order) == ["blue", "red", "yellow"] for order in orders)
