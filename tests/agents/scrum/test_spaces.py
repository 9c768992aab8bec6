"""Instant Scrum learns in every kind of space, with its default settings."""

import numpy as np
import pytest
from gymnasium import spaces

from glassrl.agents import InstantScrum
from glassrl.agents.scrum.languages import Formulas, Rules
from support.envs import RandomObservationEnv, create_box, evaluate_mean_return
from support.exports import predicted, run_python_export

PAIR = spaces.Tuple((spaces.Discrete(3, start=4), spaces.MultiBinary(2)))
MIXED = spaces.Dict({"gear": spaces.Discrete(3), "speed": create_box(2)})
# Observations, actions, a reward of at most 1 a step, and the language that they should get.
TASKS = {
    "box": (
        create_box(3),
        spaces.Box(10, 14, (2, 1)),
        lambda x, a: 1 - abs(a[1, 0] - 12 - x[2]),
        Formulas,
    ),
    "start": (
        create_box(2),
        spaces.Discrete(3, start=-5),
        lambda x, a: a == (-5 if x[1] > 0 else -3),
        Formulas,
    ),
    "binary": (create_box(2), spaces.MultiBinary(2), lambda x, a: np.mean(a == (x > 0)), Formulas),
    "dict": (MIXED, spaces.Discrete(2), lambda x, a: a == (x["gear"] == 1), Formulas),
    "integers": (spaces.Discrete(4), create_box(1), lambda x, a: 1 - abs(a[0] - x % 2), Formulas),
    "discrete": (spaces.Discrete(6, start=-2), spaces.Discrete(3), lambda x, a: a == x % 3, Rules),
    "tuple": (PAIR, spaces.Discrete(2), lambda x, a: a == (x[0] == 5) ^ x[1][1], Rules),
    "several": (
        spaces.MultiDiscrete([3, 4]),
        spaces.MultiDiscrete([2, 3], start=[1, 0]),
        lambda x, a: a[0] == 1 + (x[1] > 1) and a[1] == x[0],
        Rules,
    ),
}


@pytest.mark.parametrize("name", TASKS)
def test_learns_and_exports(name, tmp_path):
    *task, language = TASKS[name]
    model = InstantScrum("MultiInputPolicy", RandomObservationEnv(*task), seed=0).learn(15_000)
    assert isinstance(model.policy.language, language)
    assert evaluate_mean_return(model, lambda: RandomObservationEnv(*task)) > 18
    observations = [task[0].sample() for _ in range(200)]
    expected = predicted(model, observations)
    exported = run_python_export(model, tmp_path, observations)
    np.testing.assert_array_equal(exported.astype(expected.dtype), expected)
