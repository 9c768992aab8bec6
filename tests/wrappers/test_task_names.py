"""The names that models give to the features and actions of Gymnasium's tasks."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.toy_text.taxi import TaxiEnv
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import SubprocVecEnv

from glassrl.agents import InstantScrum

POLE_NAMES = ("position", "velocity", "angle", "angular_velocity")
DEFAULT_NAMES = ("x0", "x1", "x2", "x3")


def get_names(env):
    policy = InstantScrum("MlpPolicy", env).policy
    return policy.inputs.features.names, policy.actions.names


class PatchedTimeLimit(wrappers.TimeLimit):
    def step(self, action):
        return super().step(action)


class HeavyPoleEnv(CartPoleEnv):
    def __str__(self):
        return "heavy"


class ReversedPoleEnv(CartPoleEnv):
    def step(self, action):
        observation, *rest = super().step(action)
        return observation[::-1], *rest


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (PatchedTimeLimit(CartPoleEnv(), 9), (POLE_NAMES, ("left", "right"))),
        (wrappers.TransformReward(HeavyPoleEnv(), abs), (POLE_NAMES, ("left", "right"))),
        (wrappers.NormalizeObservation(CartPoleEnv()), (DEFAULT_NAMES, ("left", "right"))),
        (
            wrappers.TransformAction(CartPoleEnv(), abs, None),
            (POLE_NAMES, ("action_0", "action_1")),
        ),
        (ReversedPoleEnv(), (DEFAULT_NAMES, ("action_0", "action_1"))),
    ],
)
def test_names_are_given_only_where_the_layout_is_certain(env, expected):
    assert get_names(env) == expected


def test_an_envs_action_names_give_way_to_a_wrapper_that_changes_the_actions():
    env = gym.make("Pendulum-v1")
    env.unwrapped.action_names = ["motor"]
    assert get_names(env)[1] == ("motor",)
    assert get_names(wrappers.DiscretizeAction(env, 2))[1] == ("action_0", "action_1")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_taxi_subclass_that_cannot_be_pickled_is_decoded_in_a_subprocess():
    class CustomTaxi(TaxiEnv):
        def __reduce__(self):
            raise TypeError("This env can't be pickled.")

    envs = SubprocVecEnv([lambda: Monitor(CustomTaxi())], "fork")
    try:
        model = InstantScrum.from_program("north :- row >= 3.\nwest.", envs)
        assert model.predict(np.array([328, 228]))[0].tolist() == [1, 3]
        assert model.learn(10).num_timesteps == 10
    finally:
        envs.close()


def get_joint_value(joint, array, index=0):
    return lambda data: getattr(data.joint(joint), array)[index]


def get_body_value(body, array, index):
    return lambda data: getattr(data.body(body), array)[index]


INCLUDE_POSITION = {"exclude_current_positions_from_observation": False}
MUJOCO_CASES = [
    ("Ant", {}, "root_z", get_joint_value("root", "qpos", 2), "hip_4"),
    ("Ant", INCLUDE_POSITION, "root_x", get_joint_value("root", "qpos"), "hip_4"),
    (
        "Ant",
        {"include_cfrc_ext_in_observation": False},
        "root_wz",
        get_joint_value("root", "qvel", 5),
        "hip_4",
    ),
    ("HalfCheetah", {}, "fshin_angle", get_joint_value("fshin", "qpos"), "bthigh"),
    ("Hopper", {}, "height", get_joint_value("rootz", "qpos"), "thigh"),
    ("Hopper", INCLUDE_POSITION, "torso_speed", get_joint_value("rooty", "qvel"), "thigh"),
    ("Humanoid", {}, "pelvis_mass", get_body_value("pelvis", "cinert", 9), "abdomen_y"),
    (
        "Humanoid",
        {"include_cinert_in_observation": False},
        "left_foot_com_vx",
        get_body_value("left_foot", "cvel", 3),
        "abdomen_y",
    ),
    (
        "HumanoidStandup",
        {"include_cvel_in_observation": False},
        "left_knee_force",
        get_joint_value("left_knee", "qfrc_actuator"),
        "abdomen_y",
    ),
    (
        "HumanoidStandup",
        {},
        "torso_contact_fz",
        get_body_value("torso", "cfrc_ext", 5),
        "abdomen_y",
    ),
    ("InvertedDoublePendulum", {}, "hinge2_sin", lambda data: np.sin(data.qpos[2]), "slider"),
    ("InvertedPendulum", {}, "slider_speed", get_joint_value("slider", "qvel"), "slider"),
    ("Pusher", {}, "object_y", get_body_value("object", "xpos", 1), "r_shoulder_pan"),
    ("Reacher", {}, "joint1_cos", lambda data: np.cos(data.qpos[1]), "joint0"),
    ("Reacher", {}, "target_y", get_joint_value("target_y", "qpos"), "joint0"),
    ("Swimmer", {}, "motor2_rot_angle", get_joint_value("motor2_rot", "qpos"), "motor1_rot"),
    ("Walker2d", {}, "foot_left_angle", get_joint_value("foot_left_joint", "qpos"), "thigh"),
]


@pytest.mark.parametrize(("task", "options", "name", "get_value", "first_action"), MUJOCO_CASES)
def test_mujoco_names_match_the_simulators_state(
    task, options, name, get_value, first_action, monkeypatch, tmp_path
):
    pytest.importorskip("mujoco")
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warnings to the working directory.
    env = gym.make(f"{task}-v5", **options)
    feature_names, action_names = get_names(env)
    env.reset(seed=0)
    observation, *_ = env.step(np.linspace(0.1, 0.3, len(action_names), dtype=np.float32))
    assert observation[feature_names.index(name)] == get_value(env.unwrapped.data)
    assert action_names[0] == first_action


def test_text_with_default_names_still_runs_on_a_task_that_has_names():
    pytest.importorskip("mujoco")
    model = InstantScrum.from_program("action1 = 2*x0 - x10", "Hopper-v5")
    assert "leg = 2*height - foot_speed" in str(model.program)
