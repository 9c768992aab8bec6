"""Invalid observations and masks, in ``predict`` and in both exports."""

import subprocess

import numpy as np
import pytest
from gymnasium import spaces

from glassrl.agents import GALOIS, InstantScrum
from support.envs import RandomObservationEnv, create_box
from support.exports import STRICT_C, assert_exports_agree, load_c_export, load_python_export

INVALID_INPUT, INVALID_MASK = 1, 2


@pytest.mark.parametrize("flags", [(), ("-O2", "-ffast-math")])
def test_a_non_finite_input_gives_an_error_and_the_safe_action(flags, tmp_path):
    env = RandomObservationEnv(create_box(2), spaces.Box(np.float32([-2, 1]), np.float32([2, 3])))
    model = InstantScrum.from_program("action0 = x0\naction1 = 3", env)
    policy, act_in_c = load_python_export(model, tmp_path), load_c_export(model, tmp_path, flags)
    for observation in ([np.nan, 0], [0, np.inf], [-np.inf, 0]):
        with pytest.raises(ValueError, match="NaN or infinity"):
            policy.act(observation)
        status, action = act_in_c(observation)
        assert (status, action.tolist()) == (INVALID_INPUT, [0, 1])


def test_a_state_outside_the_lookup_table_gives_an_error(tmp_path):
    model = InstantScrum.from_program("west.", "Taxi-v4")
    policy, act_in_c = load_python_export(model, tmp_path), load_c_export(model, tmp_path)
    for state in (-1, 500, 1e30):
        with pytest.raises(ValueError, match="from 0 to 499"):
            policy.act(state)
        status, action = act_in_c([state], [0, 0, 1, 1, 0, 0])
        assert (status, action.tolist()) == (INVALID_INPUT, [2])
    assert policy.act(499) == 3


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([1, 1, 1], "action_masks (has shape|must hold 5)"),
        ([1, 1, 0, 0, 0], "no valid choice"),
        ([1, 1, 0.5, 0, np.nan], "booleans"),
    ],
)
def test_an_invalid_mask_is_refused(mask, message, tmp_path):
    model = InstantScrum(
        "MlpPolicy", RandomObservationEnv(create_box(1), spaces.MultiDiscrete([2, 3]))
    )
    for act in (model.policy.predict, load_python_export(model, tmp_path).act):
        with pytest.raises(ValueError, match=message):
            act([0.0], action_masks=mask)


def test_c_reports_a_component_without_a_valid_choice(tmp_path):
    model = InstantScrum(
        "MlpPolicy", RandomObservationEnv(create_box(1), spaces.MultiDiscrete([2, 3]))
    )
    status, action = load_c_export(model, tmp_path)([0.0], [0, 1, 0, 0, 0])
    assert (status, action.tolist()) == (INVALID_MASK, [1, 0])


def test_a_continuous_action_takes_no_mask(tmp_path):
    model = InstantScrum("MlpPolicy", RandomObservationEnv(create_box(1), create_box(1)))
    for act in (model.policy.predict, load_python_export(model, tmp_path).act):
        with pytest.raises(ValueError, match="needs discrete actions"):
            act([0.0], action_masks=[True])


def test_galois_skips_masked_rules_in_predict_and_exports(tmp_path):
    env = RandomObservationEnv(create_box(1), spaces.Discrete(4, start=5))
    model = GALOIS.from_program("action_8 :- x0 > 0. action_7 :- x0 > -0.5.", env)
    masks = np.array([[1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 0], [0, 1, 0, 0]], bool)
    assert model.program.trace(np.ones((4, 1)), masks)[:, 0].tolist() == [8, 7, 5, 6]
    actions = assert_exports_agree(model, tmp_path, np.ones((4, 1)), masks=masks)
    assert actions.ravel().tolist() == [8, 7, 5, 6]


def test_c_that_ignores_the_status_compiles(tmp_path):
    InstantScrum.from_program("torque = speed", "Pendulum-v1").export(tmp_path / "policy.c")
    (tmp_path / "main.c").write_text(
        '#include "policy.c"\n'
        "int main(void) {\n"
        "    Policy policy;\n"
        "    double input[POLICY_INPUTS] = {0, 0, 7}, action[POLICY_OUTPUTS];\n"
        "    policy_reset(&policy);\n"
        "    policy_act(&policy, input, action);\n"
        "    return (int)action[0];\n"
        "}\n"
    )
    subprocess.run(["gcc", *STRICT_C, "-o", "main", "main.c"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 2
