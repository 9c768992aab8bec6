"""Both agents learn as well inside the pipelines that people build around PPO."""

import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

from glassrl.agents import InstantScrum
from support.envs import evaluate_mean_return
from support.exports import run_python_export


def create_forked_vec_env(case):
    return case.create_vec_env(
        2, vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": "fork"}
    )


PIPELINES = {
    "plain": lambda case: case.create_vec_env(),
    "eight": lambda case: case.create_vec_env(8),
    "normalized": lambda case: VecNormalize(case.create_vec_env()),
    "stacked": lambda case: VecFrameStack(case.create_vec_env(), 2),
    "normalized, then stacked": lambda case: VecFrameStack(VecNormalize(case.create_vec_env()), 2),
    "stacked, then normalized": lambda case: VecNormalize(VecFrameStack(case.create_vec_env(), 2)),
    "subprocesses": create_forked_vec_env,
    "no early resets": lambda case: case.create_vec_env(
        monitor_kwargs={"allow_early_resets": False}
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_solves_the_task_in(case, name):
    envs = PIPELINES[name](case)
    try:
        model = case.create_model(envs).learn(case.max_steps)
        if name == "no early resets":
            envs = case.create_vec_env()
        assert evaluate_policy(model, envs, 16)[0] >= case.solved_return
    finally:
        envs.close()


def test_vec_normalize_changes_neither_the_program_nor_its_score(case, tmp_path):
    plain = case.create_model(case.create_vec_env()).learn(case.steps)
    normalized = case.create_model(VecNormalize(case.create_vec_env(), clip_reward=0.01)).learn(
        case.steps
    )
    assert normalized.score.mean == pytest.approx(plain.score.mean, rel=0.05)
    assert normalized.score.mean >= case.solved_return

    env = case.create_env()
    observations = [env.reset(seed=seed)[0] for seed in range(50)]
    as_trained = normalized.get_vec_normalize_env().normalize_obs(np.array(observations))
    normalized.save(tmp_path / "model")
    expected = case.agent.load(tmp_path / "model").predict(as_trained)[0]
    assert (
        run_python_export(normalized, tmp_path, observations).ravel().tolist() == expected.tolist()
    )


def test_many_short_runs_give_what_one_long_run_gives(case):
    whole, parts = case.create_model().learn(6_000), case.create_model()
    for _ in range(60):
        parts.learn(100, reset_num_timesteps=False)
    assert (parts.program, parts.score) == (whole.program, whole.score)


def test_seed_seeds_the_global_generators_but_the_search_never_draws_from_them(case):
    def draw_numbers(*_):
        return random.random(), np.random.random(), torch.rand(1).item()

    set_random_seed(3)
    expected_numbers = draw_numbers()
    undisturbed = case.create_model().learn(3_000)
    assert draw_numbers() == expected_numbers
    disturbed = case.create_model().learn(3_000, lambda *_: bool(draw_numbers()))
    assert (disturbed.program, disturbed.score) == (undisturbed.program, undisturbed.score)


def test_ctrl_c_leaves_the_best_program_and_training_can_continue(case):
    model = case.create_model()

    def interrupt(*_):
        if model.num_timesteps == case.steps:
            raise KeyboardInterrupt
        return True

    with pytest.raises(KeyboardInterrupt):
        model.learn(10 * case.steps, interrupt)
    assert evaluate_mean_return(model, case.create_env) >= case.solved_return
    assert model.learn(500, reset_num_timesteps=False).num_timesteps == case.steps + 500


def test_a_model_that_is_saved_and_loaded_all_the_time_still_learns(case, tmp_path):
    model = case.create_model()
    for part in range(5):
        model.learn(case.steps // 4, reset_num_timesteps=False).save(tmp_path / "model")
        model = case.agent.load(tmp_path / "model", env=case.create_env(), seed=part)
    assert evaluate_mean_return(model, case.create_env) >= case.solved_return


@pytest.mark.parametrize("move", ["load", "set_env"])
@pytest.mark.parametrize("force_reset", [True, False])
def test_an_episode_from_the_old_env_is_never_scored(tmp_path, move, force_reset):
    """Each Pendulum step here pays 1, so any return but 200 joins parts of episodes."""

    def create_env():
        return gym.wrappers.TransformReward(gym.make("Pendulum-v1"), lambda _: 1.0)

    model = InstantScrum("MlpPolicy", create_env(), team="small", seed=0).learn(1_130)
    env = create_env() if force_reset else model.get_env()
    if move == "load":
        model.save(tmp_path / "model")
        model = InstantScrum.load(tmp_path / "model", env=env, force_reset=force_reset)
    else:
        model.set_env(env, force_reset)
    tested = model.codebase.tests.sum()
    table = model.learn(1_000, reset_num_timesteps=False).codebase
    assert table.tests.sum() > tested and set(table.reward[table.tests > 0]) == {200}


@pytest.mark.parametrize("options", [{"n_steps": 64}, {"policy_kwargs": {"net_arch": [64]}}])
def test_arguments_for_networks_are_refused_by_name(case, options):
    with pytest.raises(TypeError, match=r"no use for .*(n_steps|net_arch).* Remove it"):
        case.create_model(**options)
