"""``verify_property``: verdicts, counterexamples and refusals."""

import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from glassrl.agents import GALOIS, InstantScrum, ProgramError
from support.envs import RandomObservationEnv, create_box

THREE = spaces.Discrete(3)
INTEGERS = spaces.Box(-5, 5, (1,), np.int64)
DOOR_KEY = """
where: goto(X) :- key(X). goto(X) :- door(X), locked(X). goto(X) :- goal(X).
how:   forward.
what:  pickup :- key(X), not carrying. toggle :- door(X).
"""


def create_model(text, action_space=None, **options):
    env = RandomObservationEnv(create_box(3), action_space or create_box(1, bound=2.0))
    return InstantScrum.from_program(text, env, **options)


@pytest.mark.parametrize(
    ("text", "action_space", "claim", "assumptions", "status"),
    [
        ("action = 9*x0", None, "-2 <= action <= 2", "", "proved"),
        ("action = 9*x0", None, "action < 2", "", "refuted"),
        ("action = 0.1*x0 + 0.2*x1", None, "action <= 0.3", "", "proved"),
        ("action = x0 + x1", None, "action > 0.0201", "x0 >= 0.01, x1 >= 0.01", "refuted"),
        ("action = x0", None, "action < 0", "x0 == 0.1", "refuted"),
        ("action = x0*x0 - 2*x0*x1 + x1*x1", None, "action >= 0", "", "proved"),
        ("action = abs(x0)**0.5", None, "action >= abs(x0)", "", "proved"),
        ("action = 2**x0", None, "action <= 1.5", "", "refuted"),
        ("action = 2**x0", None, "action >= 0.4", "", "unknown"),
        ("action = x0/x0", None, "action == 1", "", "refuted"),
        ("action = x0/x0", None, "action == 1", "x0 != 0", "proved"),
        ("action = 1/x0", None, "abs(action) <= 2", "", "proved"),
        ("action = 1/x0", None, "action > 0", "x0 >= 0", "unknown"),  # 1/-0.0 is negative.
        ("action = 1/x0 if x0 > 0 else 1", None, "action >= 1", "", "proved"),
        ("action = (x0/x1 > 0) + (x0/x1 <= 0)", None, "action == 1", "x0 == 0", "refuted"),
        ("action = 5*x0", INTEGERS, "action == 2", "0.3 <= x0 <= 0.5", "proved"),
        ("action = 4*x0", INTEGERS, "action == 1", "0.125 <= x0 <= 0.25", "refuted"),
        ("argmax(action_2: x0, action_0: x0, action_1: -2)", THREE, "action_2", "", "proved"),
        ("argmax(action_0: x0, action_1: 0, action_2: x1)", THREE, "not action_1", "", "refuted"),
        ("action = x0", None, "action > 5", "x0 > 0.5, x0 < 0.2", "unknown"),
        ("action = x0", None, "action > 5", "x0 > 3", "unknown"),
        ("action = x0", None, "action > 0 :- x0 > 0.  # A rule.", ["x1 > 0", "x2 > 0"], "proved"),
    ],
)
def test_the_verdict_on_a_formula(text, action_space, claim, assumptions, status):
    result = create_model(text, action_space).verify_property(claim, assumptions=assumptions)
    assert result.status == status, result
    assert bool(result) == (status == "proved")
    assert (result.counterexample is None) == (status != "refuted")


def create_random_formula(rng):
    forms = ["{x}", "{x}*{y}", "max({x} - {t}, {y})", "min({x}, {t})", "abs({x} + {t})"]
    forms += ["({y} if {x} > {t} else {t})", "({x} <= {t})", "{x}/(2 + {y})", "{x}**2"]
    terms = [
        f"{rng.normal():.2f}*"
        + form.format(x=f"x{rng.integers(2)}", y=f"x{rng.integers(2)}", t=f"{rng.normal() / 2:.1f}")
        for form in rng.choice(forms, 4)
    ]
    return " + ".join(terms)


@pytest.mark.parametrize("seed", range(18))
def test_verdicts_agree_with_dense_sampling(seed, monkeypatch):
    monkeypatch.setattr("glassrl.agents.verification.verifier.SAMPLE_COUNT", 0)
    rng, axis = np.random.default_rng(seed), np.linspace(-1, 1, 161, dtype=np.float32)
    sums = [create_random_formula(rng) for _ in range(2)]
    rules = (f"action_{rng.integers(3)} :- x{k % 2} > {rng.normal() / 2:.1f}." for k in range(4))
    text, action_space, language, quantity = [
        (f"action = {sums[0]}", create_box(1, bound=2.0), "formula", "action"),
        (
            f"action_1 if {sums[0]} > {sums[1]} else action_0",
            spaces.Discrete(2),
            "formula",
            "action_1",
        ),
        (" ".join(rules), THREE, "rules", "action_1 + 2*action_2"),
    ][seed % 3]
    model = InstantScrum.from_program(
        text, RandomObservationEnv(create_box(2), action_space), language=language
    )
    threshold = rng.integers(-3, 4) / 4
    grid = np.stack(np.meshgrid(axis, axis[axis >= threshold]), -1).reshape(-1, 2)
    sampled = model.predict(grid)[0].ravel() + 0.5 * grid[:, 0]
    for sign in (1, -1):
        for offset, status in ((0.1, "proved"), (-0.01, "refuted")):
            bound = (sign * sampled).max() + offset
            claim = f"{sign}*({quantity} + 0.5*x0) <= {bound}"
            result = model.verify_property(claim, f"x1 >= {threshold}")
            assert result.status == status, (text, claim, result)
        observation = result.counterexample
        assert model.observation_space.contains(observation) and observation[1] >= threshold
        assert sign * (model.predict(observation)[0].item() + 0.5 * observation[0]) > bound


def test_a_bound_on_60_terms_takes_under_a_second():
    constants = np.random.default_rng(0).normal(size=60).round(2)
    terms = " + ".join(f"{constant}*x{index}" for index, constant in enumerate(constants))
    model = InstantScrum.from_program(
        f"action = {terms}", RandomObservationEnv(create_box(60), create_box(1, bound=99.0))
    )
    model.verify_property("action <= 99")  # Imports Z3, and compiles the kernels.
    start, bound = time.process_time(), abs(constants).sum()
    assert model.verify_property(f"action <= {bound + 0.001}").status == "proved"
    assert model.verify_property(f"action <= {bound - 0.001}").status == "refuted"
    assert time.process_time() - start < 1


def test_a_timeout_gives_unknown():
    result = create_model("action = x0").verify_property("action <= 2", timeout=1e-4)
    assert (result.status, result.counterexample) == ("unknown", None)


def test_a_masked_env_is_verified_under_every_mask():
    env = RandomObservationEnv(create_box(1), THREE)
    env.action_masks = lambda: np.ones(3, bool)
    model = InstantScrum.from_program("action_2 :- x0 > 0. action_1.", env, language="rules")
    assert model.verify_property("not action_0", masked=False).status == "proved"
    assert model.verify_property("not action_0", "action_1_valid").status == "proved"
    assert model.verify_property("action_1_valid :- action_1.").status == "proved"
    assert model.verify_property("action_2").action_masks is None
    result = model.verify_property("not action_2", "x0 < 0")
    assert result.action_masks.tolist() == [False, False, True]
    assert model.predict(result.counterexample, action_masks=result.action_masks)[0] == 2


def test_a_counterexample_is_normalized_and_stacked_as_predict_takes_it():
    space = spaces.Box(10, 20, (2,), np.float32)
    env = VecNormalize(
        VecFrameStack(
            DummyVecEnv([lambda: RandomObservationEnv(space, create_box(1, bound=99.0))]), 2
        )
    )
    env.obs_rms.mean[:], env.obs_rms.var[:] = 15, 4
    model = InstantScrum.from_program("action = x0 - x1_lag1", env)
    assert model.verify_property("action <= 10", "x1_lag1 > 0").status == "proved"
    result = model.verify_property("action <= 10")  # The first step's older frame is all 0.
    assert env.unnormalize_obs(result.counterexample)[1] == pytest.approx(0, abs=1e-5)
    assert model.predict(result.counterexample)[0] > 10


def test_a_dict_counterexample_is_in_the_space():
    space = spaces.Dict({"gear": spaces.Discrete(4, start=1), "speed": create_box(2)})
    model = InstantScrum.from_program(
        "action = gear*speed_1", RandomObservationEnv(space, create_box(1, bound=9.0))
    )
    assert model.verify_property("action <= 3", "gear < 4").status == "proved"
    observation = model.verify_property("action <= 3.9999").counterexample
    assert space.contains(observation) and observation["gear"] == 4


def test_taxi_is_verified_over_its_states():
    model = InstantScrum.from_program("pickup :- row == 4, column > 3. north.", "Taxi-v4")
    assert model.verify_property("north :- column < 4.").status == "proved"
    state = model.verify_property("north", "passenger == 2, destination == 1").counterexample
    assert state == gym.make("Taxi-v4").unwrapped.encode(4, 4, 2, 1)


def test_a_galois_program_is_verified_over_valuation_vectors():
    model = GALOIS.from_program(DOOR_KEY, "MiniGrid-DoorKey-5x5-v0")
    assert model.verify_property("not pickup :- carrying.").status == "proved"
    assert model.verify_property("not toggle :- key(key1).").status == "proved"
    result = model.verify_property("not toggle :- locked(door1).", "door(door1), at(door1)")
    assert result.message == (
        "door1 = 1, door1_closeness = 0.5, door1_locked = 1, door1_at = 1, all other features 0 "
        "-> toggle"
    )
    assert model.explain(result.counterexample).endswith("toggle :- door(X).")


def test_names_are_only_text():
    names = ["x) (assert false", "__import__('os')\n", "action"]
    model = create_model('action = "x) (assert false"', feature_names=names)
    assert model.verify_property('"action.action" == "x) (assert false"').status == "proved"
    assert model.verify_property('"action.action" == "feature.action"').status == "refuted"


@pytest.mark.parametrize(
    ("claim", "assumptions", "message"),
    [
        ("# Nothing.", "", "claim is empty"),
        ("action", "", "this is a number"),
        ("action = 0", "", "claim, line 1, column 1: this is a number"),
        ("action <= 0", "x0 > 0, xx1 > 0", "assumptions, line 1, column 9: .* did you mean 'x1'"),
        ("action <= 0; x0 > 0", "", "unexpected ';'"),
        ("__import__('os').getcwd() > 0", "", "unknown function"),
        ("locked(X)", "", "must name an object's slot"),
    ],
)
def test_an_invalid_claim_is_refused(claim, assumptions, message):
    with pytest.raises(ProgramError, match=message):
        create_model("action = x0").verify_property(claim, assumptions)


def test_a_program_with_memory_is_refused():
    with pytest.raises(ValueError, match="without memory"):
        create_model("a!", THREE, language="bf++").verify_property("action_0")
