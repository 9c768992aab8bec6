"""What ``load`` and ``set_parameters`` restore, apply and refuse."""

import io

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from glassrl.agents import GALOIS, InstantScrum
from glassrl.agents.scrum.developers import DummyDeveloper, GeneticDeveloper
from glassrl.agents.scrum.languages import BFPlusPlus, Formulas
from glassrl.wrappers import Hole, Sketch

PROGRAM = "right if angle + angular_velocity > 0 else left"


def reload_model(model, **arguments):
    archive = io.BytesIO()
    model.save(archive)
    return type(model).load(archive, **arguments)


@pytest.fixture(scope="module")
def scrum():
    options = {"team": "genetic", "initial_programs": [PROGRAM], "episode_window": 40, "seed": 1}
    return InstantScrum("MlpPolicy", "CartPole-v1", **options).learn(1_200)


@pytest.fixture(scope="module")
def galois():
    return GALOIS("MlpPolicy", "CartPole-v1", preset="paper", training={"gamma": 0.9}).learn(50)


def test_restores_arguments_counters_and_the_users_attributes(scrum):
    scrum.experiment = {"notes": ("first", 1), "weights": np.arange(2)}
    model = reload_model(scrum)
    assert (model.episode_window, model.seed, model.num_timesteps) == (40, 1, 1_200)
    assert (model.initial_programs, model.settings) == ([PROGRAM], scrum.settings)
    assert model.ep_info_buffer == scrum.ep_info_buffer
    np.testing.assert_equal(model.experiment, scrum.experiment)
    assert model.codebase.equals(scrum.codebase)
    assert not hasattr(reload_model(model, custom_objects={"lr_schedule": 0}), "lr_schedule")
    assert reload_model(model, custom_objects={"experiment": 2}).experiment == 2


def test_applies_the_arguments_that_the_learned_state_does_not_depend_on(scrum):
    arguments = {"episode_window": 7, "seed": 5, "verbose": 1, "stats_window_size": 2}
    model = reload_model(scrum, settings={"retest_episodes": 3}, **arguments)
    assert (model.episode_window, model.seed, model.verbose) == (7, 5, 1)
    assert list(model.ep_info_buffer) == list(scrum.ep_info_buffer)[-2:]
    assert model.settings == scrum.settings | {"retest_episodes": 3}


def test_training_changes_apply_to_the_saved_values(galois):
    model = reload_model(galois, preset="paper", training={"learning_rate": 0.01})
    assert model.training == galois.training | {"learning_rate": 0.01}
    assert (model.gamma, model.training["monte_carlo"]) == (0.9, True)


@pytest.mark.parametrize(
    "arguments",
    [
        {"team": "genetic", "language": "formula", "preset": "default", "policy_kwargs": {}},
        {"team": [GeneticDeveloper(), DummyDeveloper()], "language": Formulas()},
        {"initial_programs": [PROGRAM], "action_names": ("left", "right")},
    ],
)
def test_accepts_the_arguments_of_training(scrum, arguments):
    model = reload_model(scrum, env="CartPole-v1", **arguments)
    assert model.program == scrum.program
    assert model.learn(100).num_timesteps == 100


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("team", "small"),
        ("team", [GeneticDeveloper(p_ind=0.9), DummyDeveloper()]),
        ("language", "rules"),
        ("language", BFPlusPlus()),
        ("preset", "paper"),
        ("settings", {"racing": False}),
        ("initial_programs", ["left if angle > 0 else right"]),
        ("feature_names", list("abcd")),
        ("action_names", ["right", "left"]),
    ],
)
def test_refuses_to_change_what_the_learned_state_depends_on(scrum, name, value):
    with pytest.raises(ValueError, match=f"can't change {name}"):
        reload_model(scrum, **{name: value})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learning_rate": 1e-4}, r"takes learning_rate as training=\{'learning_rate': 0.0001\}"),
        ({"n_steps": 128}, "no use for n_steps"),
        ({"skecth": None}, "unknown argument 'skecth'; did you mean 'sketch'.*episode_window"),
        ({"training": {"gama": 1}}, "did you mean 'gamma'"),
        ({"episode_window": 0}, "at least 1"),
        ({"preset": "default"}, "can't change preset"),
        ({"sketch": Sketch(what=Hole(["left"], ["angle"]))}, "can't change sketch"),
    ],
)
def test_refuses_what_the_constructor_refuses(galois, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        reload_model(galois, **arguments)


def test_a_subclass_with_fixed_arguments_loads():
    class GeneticScrum(InstantScrum):
        def __init__(self, policy, env, label="first", **kwargs):
            self.label = label
            super().__init__(policy, env, team="genetic", **kwargs)

    model = GeneticScrum.from_program(PROGRAM, "CartPole-v1", label="second")
    assert (reload_model(model).label, reload_model(model, label="third").label) == (
        "second",
        "third",
    )


def test_parameters_of_another_kind_of_model_change_nothing(scrum):
    model = InstantScrum.from_program("right if position > 0 else left", "CartPole-v1")
    with pytest.raises(ValueError, match="Cannot load parameters"):
        model.set_parameters(scrum.get_parameters())
    assert str(model.program) == "right if position > 0 else left"
    assert model.learn(100).num_timesteps == 100


def test_a_saved_policy_keeps_its_normalization(tmp_path):
    env = VecNormalize(make_vec_env("CartPole-v1", seed=0))
    model = InstantScrum("MlpPolicy", env, seed=0).learn(200)
    model.program = "right if angle > 0.05 else left"
    model.policy.save(tmp_path / "policy")
    policy = type(model.policy).load(tmp_path / "policy", device="cpu")
    raw = np.array([[0, 0, 0.049, 0], [0, 0, 0.051, 0]])
    assert policy.predict(env.normalize_obs(raw))[0].tolist() == [0, 1]


def test_the_search_learns_of_each_new_env(scrum, monkeypatch):
    programs = []
    monkeypatch.setattr(
        type(scrum.search), "notify_env_replaced", lambda self: programs.append(self.best_program)
    )
    reload_model(scrum)
    assert not programs
    reload_model(scrum, env="CartPole-v1").set_env(gym.make("CartPole-v1"))
    assert programs == [scrum.program] * 2
