"""Every release must load these files. ``format1.json`` has their results in format 1."""

import json
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from glassrl.agents import GALOIS, InstantScrum
from glassrl.agents.scrum.policy import ProgramPolicy
from glassrl.wrappers import TaxiDecoder
from support.envs import RandomObservationEnv

AGENTS_DIRECTORY, SAVED_DIRECTORY = Path(__file__).parents[1], Path(__file__).with_name("saved")
RECORDS = json.loads((SAVED_DIRECTORY / "format1.json").read_text("utf-8"))
LANDER = "common/saved/format1_lander.zip"
ENV_FACTORIES = {
    "scrum/saved/format1_formula.zip": lambda: gym.make("CartPole-v1"),
    "scrum/saved/format1_bfpp.zip": lambda: gym.make("CartPole-v1"),
    "scrum/saved/format1_rules.zip": lambda: gym.make("FrozenLake-v1"),
    "galois/door_key_v1.zip": lambda: gym.make("MiniGrid-DoorKey-5x5-v0"),
    LANDER: lambda: VecFrameStack(VecNormalize(make_vec_env("LunarLander-v3")), 2),
    "common/saved/format1_integer_box.zip": lambda: RandomObservationEnv(
        spaces.Box(0, 3, (1,)), spaces.Box(0, 3, (1,), np.int64)
    ),
    "common/saved/format1_decoded_taxi.zip": lambda: gym.make("Taxi-v4"),
    "common/saved/format1_galois_lander.zip": lambda: gym.make("LunarLander-v3"),
}


def assert_same_text(program, format1_text):
    actual, expected = str(program), format1_text
    if "_leg" in expected:  # LunarLander's new names are longer, so lines break elsewhere.
        expected = expected.replace("left_leg", "right_contact").replace(
            "right_leg", "left_contact"
        )
        actual, expected = (re.sub(r"[\s,]", "", text) for text in (actual, expected))
    assert actual == expected


def assert_matches_record(model, record):
    assert_same_text(model.program, record["program"])
    assert model.predict(np.array(record["observations"]))[0].tolist() == record["actions"]
    assert model.num_timesteps == record["timesteps"]
    if expected := record.get("codebase"):
        codebase = model.codebase
        assert (len(codebase), codebase.tests.sum()) == (expected["size"], expected["tests"])
        assert codebase.reward[np.isfinite(codebase.reward)].sum() == pytest.approx(
            expected["reward_sum"], abs=1e-3
        )
        assert_same_text(codebase.program.iloc[-1], expected["last"])


@pytest.mark.parametrize("name", ENV_FACTORIES)
def test_restores_the_program_its_actions_and_the_codebase_and_learns_on(name, tmp_path):
    agent, record = GALOIS if "galois" in name else InstantScrum, RECORDS[name]
    model = agent.load(AGENTS_DIRECTORY / name)
    assert_matches_record(model, record)
    model.save(tmp_path / "format2")
    assert_matches_record(agent.load(tmp_path / "format2"), record)

    model = agent.load(AGENTS_DIRECTORY / name, env=ENV_FACTORIES[name]())
    model.learn(600, reset_num_timesteps=False)
    assert model.num_timesteps == record["timesteps"] + 600
    assert agent is GALOIS or model.codebase.tests.sum() > record["codebase"]["tests"]


@pytest.mark.parametrize("language", ["formula", "rules", "bf++"])
def test_program_text_acts_as_it_did(language):
    name = f"scrum/saved/format1_{language.replace('+', 'p')}.zip"
    record = RECORDS[name]
    model = InstantScrum.from_program(record["program"], ENV_FACTORIES[name](), language=language)
    assert str(model.program) == record["program"]
    assert model.predict(np.array(record["observations"]))[0].tolist() == record["actions"]


def test_restores_arguments_and_the_users_attributes():
    model = InstantScrum.load(AGENTS_DIRECTORY / LANDER)
    assert (model.experiment, model.seed) == ("lander", 0)
    assert "right_contact + 0.5*left_contact_lag1" in model.initial_programs[0]
    assert not any("_leg" in source for source in model.codebase.program)
    model = GALOIS.load(SAVED_DIRECTORY / "format1_galois_lander.zip")
    assert model.training["ent_coef"] == 0.05


def test_a_saved_policy_acts_as_it_did():
    policy = ProgramPolicy.load(SAVED_DIRECTORY / "format1_lander_policy.pth", device="cpu")
    record = RECORDS[LANDER]
    assert policy.predict(np.array(record["observations"]))[0].tolist() == record["actions"]


def test_set_parameters_takes_a_format_1_file():
    model = InstantScrum("MlpPolicy", ENV_FACTORIES[LANDER](), team="genetic")
    model.set_parameters(AGENTS_DIRECTORY / LANDER)
    assert_same_text(model.program, RECORDS[LANDER]["program"])
    assert len(model.codebase) == RECORDS[LANDER]["codebase"]["size"]


def test_a_model_of_decoded_taxi_takes_raw_observations():
    model = InstantScrum.load(SAVED_DIRECTORY / "format1_decoded_taxi.zip")
    expected = model.predict(TaxiDecoder.get_table())[0]
    assert model.predict(np.arange(500))[0].tolist() == expected.tolist()
    assert set(expected.tolist()) == {1, 2, 4}
