import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from glassrl.benchmarks import UsageError, train


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize(("pid_features", "feature_count"), [(True, 3), (False, 1)])
def test_servo_passes_the_checker(pid_features, feature_count):
    env = gym.make("GlassRL/Servo-v0", pid_features=pid_features).unwrapped
    check_env(env, skip_render_check=True)
    assert env.observation_space.shape == (len(env.feature_names),) == (feature_count,)


def test_a_servo_step_follows_the_equations_of_motion():
    env = gym.make("GlassRL/Servo-v0").unwrapped
    previous_error = env.reset(seed=0)[0][0]
    env.error, env.velocity, env.load = 0.5, 1.0, -1.0
    (error, integral, derivative), reward, *_ = env.step(np.float32([9]))
    # The force is clipped to 5, so the net force is 4 and the velocity 1 + 0.05 * (4 - 0.2).
    assert (env.velocity, env.error) == pytest.approx((1.19, 0.4405))
    assert reward == pytest.approx(-0.4405 - 0.002 * 16)
    assert error == pytest.approx(0.4405, abs=0.01)
    assert (integral, derivative) == pytest.approx((0.05 * error, (error - previous_error) / 0.05))


@pytest.mark.parametrize(
    ("env_id", "module", "shape", "step_limit"),
    [
        ("GlassRL/FlappyBird-v0", "flappy_bird_gymnasium", (12,), 1000),
        ("GlassRL/InvManagementBacklog-v0", "or_gym_inventory", (33,), None),
    ],
)
def test_third_party_envs_have_the_stated_configuration(env_id, module, shape, step_limit):
    pytest.importorskip(module)
    env = gym.make(env_id, disable_env_checker=True)
    assert (env.reset(seed=0)[0].shape, env.spec.max_episode_steps) == (shape, step_limit)


def test_a_missing_package_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "flappy_bird_gymnasium", None)
    with pytest.raises(UsageError, match="pip install --no-deps flappy-bird-gymnasium"):
        train("InstantScrum", "GlassRL/FlappyBird-v0", 100, tmp_path, quiet=True)
