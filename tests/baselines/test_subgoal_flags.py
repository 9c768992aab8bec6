import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from glassrl.baselines import MiniGridObjects, SubgoalFlags
from glassrl.benchmarks.tasks import optimal_plan
from glassrl.wrappers import MiniGridValuation, SubtaskReward


def collect_optimal_flags(env, seed):
    observations = [env.reset(seed=seed)[0]]
    observations += [env.step(action)[0] for action in optimal_plan(env)]
    return np.array(observations)[:, -len(env.subgoals) :]


@pytest.mark.parametrize("encode", [MiniGridObjects, MiniGridValuation])
@pytest.mark.parametrize("name", ["DoorKey-8x8", "BoxKey-8x8", "UnlockPickup-6x6"])
def test_an_optimal_episode_reaches_the_plans_subgoals_one_by_one(name, encode):
    env = SubgoalFlags(encode(gym.make(f"GlassRL/{name}-v0")))
    for seed in range(3):
        stages = np.unique(collect_optimal_flags(env, seed), axis=0)
        n = len(env.subgoals)
        np.testing.assert_array_equal(stages, np.tri(n + 1, n, -1))


def test_multi_room_flags_follow_the_doors_colours():
    env = SubgoalFlags(MiniGridObjects(SubtaskReward(gym.make("GlassRL/MultiRoom-8x8-v0"))))
    for seed in range(5):
        order = np.argsort(collect_optimal_flags(env, seed).argmax(axis=0))
        doors = [env.unwrapped.grid.get(*room.entryDoorPos) for room in env.unwrapped.rooms[1:]]
        assert [env.subgoals[i] for i in order] == [*(f"{d.color} door" for d in doors), "goal"]


@pytest.mark.filterwarnings("ignore:.*WARN")
def test_passes_the_checker_with_a_users_subgoals():
    env = SubgoalFlags(MiniGridObjects(gym.make("MiniGrid-Unlock-v0")), ["key", "goal"])
    check_env(env, skip_render_check=True)


@pytest.mark.parametrize(
    ("subgoals", "message"),
    [
        (None, "gives no subgoals for 'MiniGrid-BlockedUnlockPickup-v0'"),
        (["keys", "goal"], "did you mean 'key'"),
        (["key"], "includes 'goal'"),
        ("goal", "must be a list"),
    ],
)
def test_bad_subgoals_are_rejected(subgoals, message):
    with pytest.raises(ValueError, match=message):
        SubgoalFlags(MiniGridObjects(gym.make("MiniGrid-BlockedUnlockPickup-v0")), subgoals)


@pytest.mark.parametrize("env_id", ["MiniGrid-DoorKey-5x5-v0", "CartPole-v1"])
def test_needs_an_encoded_minigrid_env(env_id):
    with pytest.raises(ValueError, match="under MiniGridObjects or MiniGridValuation"):
        SubgoalFlags(gym.make(env_id))
