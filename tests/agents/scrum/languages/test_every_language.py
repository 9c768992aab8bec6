"""Properties that hold in every language."""

from functools import cache

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from glassrl.agents import InstantScrum, ProgramError
from support.envs import RandomObservationEnv, create_box
from support.exports import assert_exports_agree

# Names that would break a program's text, or its exported code, if they weren't kept as data.
NAMES = ["if", 'a "b"\n*/ #x \\', "größe ??/"]
ACTIONS = {
    "formula-box": spaces.Box(np.float32([-1, 0]), np.float32([2, 0.5])),
    "formula-integer": spaces.Box(np.array([-3, 0]), np.array([4, 10**6]), dtype=np.int64),
    "formula-two": spaces.Discrete(2),
    "formula-many": spaces.MultiDiscrete([3, 2], start=[-1, 4]),
    "rules-one": spaces.Discrete(3, start=2),
    "rules-many": spaces.MultiBinary(2),
    "rules-integer": spaces.Box(-1, 1, (2,), np.int8),
    "bf++-box": create_box(2),
    "bf++-many": spaces.MultiDiscrete([3, 2], start=[-1, 4]),
}
ROWS = np.random.default_rng(0).normal([0, 20, 0], [1, 2, 0.01], (2_000, 3)).astype(np.float32)
all_cases = pytest.mark.parametrize("case", ACTIONS)
discrete_cases = pytest.mark.parametrize(
    "case", [case for case, space in ACTIONS.items() if not isinstance(space, spaces.Box)]
)
seeds = st.integers(0, 10**6)


@cache
def get_model(case):
    env = RandomObservationEnv(create_box(3, bound=np.inf), ACTIONS[case])
    model = InstantScrum("MlpPolicy", env, language=case.rsplit("-", 1)[0], feature_names=NAMES)
    model.policy.language.calibrate(ROWS.astype(float))
    return model


def sample_program(case, seed):
    language, rng = get_model(case).policy.language, np.random.default_rng(seed)
    tokens = [token for _ in range(rng.integers(6)) for token in language.draw_phrase(rng)]
    program = language.decode(tokens + language.draw_tokens(rng.integers(5), rng))
    assume(language.is_valid(program))
    return language, program


@all_cases
@settings(max_examples=60)
@given(seeds)
def test_text_and_tokens_round_trip(case, seed):
    language, program = sample_program(case, seed)
    assert language.parse(str(program)) == program
    assert language.restore(language.source(program)) == program
    assert language.decode(language.encode(program)) == program


@all_cases
@settings(max_examples=15)
@given(seeds)
def test_bom_crlf_spacing_and_comments_are_ignored(case, seed):
    language, program = sample_program(case, seed)
    lines = [f"\t {line}\u00a0 # a note" for line in str(program).split("\n")]
    assert language.parse("\ufeff# Mine\r\n\r\n" + "\r\n\r\n".join(lines) + "\r\n") == program


@all_cases
@settings(max_examples=100)
@given(seeds, st.text(max_size=4) | st.text('[]()*-.,:="1e', max_size=4), st.floats(0, 1))
def test_any_text_gives_a_program_or_a_clear_error(case, seed, noise, fraction):
    language, program = sample_program(case, seed)
    text = str(program)
    index = int(fraction * len(text))
    try:
        edited = language.parse(text[:index] + noise + text[index + seed % 3 :])
    except ProgramError as error:
        assert error.line is not None or "too large" in str(error)
    else:
        assert language.parse(str(edited)) == edited


@all_cases
@settings(max_examples=20)
@given(st.lists(seeds, min_size=3, max_size=3))
def test_the_training_interpreter_acts_as_predict_does(case, three_seeds):
    languages, programs = zip(*(sample_program(case, seed) for seed in three_seeds), strict=True)
    interpreter, values = languages[0].interpreter(3), np.zeros((3, len(languages[0].actions)))
    for env_index, program in enumerate(programs):
        interpreter.load(env_index, program)
    states = [program.initial_state(1) for program in programs]
    for features in ROWS[:30].astype(float).reshape(-1, 3, 3):
        interpreter.act(features, np.arange(3), values)
        assume(not any(map(interpreter.fault, range(3))))
        for env_index, program in enumerate(programs):
            assert (
                values[env_index].tolist()
                == program.act(features[[env_index]], states[env_index])[0].tolist()
            )


@all_cases
@pytest.mark.filterwarnings("ignore:.*takes default actions")
@settings(max_examples=5)
@given(seeds)
def test_exports_act_as_predict_does(tmp_path_factory, case, seed):
    model = get_model(case)
    model.policy.program = sample_program(case, seed)[1]
    assert_exports_agree(model, tmp_path_factory.mktemp("export"), ROWS)


@discrete_cases
@pytest.mark.filterwarnings("ignore:.*takes default actions")
@settings(max_examples=3)
@given(seeds)
def test_training_predict_and_exports_agree_under_masks(tmp_path_factory, case, seed):
    model, rng, rows = get_model(case), np.random.default_rng(seed), ROWS[:100]
    language, model.policy.program = sample_program(case, seed)
    actions = language.actions
    masks = rng.random((len(rows), len(actions.names))) < 0.4
    forced = rng.integers(actions.offsets[:-1], actions.offsets[1:], (len(rows), len(actions)))
    np.put_along_axis(masks, forced, True, axis=1)

    expected = assert_exports_agree(model, tmp_path_factory.mktemp("export"), rows, masks=masks)
    outputs = (expected - actions.low + actions.offsets[:-1]).astype(int)
    assert np.take_along_axis(masks, outputs, axis=1).all()
    interpreter, values = language.interpreter(2), np.tile(actions.low, (2, 1))
    interpreter.load(1, model.policy.program)
    for row, mask, action in zip(rows.astype(float), masks, expected, strict=True):
        env_masks = np.array([np.ones_like(mask), mask])
        interpreter.act_masked(np.array([-row, row]), np.array([1]), values, env_masks)
        assert actions.replace_invalid(values, env_masks)[1].tolist() == action.tolist()


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("formula-box", [[-1, 0], [-0.25, 0.125], [0.5, 0.25], [1.25, 0.375], [2, 0.5]]),
        ("formula-two", [[0], [1]]),
        ("formula-many", [[-1, 4], [0, 5], [1, 5]]),
        ("rules-one", [[2], [3], [4]]),
        ("bf++-box", [[-1, -1], [-0.5, -0.5], [0, 0], [0.5, 0.5], [1, 1]]),
    ],
)
def test_constant_programs_span_the_action_space(case, expected):
    programs = get_model(case).policy.language.create_constant_programs()
    values = [program.act(ROWS[:2].astype(float), program.initial_state(2)) for program in programs]
    assert np.array(values).tolist() == [[row, row] for row in expected]


@all_cases
def test_text_beyond_the_limit_is_refused(case):
    with pytest.raises(ProgramError, match="the limit is 200,000"):
        get_model(case).program = " " * 10_000_000
