import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from minigrid.core.world_object import Key, Lava
from stable_baselines3.common.preprocessing import is_image_space

import glassrl.benchmarks  # noqa: F401
from glassrl.baselines import MiniGridObjects
from glassrl.baselines.minigrid_objects import NEIGHBOR_OFFSETS, SLOT_WIDTH


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("name", ["BoxKey-20x20", "UnlockPickup-18x18", "MultiRoom-20x20"])
def test_one_flat_space_for_every_task_and_size(name):
    env = MiniGridObjects(gym.make(f"GlassRL/{name}-v0"))
    check_env(env, skip_render_check=True)
    smallest = MiniGridObjects(gym.make("MiniGrid-DoorKey-5x5-v0"))
    assert env.observation_space == smallest.observation_space
    assert not is_image_space(env.observation_space)


@pytest.mark.parametrize(
    ("direction", "ahead", "right"), [(0, 2, -1), (1, -1, -2), (2, -2, 1), (3, 1, 2)]
)
def test_positions_are_in_the_agents_own_frame(direction, ahead, right):
    env = MiniGridObjects(gym.make("MiniGrid-Empty-16x16-v0"))
    env.reset(seed=0)
    base_env = env.unwrapped
    base_env.agent_pos, base_env.agent_dir = (5, 5), direction
    base_env.put_obj(Key("green"), 7, 4)
    base_env.put_obj(Key("red"), 10, 10)
    base_env.put_obj(Lava(), 3, 6)
    vector = env.observation(None)
    offsets = [ahead / (abs(ahead) + 2), right / (abs(right) + 2)]
    np.testing.assert_allclose(vector[:SLOT_WIDTH], [1, *offsets, 0, 0, 0, 0, 1, 0, 0, 0, 0])
    nearby = zip(NEIGHBOR_OFFSETS, vector[-len(NEIGHBOR_OFFSETS) :], strict=True)
    assert {cell: v for cell, v in nearby if v} == {(ahead, right): 1, (-ahead, -right): -1}


def test_different_states_have_different_observations():
    env = MiniGridObjects(gym.make("MiniGrid-DoorKey-5x5-v0", max_steps=10**6))
    env.reset(seed=0)
    env.action_space.seed(0)
    observed_states = {
        (env.step(env.action_space.sample())[0].tobytes(), env.unwrapped.hash())
        for _ in range(1000)
    }
    assert len(dict(observed_states)) == len(observed_states) > 20


def test_rejects_other_domains():
    with pytest.raises(ValueError, match="needs a MiniGrid env"):
        MiniGridObjects(gym.make("CartPole-v1"))
