import io
import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformReward
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import BaseCallback

from glassrl.benchmarks import UsageError
from glassrl.benchmarks.config.suite import Suite
from glassrl.benchmarks.runner import stopwatch
from glassrl.benchmarks.runner.evaluation import FINAL_SEED
from glassrl.benchmarks.runner.experiment import execute_job, execute_run
from support.suites import CONSTANT_AGENT, ConstantAgent, FailAtStep, create_suite

CUSTOM_ALGORITHMS = {"Mine": {"class": CONSTANT_AGENT}}


def execute_suite(**overrides):
    (run,) = Suite(create_suite(**overrides)).expand_runs()
    return execute_run(run, None, lambda steps: None, {})


def get_constant_action_length(seed):
    env = gym.make("CartPole-v1")
    env.reset(seed=seed)
    return next(step for step in itertools.count(1) if env.step(0)[2])


@pytest.mark.parametrize("eval_envs", [1, 3, 25])
def test_scores_use_unshaped_rewards_on_the_final_seeds(eval_envs):
    shaping = {"class": TransformReward, "func": lambda reward: -7}
    (row,) = execute_suite(
        algorithms=CUSTOM_ALGORITHMS, wrappers=[shaping], eval_episodes=10, eval_envs=eval_envs
    ).results
    lengths = [get_constant_action_length(FINAL_SEED + index) for index in range(10)]
    assert (row["mean_reward"], row["std_reward"]) == (np.mean(lengths), np.std(lengths))


def test_steps_are_counted_by_the_env():
    assert execute_suite(algorithms=CUSTOM_ALGORITHMS).results[0]["n_timesteps"] == 400


def test_training_time_excludes_evaluation(monkeypatch):
    clock = np.zeros(2)
    monkeypatch.setattr(stopwatch, "_read_clocks", clock.copy)

    class SlowAgent(ConstantAgent):
        def predict(self, *args, **kwargs):
            clock[:] += 1000
            return super().predict(*args, **kwargs)

    def advance_clock(reward):
        clock[:] += (3, 1)
        return reward

    clock_wrapper = {"class": TransformReward, "func": advance_clock}
    outcome = execute_suite(
        algorithms={"Slow": {"class": SlowAgent}}, train_wrappers=[clock_wrapper], solved=5
    )
    (row,) = outcome.results
    assert (row["train_seconds"], row["wall_seconds"], row["solved_seconds"]) == (400, 1200, 200)
    assert [point["train_seconds"] for point in outcome.curves] == [200, 300, 400]


def test_checkpoints_do_not_affect_training():
    def get_weights(checkpoint_episodes):
        outcome = execute_suite(checkpoint_episodes=checkpoint_episodes, deterministic=False)
        return A2C.load(io.BytesIO(outcome.files["model.zip"])).policy.parameters_to_vector()

    np.testing.assert_array_equal(get_weights(0), get_weights(3))


@pytest.mark.parametrize(("solved", "steps", "solved_at"), [(5, 100, 100), (501, 200, None)])
def test_stop_when_solved(solved, steps, solved_at):
    (row,) = execute_suite(solved=solved, stop_when_solved=True).results
    assert (row["n_timesteps"], row.get("solved_timesteps")) == (steps, solved_at)


@pytest.mark.parametrize(
    ("algo", "env_id", "reason"),
    [
        ("SAC", "CartPole-v1", "Discrete(2)"),
        ("DQN", "Pendulum-v1", "Box("),
        ("GALOIS", "Pendulum-v1", "InstantScrum"),
        ("HDQN", "CartPole-v1", "SubgoalFlags"),
    ],
)
def test_an_unsupported_pair_reports_the_reason(algo, env_id, reason):
    (row,) = execute_suite(algorithms={algo: {}}, tasks={env_id: {}}).results
    assert row["status"] == "unsupported"
    assert reason in row["error"]


@pytest.mark.parametrize("as_dict", [False, True])
def test_a_comparator_takes_discrete_observations(as_dict):
    space = gym.spaces.Dict(cell=gym.spaces.Discrete(16), size=gym.spaces.Box(0, 15))
    wrapper = {
        "class": "TransformObservation",
        "func": lambda cell: {"cell": cell, "size": np.float32([cell])},
        "observation_space": space,
    }
    outcome = execute_suite(
        algorithms={"PPO": {}}, tasks={"FrozenLake-v1": {}}, wrappers=[wrapper] * as_dict
    )
    assert outcome.results[0]["status"] == "ok"
    assert "vecnormalize.pkl" in outcome.files


def test_invalid_kwargs_fail_instead_of_being_unsupported():
    with pytest.raises(UsageError, match=r"PPO rejected its kwargs: .*batch_size"):
        execute_suite(algorithms={"PPO": {"kwargs": {"batch_size": 1}}})


def test_transfer_has_a_row_for_each_env_with_its_optimum():
    others = ["MiniGrid-DoorKey-6x6-v0", "CartPole-v1"]
    tasks = {"MiniGrid-DoorKey-5x5-v0": {"evaluate_on": others}}
    small, large, incompatible = execute_suite(
        tasks=tasks, eval_episodes=2, checkpoint_episodes=0
    ).results
    assert small["train_env_id"] == large["train_env_id"] == "MiniGrid-DoorKey-5x5-v0"
    for row in (small, large):
        assert row["mean_reward"] <= row["optimal_reward"] > 0.9
        assert (row["success_rate"] > 0) == (row["mean_reward"] > 0)
    assert incompatible["status"] == "unsupported"


@pytest.mark.parametrize("key", ["train_wrappers", "wrappers"])
def test_a_failed_run_keeps_its_model(key):
    # As one of `wrappers`, it fails in the final evaluation instead of in training.
    wrapper = {"class": FailAtStep, "step_count": 100 if key == "train_wrappers" else 201}
    (run,) = Suite(create_suite(**{key: [wrapper]}, eval_envs=1, eval_episodes=50)).expand_runs()
    outcome = execute_job(run, None, lambda steps: None)
    assert outcome.results[0]["error"] == "RuntimeError: the simulator failed"
    model = A2C.load(io.BytesIO(outcome.files["model.zip"]))
    assert model.num_timesteps == min(wrapper["step_count"] - 1, 200)


def test_ctrl_c_keeps_the_model():
    class Interrupt(BaseCallback):
        def _on_step(self):
            if self.num_timesteps == 120:
                raise KeyboardInterrupt
            return True

    outcome = execute_suite(callbacks=[Interrupt])
    (row,) = outcome.results
    assert (row["status"], row["n_timesteps"]) == ("interrupted", 120)
    model = A2C.load(io.BytesIO(outcome.files["model.zip"]))
    assert all(torch.isfinite(weights).all() for weights in model.policy.parameters())
