import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import glassrl.benchmarks  # noqa: F401
from glassrl.baselines import HDQN, MPPS, MiniGridObjects, SubgoalFlags
from glassrl.wrappers import MiniGridValuation, SubtaskReward


def create_flagged_env(env_id="MiniGrid-DoorKey-5x5-v0", encode=MiniGridObjects):
    return SubgoalFlags(encode(gym.make(env_id)))


@pytest.mark.parametrize(
    ("encode", "steps"), [(MiniGridObjects, 20_000), (MiniGridValuation, 8000)]
)
@pytest.mark.parametrize("algorithm", [HDQN, MPPS])
def test_learns_door_key(algorithm, encode, steps):
    env = make_vec_env(lambda: SubtaskReward(create_flagged_env(encode=encode)), 4)
    options = {"train_freq": 1, "batch_size": 64, "seed": 0}
    model = algorithm("MlpPolicy", env, device="cpu", **options).learn(steps)
    evaluation_env = make_vec_env(lambda: create_flagged_env(encode=encode), 10, seed=100)
    assert evaluate_policy(model, evaluation_env, 20)[0] > 0.9


def test_mpps_pursues_the_first_unreached_subgoal():
    flags = th.tensor([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [1, 1, 1]])
    assert MPPS("MlpPolicy", create_flagged_env()).policy.get_subgoal_index(flags).tolist() == [
        0,
        1,
        2,
        0,
        2,
    ]


def test_hdqn_keeps_a_subgoal_until_it_is_reached_or_times_out():
    env = create_flagged_env()
    model = HDQN("MlpPolicy", env, policy_kwargs={"patience": 5}, seed=0)
    observation, _ = env.reset(seed=0)

    def get_next_option(subgoal, steps_left):
        state = (np.array([[subgoal, steps_left]]),)
        return model.predict(observation, state, deterministic=True)[1][0][0].tolist()

    assert [get_next_option(subgoal, 3) for subgoal in range(3)] == [[0, 2], [1, 2], [2, 2]]
    assert get_next_option(0, 0)[1] == 4
    observation[-3:] = 1, 1, 0
    assert get_next_option(0, 3) == [2, 4]


def test_hdqn_stores_the_summed_reward_of_each_option():
    env = make_vec_env(lambda: SubtaskReward(create_flagged_env()), 2)
    model = HDQN("MlpPolicy", env, learning_starts=2000, seed=0).learn(2000)
    options, n = model.meta_buffer, model.meta_buffer.pos
    active_reward = sum(sum(rewards) for _, rewards in model._active_options.values())
    assert options.rewards.sum() + active_reward == pytest.approx(
        model.replay_buffer.rewards.sum(), abs=1e-3
    )
    assert options.dones.sum() == model.replay_buffer.dones.sum() > 0
    already_reached = options.observations[:n, 0, -3:][np.arange(n), options.actions[:n, 0, 0]]
    assert not already_reached.any()


def test_mpps_rejects_a_task_without_a_fixed_plan():
    with pytest.raises(ValueError, match="one plan for all episodes"):
        MPPS("MlpPolicy", create_flagged_env("GlassRL/MultiRoom-8x8-v0"))


@pytest.mark.parametrize("algorithm", [HDQN, MPPS])
def test_rejects_an_env_without_the_models_subgoals(algorithm):
    with pytest.raises(ValueError, match="SubgoalFlags"):
        algorithm("MlpPolicy", "CartPole-v1")
    model = algorithm("MlpPolicy", create_flagged_env("GlassRL/BoxKey-8x8-v0"))
    model.set_env(create_flagged_env("GlassRL/UnlockPickup-6x6-v0"))
    with pytest.raises(ValueError, match="model's subgoals"):
        model.learn(10)
