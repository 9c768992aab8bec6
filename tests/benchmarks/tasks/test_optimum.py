import copy

import gymnasium as gym
import pytest

from glassrl.benchmarks.tasks import GRID_TASKS, optimal_plan, optimal_return, optimal_returns

BOUNDARY_SIZES = sorted(
    {(name, sizes[end]) for name, (_, sizes, _) in GRID_TASKS.items() for end in (0, -1)}
)


@pytest.mark.parametrize(("name", "size"), BOUNDARY_SIZES)
def test_replaying_the_plan_gives_the_optimal_return(name, size):
    env_id = f"GlassRL/{name}-{size}x{size}-v0"
    env = gym.make(env_id)
    for seed, expected in enumerate(optimal_returns(env_id, range(20))):
        env.reset(seed=seed)
        outcomes = [env.step(action)[1:3] for action in optimal_plan(env)]
        assert outcomes == [(0, False)] * (len(outcomes) - 1) + [(expected, True)]


def find_min_steps_by_bfs(base_env):
    """Breadth-first search in which MiniGrid itself plays every action."""
    base_env.gen_obs = lambda: None

    def get_state():
        doors = tuple((door.is_open, door.is_locked) for door in all_doors)
        pose = tuple(base_env.agent_pos), base_env.agent_dir
        return pose, base_env.carrying, tuple(base_env.grid.grid), doors

    def set_state(state):
        (base_env.agent_pos, base_env.agent_dir), base_env.carrying, cells, doors = state
        base_env.grid.grid, base_env.step_count = list(cells), 0
        for door, flags in zip(all_doors, doors, strict=True):
            door.is_open, door.is_locked = flags

    all_doors = [cell for cell in base_env.grid.grid if cell is not None and cell.type == "door"]
    layer, visited, depth = {get_state()}, set(), 0
    while layer:
        visited |= layer
        next_layer, depth = set(), depth + 1
        for state in layer:
            for action in range(6):
                set_state(state)
                if base_env.step(action)[1] > 0:
                    return depth
                next_layer.add(get_state())
        layer = next_layer - visited
    return None


@pytest.mark.parametrize(
    ("env_id", "size"),
    [
        ("DoorKey-8x8", 7),
        ("BoxKey-8x8", 6),
        ("BoxKeySemMod-8x8", 6),
        ("UnlockPickup-6x6", 5),
        ("UnlockPickup-6x6", 6),
        ("UnlockPickupSemMod-6x6", 6),
        ("MultiRoom-8x8", 5),
    ],
)
def test_no_sequence_of_real_actions_is_shorter(env_id, size):
    env = gym.make(f"GlassRL/{env_id}-v0", size=size)
    for seed in range(12):
        env.reset(seed=seed)
        assert len(optimal_plan(env)) == find_min_steps_by_bfs(copy.deepcopy(env.unwrapped))


def test_a_plan_longer_than_the_limit_has_zero_return():
    env = gym.make("GlassRL/DoorKey-8x8-v0", max_steps=3)
    env.reset(seed=0)
    assert optimal_return(env) == 0


@pytest.mark.parametrize("env_id", ["CartPole-v1", "MiniGrid-BlockedUnlockPickup-v0"])
def test_other_tasks_have_no_optimum(env_id):
    assert optimal_returns(env_id, [0]) is None
    with pytest.raises(ValueError, match="no exact search"):
        optimal_plan(gym.make(env_id))


def test_a_started_episode_is_rejected():
    env = gym.make("GlassRL/DoorKey-8x8-v0")
    env.reset(seed=0)
    env.step(0)
    with pytest.raises(ValueError, match="reset"):
        optimal_plan(env)
