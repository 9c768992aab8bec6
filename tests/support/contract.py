"""What any algorithm must do to be a drop-in for Stable-Baselines3, checked from outside.

A test class inherits ``Contract`` and sets ``subject``.
"""

import csv
import io
import json
import subprocess
import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common import callbacks
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecNormalize,
)


@dataclass(frozen=True, eq=False)
class ContractCase:
    """An algorithm on a task. ``overshoot`` is the fraction by which it may exceed ``budget``."""

    algorithm: type
    env_id: str
    budget: int
    wrapper: Callable = lambda env: env
    policy: str = "MlpPolicy"
    kwargs: dict = field(default_factory=dict)
    overshoot: float = 0.01
    accepts_env_id: bool = True

    def create_env(self):
        return self.wrapper(gym.make(self.env_id))

    def create_vec_env(self, count=1, **options):
        return make_vec_env(self.create_env, count, seed=31, **options)

    def create_model(self, env=None, seed=0, **options):
        env = self.create_env() if env is None else env
        return self.algorithm(self.policy, env, seed=seed, **deepcopy(self.kwargs), **options)

    def is_within_budget(self, steps):
        return self.budget <= steps <= self.budget * (1 + self.overshoot)


def collect_actions(model, envs, steps=50):
    envs.seed(5)
    observations, state, starts, actions_by_step = envs.reset(), None, None, []
    for _ in range(steps):
        actions, state = model.predict(observations, state, starts, deterministic=True)
        observations, _, starts, _ = envs.step(actions)
        actions_by_step.append(actions.tolist())
    return actions_by_step


def get_parameter_lists(model):
    def convert_to_lists(node):
        if isinstance(node, dict):
            return {key: convert_to_lists(value) for key, value in node.items()}
        return node.tolist() if hasattr(node, "tolist") else node

    return convert_to_lists(model.get_parameters())


class Contract:
    subject: ContractCase

    @pytest.fixture(scope="class")
    @classmethod
    def trained(cls):
        return cls.subject.create_model().learn(cls.subject.budget)

    @pytest.fixture
    def saved(self, trained, tmp_path):
        trained.save(tmp_path / "model")
        return tmp_path / "model"

    def assert_models_equal(self, first, second):
        np.testing.assert_equal(get_parameter_lists(first), get_parameter_lists(second))
        trajectories = [
            collect_actions(model, self.subject.create_vec_env(2)) for model in (first, second)
        ]
        assert trajectories[0] == trajectories[1]

    def test_acts_before_training_however_the_env_is_given(self):
        subject = self.subject
        forms = [(subject.create_env(), 1), (subject.create_vec_env(4), 4), (subject.env_id, 1)]
        for env, count in forms[: 2 + subject.accepts_env_id]:
            model = subject.create_model(env)
            assert np.shape(collect_actions(model, model.get_env(), 3))[:2] == (3, count)

    @pytest.mark.parametrize("count", [1, 4])
    def test_counts_every_step_and_shows_each_to_callbacks(self, count):
        model, calls = self.subject.create_model(self.subject.create_vec_env(count)), []

        def record_step(local_values, _):
            sizes = {len(local_values[name]) for name in ("actions", "rewards", "dones", "infos")}
            calls.append((model.num_timesteps, sizes))
            return True

        assert model.learn(total_timesteps=self.subject.budget, callback=record_step) is model
        assert self.subject.is_within_budget(model.num_timesteps)
        assert sum(model.get_env().env_method("get_total_steps")) == model.num_timesteps
        assert calls == [(step, {count}) for step in range(count, model.num_timesteps + 1, count)]

    def test_trains_in_parts_without_resetting_early(self):
        model = self.subject.create_model(
            self.subject.create_vec_env(monitor_kwargs={"allow_early_resets": False})
        )
        for _ in range(4):
            model.learn(self.subject.budget // 4, reset_num_timesteps=False)
        assert self.subject.is_within_budget(model.num_timesteps)

    def test_stops_when_a_callback_returns_false(self):
        model = self.subject.create_model()
        model.learn(self.subject.budget, lambda *_: model.num_timesteps < 7)
        assert model.num_timesteps == 7
        model = self.subject.create_model()
        model.learn(20 * self.subject.budget, [callbacks.StopTrainingOnMaxEpisodes(1)])
        assert len(model.get_env().get_attr("episode_lengths")[0]) == 1

    def test_callbacks_that_evaluate_and_save_change_nothing(self, trained, tmp_path):
        subject, middle = self.subject, self.subject.budget // 2 - 1
        evaluation = callbacks.EvalCallback(
            subject.create_vec_env(2),
            n_eval_episodes=2,
            eval_freq=subject.budget // 3,
            log_path=str(tmp_path),
            best_model_save_path=str(tmp_path),
        )
        checkpoints = callbacks.CheckpointCallback(middle, str(tmp_path))
        self.assert_models_equal(
            subject.create_model().learn(subject.budget, [evaluation, checkpoints]), trained
        )
        assert len(np.load(tmp_path / "evaluations.npz")["results"]) >= 3
        assert collect_actions(
            subject.algorithm.load(tmp_path / "best_model"), subject.create_vec_env()
        )

        resumed = subject.algorithm.load(
            tmp_path / f"rl_model_{middle}_steps", env=subject.create_env()
        )
        assert resumed.num_timesteps == middle
        resumed.learn(subject.budget, reset_num_timesteps=False)
        assert subject.is_within_budget(resumed.num_timesteps - middle)

    @pytest.mark.parametrize("by_callback", [False, True])
    def test_logs_the_usual_values(self, tmp_path, by_callback):
        model, budget = self.subject.create_model(), self.subject.budget
        model.set_logger(configure(str(tmp_path), ["csv"]))
        if by_callback:
            model.learn(budget, callbacks.LogEveryNTimesteps(budget // 2), log_interval=None)
        else:
            model.learn(budget, log_interval=1)
        model.logger.close()
        *_, row = csv.DictReader((tmp_path / "progress.csv").read_text().splitlines())
        names = ["rollout/ep_rew_mean", "rollout/ep_len_mean", "time/fps", "time/total_timesteps"]
        assert np.isfinite([float(row[name]) for name in names]).all()

    def test_shows_a_progress_bar_and_writes_to_tensorboard(self, tmp_path):
        model = self.subject.create_model(tensorboard_log=str(tmp_path))
        model.learn(self.subject.budget // 2, tb_log_name="mine", progress_bar=True)
        assert any((tmp_path / "mine_1").iterdir())

    @pytest.mark.parametrize("deterministic", [False, True])
    def test_predicts_legal_actions_of_the_right_shape(self, trained, deterministic):
        space = trained.action_space
        one, _ = trained.predict(
            self.subject.create_env().reset(seed=1)[0], deterministic=deterministic
        )
        assert isinstance(one, np.ndarray) and one.shape == space.shape and space.contains(one)
        for count in (1, 3):
            many, _ = trained.predict(
                self.subject.create_vec_env(count).reset(), deterministic=deterministic
            )
            assert many.shape == (count, *space.shape) and all(map(space.contains, many))

    def test_keeps_all_memory_in_the_state_of_each_env(self, trained):
        envs, state = self.subject.create_vec_env(2), None
        observations = envs.reset()
        for _ in range(3):
            actions, state = trained.predict(observations, state, deterministic=True)
            observations = envs.step(actions)[0]

        def predict(state=None, starts=None):
            starts = None if starts is None else np.array(starts)
            return deepcopy(trained.predict(observations, state, starts, deterministic=True))

        original_state, new, old = deepcopy(state), predict(), predict(state)
        np.testing.assert_equal(state, original_state)
        np.testing.assert_equal([predict(), predict(state, [True, True])], [new, new])
        np.testing.assert_equal(predict(state, [False, False]), old)
        actions, mixed = predict(state, [True, False])
        np.testing.assert_equal(actions, [new[0][0], old[0][1]])
        for part, restarted, carried in zip(mixed or (), new[1] or (), old[1] or (), strict=True):
            np.testing.assert_equal(part, [restarted[0], carried[1]])

    def test_works_with_evaluate_policy(self, trained):
        for env in (Monitor(self.subject.create_env()), self.subject.create_vec_env(4)):
            returns, _ = evaluate_policy(trained, env, 5, return_episode_rewards=True)
            assert np.isfinite(returns).sum() == 5

    def test_loads_what_it_saved(self, trained, tmp_path):
        zoo_objects = {
            "learning_rate": 0.0,
            "lr_schedule": lambda _: 0.0,
            "clip_range": lambda _: 0.0,
        }
        load = self.subject.algorithm.load
        for destination in (str(tmp_path / "plain"), tmp_path / "new" / "model.zip", io.BytesIO()):
            trained.save(destination)
            self.assert_models_equal(load(destination), trained)
        self.assert_models_equal(load(destination, custom_objects=zoo_objects, seed=17), trained)

    def test_loads_in_another_process(self, trained, saved):
        script = (
            "import json, pickle, sys; from support.contract import collect_actions;"
            "subject = pickle.load(sys.stdin.buffer);"
            "model = subject.algorithm.load(sys.argv[1]);"
            "print(json.dumps(collect_actions(model, subject.create_vec_env(2))))"
        )
        output = subprocess.check_output(
            [sys.executable, "-c", script, saved],
            input=cloudpickle.dumps(self.subject),
            cwd=Path(__file__).parents[1],
        )
        assert json.loads(output.splitlines()[-1]) == collect_actions(
            trained, self.subject.create_vec_env(2)
        )

    def test_continues_with_more_envs_after_loading(self, trained, saved):
        subject = self.subject
        model = subject.algorithm.load(saved, env=subject.create_vec_env(4))
        model.learn(subject.budget, reset_num_timesteps=False)
        assert subject.is_within_budget(model.num_timesteps - trained.num_timesteps)
        assert subject.is_within_budget(model.learn(subject.budget).num_timesteps)

    def test_moves_to_another_env_of_the_same_size(self):
        subject, other = self.subject, self.subject.create_vec_env()
        model = subject.create_model().learn(subject.budget // 4)
        model.set_env(other)
        model.learn(subject.budget // 4, reset_num_timesteps=False)
        assert other.env_method("get_total_steps")[0] >= subject.budget // 4
        with pytest.raises(AssertionError, match="number of environments"):
            model.set_env(subject.create_vec_env(3))

    def test_the_seed_decides_the_actions_in_training(self):
        def record_training_actions(seed):
            model, actions = self.subject.create_model(seed=seed), []
            model.get_env().seed(5)  # Only the algorithm's own generators differ.

            def record_step(local_values, _):
                actions.append(local_values["actions"].tolist())
                return True

            model.learn(self.subject.budget // 4, record_step)
            return actions

        assert (
            record_training_actions(0) == record_training_actions(0) != record_training_actions(1)
        )

    def test_trains_and_reloads_under_vec_normalize(self, tmp_path):
        subject = self.subject
        envs = VecNormalize(subject.create_vec_env(2))
        model = subject.create_model(envs).learn(subject.budget)
        raw_returns = np.concatenate(envs.env_method("get_episode_rewards"))
        assert model.ep_info_buffer
        assert all(abs(raw_returns - info["r"]).min() < 1e-3 for info in model.ep_info_buffer)
        model.save(tmp_path / "model")
        model.get_vec_normalize_env().save(tmp_path / "statistics")
        reloaded = VecNormalize.load(tmp_path / "statistics", subject.create_vec_env(2))
        envs.training = reloaded.training = False
        restored = subject.algorithm.load(tmp_path / "model", env=reloaded)
        assert collect_actions(restored, reloaded) == collect_actions(model, envs)

    @pytest.mark.parametrize("kind", ["stacked", "subprocesses", "unmonitored"])
    def test_trains_in_other_vec_envs(self, kind):
        subject = self.subject
        if kind == "subprocesses":
            forked = {"start_method": "fork"}  # Spawning would import torch in each worker.
            envs = subject.create_vec_env(2, vec_env_cls=SubprocVecEnv, vec_env_kwargs=forked)
        elif kind == "stacked":
            envs = VecFrameStack(subject.create_vec_env(2), 3)
        else:
            envs = DummyVecEnv([subject.create_env] * 2)
        try:
            model = subject.create_model(envs).learn(subject.budget)
            assert subject.is_within_budget(model.num_timesteps) and collect_actions(model, envs)
        finally:
            envs.close()

    @pytest.mark.parametrize("space", ["observation_space", "action_space"])
    def test_refuses_to_load_into_other_spaces(self, saved, space):
        env = gym.Wrapper(self.subject.create_env())
        setattr(env, space, gym.spaces.Box(-2, 2, (23,)))
        with pytest.raises(ValueError, match="do not match"):
            self.subject.algorithm.load(saved, env=env)

    def test_copies_another_models_parameters(self, trained, saved):
        for source in (trained.get_parameters(), str(saved)):
            model = self.subject.create_model(seed=2)
            model.set_parameters(source)
            self.assert_models_equal(model, trained)
        with pytest.raises(ValueError):
            model.set_parameters({})
