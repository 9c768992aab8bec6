"""bfpp_vectors.jsonl was recorded from the interpreter of Liventsev and others (vadim0x60/cibi)."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from glassrl.agents import InstantScrum, ProgramError
from glassrl.agents.scrum.languages.bfpp import starters
from glassrl.agents.scrum.languages.bfpp.machine import FAULT, TOKENS
from glassrl.agents.scrum.languages.bfpp.pruning import prune
from support.envs import RandomObservationEnv, create_box
from support.exports import assert_exports_agree, predicted

RECORDED_RUNS = Path(__file__).with_name("bfpp_vectors.jsonl").read_text().splitlines()
OBSERVATIONS = np.random.default_rng(0).integers(5, size=(40, 3))
loop_free_code = st.text(TOKENS.replace("[", "").replace("]", ""), min_size=1, max_size=6)
programs = st.recursive(
    loop_free_code,
    lambda inner: st.tuples(inner, inner, inner).map(lambda p: "{}[{}]{}".format(*p)),
) | st.tuples(loop_free_code, loop_free_code, loop_free_code).map(
    lambda p: "{}[{}][{}]!".format(*p)
)


def create_model(text, observation_space=None, action_space=None, **options):
    env = RandomObservationEnv(
        observation_space or spaces.MultiDiscrete([5] * 3), action_space or spaces.Discrete(7)
    )
    return InstantScrum.from_program(text, env, language="bf++", **options)


@pytest.fixture(scope="module")
def language():
    return create_model("!").policy.language


def test_replays_every_recorded_run():
    assert len(RECORDED_RUNS) == 200
    for run in map(json.loads, RECORDED_RUNS):
        ((kind, size),) = run["action_space"].items()
        observations = np.array(run["observations"])
        model = create_model(
            run["program"],
            spaces.MultiDiscrete([5] * observations.shape[1]),
            spaces.Discrete(size) if kind == "discrete" else create_box(size),
        )
        expected = np.reshape(run["actions"], (len(observations), -1))
        np.testing.assert_array_equal(predicted(model, observations), expected, run["program"])


@settings(max_examples=400)
@given(programs)
def test_pruning_keeps_behaviour_and_never_lengthens(language, tokens):
    pruned = prune(tokens)
    assert 0 < len(pruned) <= len(tokens)
    results = []
    for program in map(language.decode, (tokens, pruned)):
        (memory,) = program.initial_state(1)
        results.append((program.run(OBSERVATIONS.astype(float), memory).tolist(), memory[0, FAULT]))
    assert results[0][1] or results[0] == results[1]


@pytest.mark.parametrize(
    ("tokens", "pruned"),
    [("+-!", "!"), ("><>b+3!", "b3!"), ("0[+!]!", "0!"), ("[-][+]!", "[-]!"), ("<>!", "<>!")],
)
def test_pruning_removes_no_ops(tokens, pruned):
    assert prune(tokens) == pruned


@settings(max_examples=25)
@given(programs)
def test_exports_agree_even_on_faults(tmp_path_factory, tokens):
    model = create_model("!", action_space=spaces.MultiDiscrete([3, 4], start=[-1, 2]))
    model.policy.program = model.policy.language.decode(tokens)
    with warnings.catch_warnings(action="ignore"):
        assert_exports_agree(
            model, tmp_path_factory.mktemp("export"), np.tile(OBSERVATIONS, (8, 1))
        )


def test_exports_carry_the_bins(tmp_path):
    model = create_model(
        "b!a@[-b+a]b.a\nbins x0: -0.5 0.25\nbins x1: -0.1 0 0.1 0.7", create_box(2), create_box(2)
    )
    observations = np.random.default_rng(1).uniform(-1, 1, (2_000, 2)).astype(np.float32)
    assert len(np.unique(assert_exports_agree(model, tmp_path, observations), axis=0)) > 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("+[!", "line 1, column 2: this '\\[' has no partner"),
        ("!\n  +]", "line 2, column 4: this '\\]' has no partner"),
        ("!x", "line 1, column 2: unexpected 'x'"),
        ("# nothing", "no tokens"),
        ("!\nbins x9: 0", "line 2, column 6: unknown feature 'x9'"),
        ("!\nbins x0: 2 1", "rising order"),
    ],
)
def test_syntax_errors_give_the_position(text, message):
    with pytest.raises(ProgramError, match=message):
        create_model(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n [ ]", "line 2, column 4: the program runs too long"),
        ("1[>1]", "column 3: the program runs off the tape"),
        ("1[!!!!]", "the program overflows the action stack"),
    ],
)
def test_a_users_fault_is_an_error_with_its_position(text, message):
    with pytest.raises(ProgramError, match=message):
        create_model(text).predict(OBSERVATIONS[0])


def test_a_faulty_program_ranks_last_and_training_continues():
    options = {"language": "bf++", "initial_programs": ["1[]", "d!a"], "seed": 0}
    with pytest.warns(UserWarning, match="ranks last.*runs too long"):
        model = InstantScrum("MlpPolicy", "CartPole-v1", **options).learn(5_000)
    table = model.codebase
    assert table.reward[0] == -np.inf and table.reward[1] > 0
    assert model.num_timesteps == 5_000 and np.isfinite(model.score.mean)
    assert model.program.tokens != "1[]"


def test_text_without_bins_gets_the_default_ones():
    space = spaces.Box(np.float32([0, -np.inf]), np.float32([10, np.inf]))
    assert (
        str(create_model("!", space).program) == "!\nbins x0: 2 4 6 8\nbins x1: -1.5 -0.5 0.5 1.5"
    )


def test_a_given_program_keeps_its_bins_after_calibration(tmp_path):
    model = InstantScrum.from_program("d!a", "CartPole-v1", language="bf++", seed=0)
    text = str(model.program)
    model.learn(1_100).save(tmp_path / "model")
    assert (
        str(InstantScrum.load(tmp_path / "model").search.selection.get_candidate(0).program) == text
    )


def test_the_listing_explains_each_token_and_reads_back():
    program = create_model("b[-!]\nbins x0: 0", create_box(2)).program
    assert "  -          # subtract 1" in program.listing()
    assert create_model(program.listing(), create_box(2)).program == program


def test_memory_without_state_warns_once():
    model = create_model("+!")
    with pytest.warns(UserWarning, match="has memory") as caught:
        for observation in OBSERVATIONS:
            model.predict(observation)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("env_id", "text"),
    [
        *(("CartPole-v1", text) for text in starters.CART_POLE),
        ("MountainCarContinuous-v0", starters.MOUNTAIN_CAR_CONTINUOUS[0]),
        ("Taxi-v4", starters.TAXI[0]),
    ],
)
def test_the_starters_beat_random_play_with_the_papers_bins(env_id, text):
    options = {"team": ["dummy"], "settings": {"retest_programs": 0}, "initial_programs": [text]}
    model = InstantScrum("MlpPolicy", env_id, preset="paper", seed=0, **options).learn(8_000)
    random_score = model.search.selection.random_return
    assert model.codebase.reward[0] > random_score + abs(random_score) / 2
