from importlib.metadata import distribution

import gymnasium as gym
import pytest
import yaml
from stable_baselines3.common.env_util import make_vec_env
from torch import nn

from glassrl.baselines import ALGORITHMS, comparator_settings
from glassrl.benchmarks.tasks import HELD_OUT_TASKS


def load_zoo_cases():
    """Each registered env that rl-zoo configures for an MLP on vector observations."""
    for algo in ("PPO", "DQN", "SAC"):
        # Importing rl_zoo3 would patch Gymnasium for every other test.
        path = distribution("rl_zoo3").locate_file(f"rl_zoo3/hyperparams/{algo.lower()}.yml")
        for zoo_id, entry in yaml.safe_load(path.read_text()).items():
            for env_id, spec in gym.registry.items():
                is_same_task = spec.name == zoo_id.rpartition("-v")[0] != "CarRacing"
                if is_same_task and (env_id == zoo_id or spec.version == 5):
                    yield pytest.param(algo, env_id, entry, id=f"{algo}-{env_id}")


@pytest.mark.parametrize(("algo", "env_id", "entry"), list(load_zoo_cases()))
def test_settings_are_those_that_rl_zoo_ships(algo, env_id, entry):
    zoo = {key: value for key, value in entry.items() if key != "env_wrapper"}
    settings = comparator_settings(algo, env_id)
    assert zoo.pop("policy") == "MlpPolicy"
    assert settings.n_envs == zoo.pop("n_envs", 1)
    assert settings.normalize == zoo.pop("normalize", False)
    assert settings.n_timesteps == zoo.pop("n_timesteps")
    assert settings.kwargs.keys() == zoo.keys()
    for key, value in zoo.items():
        if str(value).startswith("lin_"):
            start = float(value[4:])
            assert [settings.kwargs[key](left) for left in (1, 0.5, 0)] == [start, start / 2, 0]
        else:
            assert settings.kwargs[key] == (
                eval(value, {"nn": nn}) if key == "policy_kwargs" else value
            )


@pytest.mark.parametrize(
    ("algo", "env_id"),
    [
        ("PPO", "GlassRL/Inventory-v0"),
        ("DQN", "GlassRL/Inventory-v0"),
        ("DiscreteSAC", "CartPole-v1"),
        ("SAC", "Reacher-v5"),
    ],
)
def test_a_task_missing_from_the_zoo_uses_the_papers_network(algo, env_id):
    settings = comparator_settings(algo, env_id)
    env = make_vec_env("Pendulum-v1" if algo == "SAC" else env_id, settings.n_envs)
    model = ALGORITHMS[algo]("MlpPolicy", env, **settings.kwargs)
    assert (model.policy.net_arch, model.learning_rate, model.batch_size) == ([128, 128], 1e-3, 256)
    assert (settings.source, settings.n_timesteps) == ("GALOIS paper", None)


@pytest.mark.parametrize("name", HELD_OUT_TASKS)
def test_held_out_tasks_are_normalized_and_variants_inherit_tuning(name):
    settings = comparator_settings("PPO", f"GlassRL/{name}-v0")
    assert settings.normalize
    assert (settings.source == "rl-baselines3-zoo") == (name != "Inventory")


@pytest.mark.parametrize(
    ("env_id", "deterministic"),
    [("CartPole-v1", True), ("GlassRL/BoxKey-8x8-v0", False), ("BabyAI-OpenDoor-v0", False)],
)
def test_only_grid_worlds_are_evaluated_by_sampling(env_id, deterministic):
    assert comparator_settings("ppo", env_id).deterministic == deterministic


def test_grid_worlds_get_a_shorter_horizon():
    assert comparator_settings("DiscreteSAC", "GlassRL/BoxKey-8x8-v0").kwargs["gamma"] == 0.95
    assert "gamma" not in comparator_settings("DiscreteSAC", "CartPole-v1").kwargs


def test_zoo_settings_take_precedence_in_grid_worlds():
    assert comparator_settings("PPO", "GlassRL/BoxKey-8x8-v0").kwargs["gamma"] == 0.95
    assert comparator_settings("PPO", "MiniGrid-DoorKey-8x8-v0").kwargs["gamma"] == 0.99


def test_each_call_returns_a_copy():
    comparator_settings("DQN", "CartPole-v1").kwargs["policy_kwargs"]["net_arch"].clear()
    assert comparator_settings("DQN", "CartPole-v1").kwargs["policy_kwargs"]["net_arch"]


def test_unknown_algorithm_is_rejected():
    with pytest.raises(ValueError, match=r"'TD3'.*DiscreteSAC"):
        comparator_settings("TD3", "Pendulum-v1")
