import math

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import SimpleMultiObsEnv
from stable_baselines3.common.evaluation import evaluate_policy

from glassrl.baselines import DiscreteSAC
from glassrl.baselines.discrete_sac import compute_soft_value


def test_soft_value_is_mean_q_plus_weighted_entropy():
    log_probs, q_values = th.tensor([[0.25, 0.75]]).log(), th.tensor([[4.0, 8.0]])
    entropy = 0.25 * math.log(4) + 0.75 * math.log(4 / 3)
    assert compute_soft_value(log_probs, q_values, th.tensor(2)).item() == pytest.approx(
        7 + 2 * entropy
    )


def test_learns_cart_pole():
    model = DiscreteSAC("MlpPolicy", "CartPole-v1", seed=0, device="cpu").learn(12_000)
    # A random policy scores 22.
    assert evaluate_policy(model, make_vec_env("CartPole-v1", 10, seed=100), 10)[0] > 150


@pytest.mark.parametrize(("ratio", "direction"), [(0.01, -1), (0.9999, 1)])
def test_entropy_weight_moves_towards_the_target(ratio, direction):
    options = {"target_entropy_ratio": ratio, "learning_starts": 50, "batch_size": 16, "seed": 0}
    model = DiscreteSAC("MlpPolicy", "CartPole-v1", **options).learn(100)
    assert np.sign(model.policy.log_ent_coef.item() - math.log(0.01)) == direction


def test_takes_dict_observations():
    env = SimpleMultiObsEnv(channel_last=False)
    model = DiscreteSAC("MultiInputPolicy", env, buffer_size=50, learning_starts=8, batch_size=4)
    assert model.learn(16).predict(env.reset(seed=0)[0])[0] in env.action_space


def test_rejects_continuous_actions_and_an_invalid_ratio():
    with pytest.raises(AssertionError, match="Discrete"):
        DiscreteSAC("MlpPolicy", gym.make("Pendulum-v1"))
    with pytest.raises(ValueError, match="target_entropy_ratio"):
        DiscreteSAC("MlpPolicy", "CartPole-v1", target_entropy_ratio=1.5)
