"""Formulas with switches, functions and general arithmetic. Python is the reference."""

import textwrap
from functools import cache

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from glassrl.agents import InstantScrum, ProgramError
from glassrl.agents.scrum.languages.formula import (
    Term,
    create_condition,
    create_feature,
    create_hinge,
    evaluate_products,
)
from support.envs import RandomObservationEnv, create_box
from support.exports import assert_exports_agree

BOUND = 1e6
VALUES = [-2.0, -0.3, 0.0, 0.1, 1.0, 3.0]
ROWS = np.array([[a, b, c] for a in VALUES for b in VALUES for c in VALUES[1:4]])
ACTIONS = {
    "continuous": (spaces.Box(-BOUND, BOUND, (2,), np.float64), ["u", "v"]),
    "discrete": (spaces.Discrete(2), ["no", "yes"]),
}


@cache
def get_model(kind):
    space, names = ACTIONS[kind]
    env = RandomObservationEnv(spaces.Box(-np.inf, np.inf, (3,), np.float64), space)
    return InstantScrum("MlpPolicy", env, feature_names=["a", "b", "c"], action_names=names)


def parse(text, kind="continuous"):
    return get_model(kind).policy.parse(text)


def combine(templates, *operands):
    return st.builds(str.format, st.sampled_from(templates), *operands)


def create_conditions(numbers):
    comparisons = combine(
        [f"{{}} {symbol} {{}}" for symbol in (">", ">=", "<", "<=", "==", "!=")], numbers, numbers
    )
    logic = ["{} and {}", "{} or {}", "not {} or {}", "not ({} and {})", "-1 < a <= 1 and {}"]
    return comparisons | combine(logic, comparisons, comparisons)


def extend_numbers(numbers):
    operators = ["{} + {}", "{} - {}", "{}*{}", "{}/{}", "({} - {})", "({}*{})", "-{}", "({})**2"]
    functions = ["max({}, {})", "min({}, {}, 1)", "abs({})", "abs({})**0.5"]
    conditions = create_conditions(numbers)
    return (
        combine(operators + functions, numbers, numbers)
        | combine(operators, numbers, numbers)
        | combine(["({1} if {0} else {2})", "({0})*{1}"], conditions, numbers, numbers)
    )


def extend_blocks(blocks):
    bodies = blocks.map(lambda block: textwrap.indent(block, "    "))
    switches = ["if {0}:\n{2}", "if {0}:\n{2}\nelse:\n{3}", "if {0}:\n{2}\nelif {1}:\n{3}"]
    overrides = combine(["if {}:\n    u = {}"], conditions, numbers)
    return combine(switches, conditions, conditions, bodies, bodies) | combine(
        ["{}\n{}"], blocks, blocks | overrides
    )


atoms = st.sampled_from(["a", "b", "c", "0", "1", "0.1", "3", "(a + 0.3)"])
numbers = st.recursive(atoms, extend_numbers, max_leaves=6)
conditions = create_conditions(numbers)
# One product a line, since Python would add up the right side of += before it adds it.
increments = combine(["u += ({})", "v -= 2*({})"], numbers)
programs = combine(
    ["u = {}\nv = 0\n{}"], numbers, st.recursive(increments, extend_blocks, max_leaves=4)
)


def run_python(text, row):
    """The variables after running ``text``, or None after a division by zero."""
    variables = dict(zip("abc", row.tolist(), strict=True), no=0, yes=1)
    try:
        exec(text, variables)
    except ZeroDivisionError:
        return None
    return variables


def assert_round_trips(program, kind):
    copy = parse(str(program), kind)
    assert (str(copy), copy.size) == (str(program), program.size)
    np.testing.assert_array_equal(copy.act(ROWS, None), program.act(ROWS, None))


@settings(max_examples=80)
@given(programs)
def test_a_program_computes_what_python_does_and_round_trips(text):
    program = parse(text)
    for row, values in zip(ROWS, program.act(ROWS, None), strict=True):
        if variables := run_python(text, row):
            assert (
                values.tolist() == np.clip([variables["u"], variables["v"]], -BOUND, BOUND).tolist()
            )
    assert_round_trips(program, "continuous")
    language = get_model("continuous").policy.language
    decoded = language.decode(language.encode(program))
    assert [term[:2] for term in decoded.terms] == [term[:2] for term in program.terms]
    assert_round_trips(decoded, "continuous")


@settings(max_examples=80)
@given(conditions)
def test_a_decision_is_pythons_and_round_trips(condition):
    program = parse(f"yes if {condition} else no", "discrete")
    for row, values in zip(ROWS, program.act(ROWS, None), strict=True):
        if variables := run_python(f"action = yes if {condition} else no", row):
            assert values[0] == variables["action"]
    assert_round_trips(program, "discrete")


@settings(max_examples=10)
@given(programs)
def test_exports_agree_with_predict(tmp_path_factory, text):
    model = get_model("continuous")
    model.policy.program = parse(text)
    assert_exports_agree(model, tmp_path_factory.mktemp("export"), [*ROWS, *ROWS[::7] * 1e200])


@pytest.mark.parametrize(
    ("text", "row", "expected"),
    [
        ("u = a/b\nv = -a/b", [1, 0, 0], [BOUND, -BOUND]),
        ("u = 1 + a/b\nv = 1/c", [0, 0, -0.0], [0, -BOUND]),
        ("u = a*a - b*b + 1\nv = a**3", [-1e200, 1e200, 0], [0, -BOUND]),
        ("u = 1 + a**0.5\nv = a**b", [-1e200, 101, 0], [0, -BOUND]),
        ("u = a**-0.5\nv = 2**-b + b**-2", [0, 2, 0], [BOUND, 0.5]),
        ("u = 2\nif b != 0:\n  u += a/b\nv = a/b if b else 7", [1, 0, 0], [2, 7]),
    ],
)
def test_division_by_zero_and_overflow_give_one_legal_action(text, row, expected, tmp_path):
    model = get_model("continuous")
    model.policy.program = parse(text)
    assert assert_exports_agree(model, tmp_path, [row]).tolist() == [expected]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (
            "u = 1.2*a - 0.4*b + 3*max(c - 1.2, 0)\nv = -0.8*b\n"
            "if a > 0.1:\n    v += 0.4 - 2*abs(a)",
            7,
        ),
        ("u = 2*(a + b - c)", 3),
        ("u = a*(b - 3)*(c == 2)", 1),
        ("v = 5 if a > 0 else -5", 3),
        ("v = a*b*0.1 - 2*a**2/3", 2),
        ("if a > 0:\n    u += 1\n    v += b\nelif b <= c:\n    u += 2\nelse:\n    u += 3", 6),
    ],
)
def test_text_prints_as_typed_and_has_its_size(text, size):
    assert (str(parse(text)), parse(text).size) == (text, size)


def test_unicode_operators_and_any_indentation():
    text = "u = \u22122\u00d7a \u2013 1e\u22123\r\nif a \u2265 0: u -= b\r\nelse:\r\n\tv = 1\r\n"
    assert str(parse(text)) == "u = -2*a - 0.001\nif a >= 0:\n    u += -b\nelse:\n    v += 1"


def test_names_that_are_keywords_or_functions_need_no_quotes():
    names = {"feature_names": ["max", "not", "or"], "action_names": ["and", "elif"]}
    text = "elif = max*(not - 1) + or and = not + max(max, 0)"
    model = InstantScrum.from_program(
        text, RandomObservationEnv(create_box(3, bound=9), create_box(2, bound=9)), **names
    )
    assert model.predict([2, 3, 1])[0].tolist() == [5, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("if a > 0:\nu += 1", "line 2, column 1: expected an indented line after 'if'"),
        ("if a > 0\n  u += 1", "line 2, column 3: unexpected 'u': expected ':'"),
        ("if a:\n\tif b:\n    u += 1", "line 3, column 5: .* mixes tabs and spaces"),
        ("u = 1\nelse:\n  u += 1", "line 2, column 1: unexpected 'else'"),
        ("u += 1\nu = 2", "line 2, column 1: u is already defined"),
        ("u = max(a)", "max takes two or more arguments, not 1"),
        ("u = 2(a + b)", "column 6: expected an operator such as . between '2' and '\\('"),
        ("u = 0,5*a", "column 6: unexpected ','"),
        ("u = " + "abs(" * 21 + "a" + ")" * 21, "the limit on nesting is 20"),
        ("u = " + "a**" * 9_000 + "a", "the limit on nesting is 20"),
        ("u = " + "1 if a else " * 9_000 + "a", "the limit on nesting is 20"),
        ("if " + "not " * 9_000 + "a: u += 1", "the limit on nesting is 20"),
        ("if a: u += 1\n" + "elif b: u += 1\n" * 9_000, "the limit on nesting is 20"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ProgramError, match=message):
        parse(text)


def test_a_shared_switch_prints_once_and_explains_each_term():
    switch, language = create_condition(0, 0.1), get_model("continuous").policy.language
    terms = [Term(1, (switch,), 0.4), Term(0, (create_hinge(2, 1.2),), 3.0)]
    program = language.program([*terms, Term(0, (switch, create_feature(1)), -2.0)])
    assert str(program) == "u = 3*max(c - 1.2, 0)\nif a > 0.1:\n    u += -2*b\n    v += 0.4"
    assert program.size == 4
    assert language.decode(language.encode(program)) == program
    assert " ".join(program.explain(np.array([1, 2, 2.2]), None).split()) == (
        "u = -1 +3 from 3*max(c - 1.2, 0) -4 from -2*b if a > 0.1 "
        "v = 0.4 +0.4 from 0.4 if a > 0.1 -> u = -1, v = 0.4"
    )


def test_a_switch_adds_to_the_sum_of_a_choice():
    text = "yes if a > 0 else no\nif b > 0:\n    no += 2"
    program = parse(text, "discrete")
    assert str(program) == text
    assert program.act(np.array([[1.0, 0, 0], [2, 1, 0], [3, 1, 0]]), None).tolist() == [
        [1],
        [0],
        [1],
    ]


def test_products_of_factors_are_evaluated_on_a_batch():
    shifted, hinge, switch = create_feature(0, 1), create_hinge(1, 2), create_condition(0, 2)
    products = [(), (shifted,), (hinge,), (switch,), (switch, shifted, hinge, shifted)]
    values = evaluate_products(products, np.array([[2, 5], [3, 1], [4, 4]]))
    assert values.tolist() == [[1, 1, 3, 0, 0], [1, 2, 0, 1, 0], [1, 3, 2, 1, 18]]


def test_genetic_developers_tune_a_hinge():
    env = RandomObservationEnv(
        create_box(1), create_box(1), lambda x, action: -abs(action[0] - max(x[0] - 0.5, 0))
    )
    options = {"team": ["nudging"], "seed": 0}
    model = InstantScrum.from_program("action = 2*max(x0 - 0.1, 0)", env, **options).learn(12_000)
    assert "max(" in str(model.program)
    assert model.predict(np.array([[0.3], [0.9]]))[0].ravel() == pytest.approx([0, 0.4], abs=0.15)
