"""A model of MiniGrid's version 1 vocabulary acts the same on a version 1 or a later env."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from glassrl.agents import GALOIS, InstantScrum
from glassrl.wrappers import MiniGridValuation
from support.grids import DOOR_KEY_RULES, collect_observations, returns

DOOR_KEY = "MiniGrid-DoorKey-5x5-v0"
FORMAT_1_MODEL = Path(__file__).parents[1] / "agents" / "galois" / "door_key_v1.zip"


def make_env(**kwargs):
    return MiniGridValuation(gym.make(DOOR_KEY), **kwargs)


@pytest.mark.parametrize("view", ["full", "partial"])
def test_latest_vector_begins_with_version_1(view):
    old_env, new_env = make_env(view=view, version=1), make_env(view=view)
    assert (len(old_env.feature_names), len(new_env.feature_names)) == (356, 489)
    assert old_env.feature_names == new_env.feature_names[:356]
    np.testing.assert_array_equal(
        collect_observations(old_env, 100), np.array(collect_observations(new_env, 100))[:, :356]
    )


@pytest.mark.parametrize(
    "make_user_env",
    [lambda: gym.make(DOOR_KEY), make_env, lambda: DummyVecEnv([make_env] * 2)],
    ids=["raw", "wrapped", "vectorized"],
)
def test_format_1_model_loads_predicts_and_learns(make_user_env):
    model = GALOIS.load(FORMAT_1_MODEL, make_user_env())
    assert model.get_env().reset().shape[1] == 356
    expected = returns(model, make_env(version=1), range(5))
    assert expected.min() > 0.9
    np.testing.assert_array_equal(returns(model, make_env(), range(5)), expected)
    model.learn(200)
    assert returns(model, make_env(), range(5)).min() > 0.9


def test_instant_scrum_of_version_1_reads_the_latest_vector(tmp_path):
    text = "right :- key1_path_right.\nleft."
    InstantScrum.from_program(text, make_env(version=1)).save(tmp_path / "model")
    model, env = InstantScrum.load(tmp_path / "model", make_env()), make_env()
    observations = np.array(collect_observations(env, 100))
    expected = observations[:, env.feature_names.index("key1_path_right")]
    assert expected.any()
    np.testing.assert_array_equal(model.predict(observations)[0], expected)


@pytest.mark.parametrize("wrapper", [VecNormalize, lambda env: VecFrameStack(env, 2)])
def test_transformed_later_vector_is_refused_with_the_fix(wrapper):
    with pytest.raises(ValueError, match=r"MiniGridValuation\(env, view='full', version=1\)"):
        GALOIS.load(FORMAT_1_MODEL, wrapper(DummyVecEnv([make_env])))


def test_earlier_env_and_unknown_version_are_refused():
    with pytest.raises(ValueError, match=r"MiniGridValuation\(env, view='full', version=2\)"):
        GALOIS.from_program(DOOR_KEY_RULES, make_env()).set_env(make_env(version=1))
    with pytest.raises(ValueError, match=r"version must be one of \[1, 2\], not 3"):
        make_env(version=3)
