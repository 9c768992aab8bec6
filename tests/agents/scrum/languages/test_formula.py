import numpy as np
import pytest
from gymnasium import spaces

from glassrl.agents import InstantScrum, ProgramError
from support.envs import RandomObservationEnv, create_box
from support.exports import assert_exports_agree


def create_model(text, action_space, **options):
    return InstantScrum.from_program(
        text, RandomObservationEnv(create_box(2, bound=9), action_space), **options
    )


def test_a_continuous_action_is_its_sum_clipped():
    model = create_model("action = 0.5 - 2*x0 + x0*(x1 - 3)", create_box(1, bound=4))
    actions, _ = model.predict(np.array([[1, 6], [0.25, 3], [-9, 0]]))
    assert actions.tolist() == [[1.5], [0], [4]]
    assert model.program.size == 3


def test_a_discrete_action_has_the_largest_sum_and_the_first_wins_ties():
    text = "argmax(down: -x0, stay: 1, up: x0)"
    model = create_model(text, spaces.Discrete(3, start=-1), action_names=["down", "stay", "up"])
    assert model.predict(np.array([[-2, 0], [0.5, 0], [1, 0], [2, 0]]))[0].tolist() == [-1, 0, 0, 1]


@pytest.mark.parametrize(
    "condition",
    [
        "x0 > 2",
        "x0 < 2",
        "x0 + 1 > 1 + x0",
        "0.1*x0 + 0.2*x1 > 0.3",
        "0.1*x0 + 0.7 < 0.1*x1 + 0.8",
        "1e16 + x0 - 1e16 > 0",
        "x0 + x1*x0 < 2 - x0*x1 + x0",
    ],
)
@pytest.mark.parametrize("chosen", [0, 1])
def test_a_comparison_means_what_it_means_in_python(condition, chosen, tmp_path):
    model = create_model(
        f"action_{chosen} if {condition} else action_{1 - chosen}", spaces.Discrete(2)
    )
    rows = [[x0, x1] for x0 in np.arange(-4.0, 9) for x1 in np.arange(-4.0, 9)]
    expected = [[chosen if eval(condition, {"x0": a, "x1": b}) else 1 - chosen] for a, b in rows]
    model.program = str(model.program)
    assert assert_exports_agree(model, tmp_path, rows, with_c=bool(chosen)).tolist() == expected


def test_the_first_written_choice_wins_a_tie_everywhere(tmp_path):
    text = "argmax(action_2: x0, action_0: 0, action_1: x1)"
    model, rows = (
        create_model(text, spaces.Discrete(3)),
        np.array([[0.0, 0], [-1, 0], [1, 1], [0, 1]]),
    )
    assert str(model.program) == text
    assert assert_exports_agree(model, tmp_path, rows).ravel().tolist() == [2, 0, 2, 1]
    assert model.explain(rows[0]).endswith("-> action_2")
    language = model.policy.language
    assert language.decode(language.encode(model.program)) == model.program


def test_tokens_merge_like_terms_and_keep_the_winner_of_a_tie():
    model = create_model(
        "action_0 if x0 + x1*x0 < 2 - x0*x1 + x0 else action_1", spaces.Discrete(2)
    )
    language = model.policy.language
    decoded = language.decode(language.encode(model.program))
    assert str(decoded) == "action_0 if -2 + 2*x0*x1 < 0 else action_1"


def test_a_mask_leaves_the_valid_choice_with_the_largest_sum():
    model = create_model("argmax(action_0: 0, action_1: x0, action_2: x1)", spaces.Discrete(3))
    masks = [[True, True, False], [True, False, True], [False, True, True]]
    actions, _ = model.policy.predict(np.array([[1, 2], [2, 1], [-2, -1]]), action_masks=masks)
    assert actions.tolist() == [1, 2, 2]


def test_an_integer_box_is_rounded_to_even_and_clipped(tmp_path):
    model = create_model("action = x0*x1", spaces.Box(-3, 2**63 - 1, (1,), np.int64))
    values = [0.49999999999999994, 0.5, 1.5, 2.5, -0.5, -1.5, -2.6, -9, 2**51 + 1.5, 1e300]
    actions = assert_exports_agree(model, tmp_path, [[value, 1] for value in values])
    assert actions.ravel().tolist() == [0, 0, 2, 2, 0, -2, -3, -3, 2**51 + 2, 2**63 - 1024]


def test_a_program_that_prints_beyond_the_size_limit_loads(tmp_path):
    model = create_model("action = " + "+".join(["1e15*x0"] * 9_500), create_box(1))
    assert len(str(model.program)) > 200_000
    model.save(tmp_path / "model")
    assert InstantScrum.load(tmp_path / "model").program == model.program


def test_explain_shows_what_each_term_adds():
    model = InstantScrum.from_program("right if 7*angle + velocity > 0 else left", "CartPole-v1")
    explanation = " ".join(model.explain(np.array([0, -0.5, 0.1, 0])).split())
    assert "right = 0.2 -0.5 from velocity +0.7 from 7*angle -> right" in explanation


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "right if angel > 0 else left",
            "column 10: unknown feature 'angel'; did you mean 'angle'",
        ),
        (
            "\nright if angle ^ 2 > 0 else left",
            r"line 2, column 16: unexpected '\^': expected \*\*",
        ),
        ("right = angle", "actions are discrete"),
        ("right if angle > 0 else right", "name each of these once: left, right"),
        ("right if 1e999 > 0 else left", "too large"),
        ("right if __import__('os') > 0 else left", "column 10: unknown function '__import__'"),
        ("right if " + "(" * 50_000, "the limit on nesting is 20 levels"),
        ("", "ends too soon"),
        ("right if 2 angle > 0 else left", "column 12: expected an operator .* '2' and 'angle'"),
        ("right = 2 angle", "column 11: expected an operator .* '2' and 'angle'"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_give_the_position(text, message):
    with pytest.raises(ProgramError, match=message):
        InstantScrum.from_program(text, "CartPole-v1")
