import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from glassrl.benchmarks.tasks import HELD_OUT_TASKS


def collect_episode(env, act, seed=0, limit=2000):
    observations, rewards = [env.reset(seed=seed)[0]], []
    for _ in range(limit):
        observation, reward, terminated, truncated, _ = env.step(act(observations[-1]))
        observations.append(observation)
        rewards.append(reward)
        if terminated or truncated:
            break
    return np.array(observations), np.array(rewards)


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("name", HELD_OUT_TASKS)
def test_passes_the_checker_and_pickles(name):
    env = gym.make(f"GlassRL/{name}-v0")
    check_env(env, skip_render_check=True)
    copied_env = cloudpickle.loads(cloudpickle.dumps(env))  # as SubprocVecEnv does
    np.testing.assert_array_equal(copied_env.reset(seed=1)[0], env.reset(seed=1)[0])


@pytest.mark.parametrize(
    ("name", "original", "action", "original_action", "order", "reward_scale"),
    [
        ("CartPoleUnits", "CartPole-v1", 1, 1, [3, 0, 2, 1], 1),
        ("MountainCarUnits", "MountainCar-v0", 2, 2, [1, 0], 0.001),
        ("PendulumRescaled", "Pendulum-v1", np.float32([75]), np.float32([1]), [2, 1, 0], 1000),
    ],
)
def test_variant_is_the_original_in_other_units(
    name, original, action, original_action, order, reward_scale
):
    observations, rewards = collect_episode(gym.make(f"GlassRL/{name}-v0"), lambda _: action)
    reference, reference_rewards = collect_episode(gym.make(original), lambda _: original_action)
    np.testing.assert_allclose(rewards, reward_scale * reference_rewards, rtol=1e-4)
    for converted, source in zip(observations.T, reference.T[order], strict=True):
        assert abs(np.corrcoef(converted, source)[0, 1]) == pytest.approx(1)
        assert not np.allclose(converted, source)


def test_distractors_preserve_the_original_features():
    observations, rewards = collect_episode(gym.make("GlassRL/AcrobotDistractors-v0"), lambda _: 2)
    reference, reference_rewards = collect_episode(gym.make("Acrobot-v1"), lambda _: 2)
    np.testing.assert_array_equal(observations[:, 6:], reference)
    np.testing.assert_array_equal(rewards, reference_rewards)
    assert (np.ptp(observations[:, :6], axis=0) > 0).tolist() == [
        True,
        True,
        True,
        False,
        False,
        True,
    ]


def test_a_balanced_pole_never_ends_the_endless_task():
    env = gym.make("GlassRL/CartPoleEndless-v0")
    _, rewards = collect_episode(
        env, lambda observations: int(observations @ [0.1, 0.5, 10, 2] > 0)
    )
    assert len(rewards) == 2000


def test_a_reorder_policy_outperforms_constant_orders():
    def evaluate_policy(act):
        env = gym.make("GlassRL/Inventory-v0")
        return np.mean([collect_episode(env, act, seed)[1].sum() for seed in range(20)])

    best_constant_return = max(
        evaluate_policy(lambda _, crates=crates: crates) for crates in range(5)
    )
    assert (
        evaluate_policy(
            lambda observations: 4 * (observations[0] + observations[1] < 2.5 * observations[2])
        )
        > 1.5 * best_constant_return
    )
    assert best_constant_return > 0
