"""Returns stop counting when the env changes, and only then."""

from functools import partial

import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

from glassrl.agents import InstantScrum
from support.selection import ScriptedDeveloper, SignEnv, compute_accuracy, create_model

TEXTS = [f"yes if {name} > 0 else no" for name in "xyz"]


@pytest.mark.parametrize("previous_offset", [0, 5, -5])
@pytest.mark.parametrize("change", ["set_env", "load", "in_place"])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_adapts_to_a_changed_env(preset, change, previous_offset, tmp_path):
    env = SignEnv(offset=previous_offset)
    model = create_model(env, [ScriptedDeveloper(TEXTS)], preset=preset).learn(4_000)
    assert compute_accuracy(model) == 1
    if change == "set_env":
        model.set_env(SignEnv(feature_index=1))
    elif change == "load":
        model.save(tmp_path / "model")
        model = InstantScrum.load(tmp_path / "model", SignEnv(feature_index=1))
    else:
        env.feature_index, env.offset = 1, 0
    model.learn(2_500, reset_num_timesteps=False)
    assert (compute_accuracy(model, feature_index=1), model.score.mean) == (1, 10)
    assert all(0 <= each.score.mean <= 10 for each in model.pareto_front())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("change", ["set_env", "in_place"])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_adapts_when_many_programs_have_higher_returns_from_the_previous_env(preset, change, seed):
    env = SignEnv(offset=5, noise_std=0.1)
    model = create_model(env, ["genetic", ScriptedDeveloper(TEXTS)], seed, preset=preset)
    model.learn(4_000)
    env.feature_index, env.offset = 1, 0
    if change == "set_env":
        model.set_env(env)
    accuracy = compute_accuracy(model.learn(4_000, reset_num_timesteps=False), feature_index=1)
    assert accuracy > 0.85
    assert all(each.score.mean < 12 for each in model.pareto_front())


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_sub_envs_with_different_tasks_are_no_change(preset):
    """A detected change would discard the returns that the codebase has."""
    tasks = [(0, 5), (0, 5), (20, 10), (-20, 40)]
    env = DummyVecEnv([partial(SignEnv, 0, offset, 0.1, length) for offset, length in tasks])
    model = create_model(env, [ScriptedDeveloper(TEXTS[:1])], preset=preset)
    model.program, episode_counts = TEXTS[0], []
    for _ in range(20):
        episode_counts.append(model.learn(600, reset_num_timesteps=False).score.episodes)
    assert episode_counts == sorted(episode_counts) and episode_counts[-1] > 300
    assert compute_accuracy(model) == 1
