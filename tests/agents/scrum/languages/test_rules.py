import numpy as np
import pytest
from gymnasium import spaces

from glassrl.agents import InstantScrum, ProgramError
from support.envs import RandomObservationEnv

TAXI = "pickup :- row == 0, column == 0, passenger == 0.\nnorth :- row >= 1.\nwest :- column != 0."


def test_the_first_rule_that_holds_wins_on_raw_taxi_observations():
    model = InstantScrum.from_program(TAXI, "Taxi-v4")
    encode = model.get_env().envs[0].unwrapped.encode
    states = [encode(0, 0, 0, 1), encode(3, 2, 0, 1), encode(0, 2, 0, 1), encode(0, 0, 2, 1)]
    assert model.predict(np.array(states))[0].tolist() == [4, 1, 3, 0]
    assert model.explain(states[1]) == "rule 2: north :- row >= 1.\n-> north"
    assert model.explain(states[3]) == "no rule holds\n-> south"
    assert (str(model.program), model.program.size) == (TAXI, 3)


def test_a_rule_with_a_masked_action_is_skipped():
    model = InstantScrum.from_program(TAXI, "Taxi-v4")
    state = model.get_env().envs[0].unwrapped.encode(3, 2, 0, 1)
    masks = [[1, 0, 1, 1, 1, 1], [1, 0, 1, 0, 1, 1], [0, 0, 1, 0, 1, 1]]
    assert model.policy.predict([state] * 3, action_masks=masks)[0].tolist() == [3, 0, 2]


def test_each_component_has_its_own_list():
    env = RandomObservationEnv(spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3], start=[5, -1]))
    model = InstantScrum.from_program("action0_6 :- x0. action1_minus_1 :- not x1.", env)
    assert model.predict(np.array([[1, 1], [0, 0]]))[0].tolist() == [[6, 0], [5, -1]]


def test_frozen_rules_and_continuous_actions_are_refused():
    with pytest.raises(ProgramError, match="no frozen rules"):
        InstantScrum.from_program("frozen north.", "Taxi-v4")
    with pytest.raises(ValueError, match="language='formula'"):
        InstantScrum("MlpPolicy", "Pendulum-v1", language="rules")


@pytest.mark.parametrize(
    ("has_action_masks", "expected"), [(False, "west."), (True, "west.\neast.")]
)
def test_pruning_keeps_fallback_rules_only_under_action_masks(has_action_masks, expected):
    language = InstantScrum("MlpPolicy", "Taxi-v4", language="rules").policy.language
    language.has_action_masks = has_action_masks
    tokens = language.encode(language.parse("west. east. west :- row == 0."))
    assert str(language.decode(tokens)) == expected
