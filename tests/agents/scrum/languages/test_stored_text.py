"""Stored text acts as it did in the model that wrote it, or is refused."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

from glassrl.agents import GALOIS, InstantScrum, ProgramError
from support.envs import RandomObservationEnv, create_box

INTEGER_BOX = spaces.Box(-1, 1, (1,), np.int64)


def export_text(model, directory):
    model.export(directory / "policy.txt")
    return (directory / "policy.txt").read_text("utf-8")


def create_env():
    return RandomObservationEnv(create_box(2), spaces.Discrete(2))


@pytest.mark.parametrize(
    ("agent", "text", "options"),
    [
        (InstantScrum, 'go if x1 > 0 else "a, #b"', {}),
        (InstantScrum, "go :- x1 > 0.", {"language": "rules"}),
        (InstantScrum, "!\nbins x1: 0", {"language": "bf++"}),
        (GALOIS, "go :- x1 > 0.", {}),
    ],
)
def test_the_header_supplies_the_language_and_names(agent, text, options, tmp_path):
    names = {"feature_names": ["x1", "x2"], "action_names": ["a, #b", "go"]}
    exported = export_text(agent.from_program(text, create_env(), **names, **options), tmp_path)
    edited = "\ufeff# Tested.\r\n" + exported.replace("\n", "  # note\r\n")
    model = agent.from_program(edited, create_env())
    assert model.predict(np.array([[0.5, -0.5], [-0.5, 0.5]]))[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_names": ["b", "a"]}, r"features: b, a\. Pass feature_names=\['a', 'b'\]"),
        ({"action_names": ["action_1", "action_0"]}, "Pass action_names="),
        ({"language": "rules"}, "language: formula, but this model has language: rules"),
    ],
)
def test_a_model_that_differs_from_the_header_refuses_the_text(options, message, tmp_path):
    text = "action_1 if a > 0 else action_0"
    source = InstantScrum.from_program(text, create_env(), feature_names=["a", "b"])
    exported = export_text(source, tmp_path)
    with pytest.raises(ProgramError, match=message):
        InstantScrum.from_program(exported, create_env(), **options)
    with pytest.raises(ProgramError, match=message):
        InstantScrum("MlpPolicy", create_env(), initial_programs=[exported], **options)


def test_another_frame_stack_is_refused(tmp_path):
    def stack_frames(count):
        return VecFrameStack(make_vec_env(create_env), count)

    model = InstantScrum.from_program("action_1 if x0 > 0 else action_0", stack_frames(2))
    exported = export_text(model, tmp_path)
    assert InstantScrum.from_program(exported, stack_frames(2)).program == model.program
    for env in (create_env(), stack_frames(3)):
        with pytest.raises(ProgramError, match="exported with frames: 2"):
            InstantScrum.from_program(exported, env)


@pytest.mark.parametrize(
    ("observation_space", "text"),
    [
        (spaces.Box(0, 2, ()), "argmax(action_minus_1: 1 - x0, action_0: 0.5, action_1: x0 - 1)"),
        (spaces.Discrete(3), "action_minus_1 :- x0 == 0.\naction_1 :- x0 == 2."),
    ],
)
def test_text_that_names_the_choices_of_an_integer_box(observation_space, text, tmp_path):
    env = RandomObservationEnv(observation_space, INTEGER_BOX)
    model = InstantScrum.from_program(text, env)
    model.save(tmp_path / "model")
    copies = [
        InstantScrum.load(tmp_path / "model"),
        InstantScrum.from_program(export_text(model, tmp_path), env),
    ]
    for copy in (model, *copies):
        assert copy.predict(np.arange(3))[0].tolist() == [[-1], [0], [1]]


def test_the_landers_right_contact_is_the_leg_at_the_greater_x():
    env = gym.make("LunarLander-v3")
    env.reset(seed=0)
    first_leg, second_leg = env.unwrapped.legs  # Observations 6 and 7.
    assert first_leg.position.x > second_leg.position.x
    model = InstantScrum.from_program("fire_main :- right_contact > 0.", env, language="rules")
    assert model.predict(np.eye(8)[6:])[0].tolist() == [2, 0]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("formula", "argmax(idle: 0.5, fire_left: left_leg, fire_main: 0, fire_right: 0)"),
        ("rules", "fire_left :- left_leg > 0."),
        ("bf++", "e>>!a\nbins left_leg: 0.5"),
    ],
)
def test_the_landers_old_leg_names_keep_their_meaning(language, text):
    model = InstantScrum.from_program(text, "LunarLander-v3", language=language)
    assert model.predict(np.eye(8)[6:])[0].tolist() == [1, 0]
    assert "left_leg" not in str(model.program)


def test_the_old_leg_names_mean_nothing_in_another_env():
    names = ["left_contact", "right_contact"]
    with pytest.raises(ProgramError, match="unknown feature 'left_leg'"):
        InstantScrum.from_program(
            "action_1 if left_leg > 0 else action_0", create_env(), feature_names=names
        )


def test_text_in_another_language_gets_the_option_that_reads_it():
    with pytest.raises(ProgramError, match=r"Pass language='bf\+\+'; the options are formula"):
        InstantScrum.from_program("0! d--[1!0] a", "CartPole-v1")
