"""A program's text, what it does, and its exports."""

import re

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glassrl.agents import GALOIS
from glassrl.agents.common.rules import Literal, Rule, RuleList
from glassrl.agents.common.text import ProgramError
from glassrl.agents.galois import LogicProgram
from glassrl.wrappers import Entity
from support.exports import assert_exports_agree, run_python_export
from support.grids import BOX_KEY_RULES, collect_observations, grid, returns

ENV = grid("MiniGrid-ObstructedMaze-2Dlhb-v1")
DOMAIN = GALOIS("MlpPolicy", ENV).program.domain
WORDS = 'where: how: what: goto(X) key(X) door not frozen :- , . left carrying > 1 ( ) X # \n " é'


def rule_lists(hole):
    atoms, signs = st.integers(0, len(DOMAIN.names) - 1), st.sampled_from(["==", "!="])
    literals = st.builds(Literal, atoms, signs, st.just(0.0))
    heads = st.integers(0, len(DOMAIN.notation.heads[hole]) - 1)
    rules = st.builds(Rule, heads, st.lists(literals, max_size=3).map(tuple), st.booleans())
    return st.lists(rules, max_size=6).map(RuleList)


programs = st.fixed_dictionaries({hole: rule_lists(hole) for hole in DOMAIN.sketch.holes}).map(
    lambda holes: LogicProgram(DOMAIN, holes)
)


@given(programs)
def test_print_then_parse_is_the_identity(program):
    assert LogicProgram.parse(DOMAIN, str(program)).holes == program.holes


@given(st.text() | st.lists(st.sampled_from(WORDS.split(" "))).map(" ".join))
def test_any_text_gives_a_program_or_an_error_with_a_place(text):
    try:
        program = LogicProgram.parse(DOMAIN, text)
    except ProgramError as error:
        assert error.line >= 1 and error.column >= 1
    else:
        assert LogicProgram.parse(DOMAIN, str(program)).holes == program.holes


def test_reads_what_an_editor_leaves(box_key):
    edited = (
        BOX_KEY_RULES.replace(", ", " ,\t").replace("not ", "¬").replace("\n", " % why\r\n\r\n")
    )
    assert str(box_key.policy.parse(f"\ufeff# Mine.\r\n{edited}")) == BOX_KEY_RULES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "where:\n  goto(X) :- dor(X).",
            "line 2, column 14: unknown atom 'dor'; did you mean 'door'",
        ),
        ("what: pikup.", "line 1, column 7: unknown head 'pikup'; did you mean 'pickup'"),
        ("were: goto(X).", "line 1, column 1: unknown label 'were'; did you mean 'where'"),
        ("where: goto(X) :- key(Y).", "line 1, column 23: unknown variable 'Y'"),
        ("what: drop :- carrying(X).", "line 1, column 24: 'carrying' takes no argument"),
        ("how: left\nright.", "line 2, column 1: expected '.' or ':-'"),
        ("how: left :- path_left", "line 1, column 23: the text ends in the middle of a rule"),
        ("# Nothing was saved.\n", "the text has no rules"),
        ("forward.", "put 'how:' or 'what:' before this rule"),
        ("how: " + "left. " * 1_001, "at most 1,000 rules"),
        (" " * 200_001, "the limit is 200,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_pointed_at(text, message):
    with pytest.raises(ProgramError, match=re.escape(message)):
        GALOIS.from_program(text, ENV)


@pytest.mark.parametrize(
    ("scene", "action", "explanation"),
    [
        (
            [Entity("box", 1, ["path_ahead"]), Entity("key", 7, ["path_right"])],
            "right",
            "where: X is key1, 7 away, by goto(X) :- key(X), not carrying.\n"
            "how: right, by right :- path_right.",
        ),
        (
            ["carrying", Entity("key", 0), Entity("door", 0), Entity("door", 0, ["fits"])],
            "toggle",
            "where: X is door2, 0 away, by goto(X) :- door(X), fits(X).\n"
            "what: toggle, by toggle :- door(X).",
        ),
        ([Entity("ball", 0)], "left", "where: no rule holds, so left by default"),
    ],
)
def test_the_first_rule_that_holds_decides_and_explain_quotes_it(
    box_key, scene, action, explanation
):
    observation = ENV.vocabulary.encode(scene)
    assert ENV.action_names[box_key.predict(observation)[0]] == action
    assert box_key.explain(observation) == explanation


def test_x_is_the_nearest_object_of_any_kind_that_satisfies_the_rule():
    model = GALOIS.from_program("where: goto(X) :- named(X).", ENV)
    scene = [Entity("goal", 1), Entity("key", 5, ["named"]), Entity("box", 3, ["named"])]
    assert model.explain(ENV.vocabulary.encode(scene)).splitlines() == [
        "where: X is box1, 3 away, by goto(X) :- named(X).",
        "how: no rule holds, so left by default",
    ]


def test_a_printed_program_behaves_as_the_model_that_learned_it(door_key):
    env = grid("MiniGrid-DoorKey-8x8-v0")
    copy = GALOIS.from_program(str(door_key.program), env)
    assert returns(copy, env).tolist() == returns(door_key, env).tolist()


def test_exports_of_a_learned_program_agree_with_predict_and_name_its_atoms(door_key, tmp_path):
    observations = collect_observations(grid("MiniGrid-DoorKey-8x8-v0"), 3_000, door_key)
    assert len(np.unique(assert_exports_agree(door_key, tmp_path, observations))) == 5
    for name in ("policy.py", "policy.c"):
        assert "door1_locked" in (tmp_path / name).read_text()


def crowded_scenes():
    """Vectors with many more objects and atoms than any task shows at once."""
    rng = np.random.default_rng(0)
    vectors = (rng.random((100, len(ENV.feature_names))) < 0.4).astype(np.float32)
    closeness = [name.endswith("closeness") for name in ENV.feature_names]
    vectors[:, closeness] = 1 / rng.integers(1, 5, (len(vectors), sum(closeness)))
    return list(vectors)


@settings(max_examples=30)
@given(program=programs)
def test_any_programs_python_export_agrees_with_predict(program, tmp_path):
    model, scenes = GALOIS.from_program(str(program), ENV), crowded_scenes()
    expected = model.predict(np.array(scenes))[0]
    assert run_python_export(model, tmp_path, scenes).ravel().tolist() == expected.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "what:",
        "how: forward.",
        "where: goto(X) :- not door(X), open(X). goto(X). what: done :- not at(X). drop.",
    ],
)
def test_unusual_programs_compile_and_agree(text, tmp_path):
    assert_exports_agree(GALOIS.from_program(text, ENV), tmp_path, crowded_scenes())


def test_users_names_stay_text_in_a_program_over_thresholds(tmp_path):
    names = {"feature_names": ["a", "b", "*/ x", "not"], "action_names": ['"""', "go\nright"]}
    text = 'what: "go\\nright" :- "*/ x" > -0.02, "not" > 0. "\\"\\"\\"".'
    model = GALOIS.from_program(text, "CartPole-v1", **names)
    assert model.policy.parse(str(model.program)) == model.program
    actions = assert_exports_agree(
        model, tmp_path, collect_observations(gym.make("CartPole-v1"), 2_000)
    )
    assert set(actions.ravel()) == {0, 1}


def test_each_rule_has_an_ablation_and_a_firing_rate():
    text = "where: goto(X) :- passenger(X). how: north :- path_north. what: pickup."
    model = GALOIS.from_program(text, "Taxi-v4")
    labels, programs = zip(*model.program.generate_ablations(), strict=True)
    assert labels[1] == "how: north :- path_north." and "north" not in str(programs[1])
    # The passenger is north of the taxi, at the taxi, and in the taxi.
    features = model.policy.inputs.table[[101, 1, 17]]
    expected = [[True, True, False], [True, False, True], [False, False, False]]
    assert model.program.find_fired_rules(features, None).tolist() == expected
