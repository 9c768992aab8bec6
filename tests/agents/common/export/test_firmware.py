"""C exports as firmware uses them: single precision, prefixes and headers."""

import ctypes
import platform
import re
import shutil
import subprocess

import numpy as np
import pytest
from gymnasium import spaces

from glassrl.agents import GALOIS, InstantScrum
from support.envs import RandomObservationEnv, create_box

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-Wdouble-promotion"]
INTEGER_BOX = spaces.Box(-9, 9, (1,), np.int64)


def run_float32_export(model, directory, rows):
    """The statuses and the actions of the exported C, over one episode."""
    model.export(directory / "servo.c", dtype="float32", symbol_prefix="servo")
    assert "double" not in (directory / "servo.c").read_text()
    command = ["gcc", "-std=c99", *STRICT, "-shared", "-fPIC", "-o", "servo.so", "servo.c", "-lm"]
    subprocess.run(command, cwd=directory, check=True)
    library, memory = ctypes.CDLL(directory / "servo.so"), ctypes.create_string_buffer(100_000)
    library.servo_reset(memory)
    actions = np.zeros((len(rows), len(model.policy.actions)), np.float32)
    pairs = zip(np.array(rows, np.float32), actions, strict=True)
    return [library.servo_act(memory, row.ctypes, action.ctypes) for row, action in pairs], actions


@pytest.mark.parametrize(
    ("text", "action_space", "language", "tolerance"),
    [
        ("action = 0.3*x0 - 1e-60*x1 + abs(x1)**1.5/(3 + x0)", create_box(1), "formula", 1e-6),
        ("action = 7.3*x0 + 2*(x1 > 0.1) - 3*(x1 < -0.3)", INTEGER_BOX, "formula", 0),
        (
            "action_1 :- x0 > 0.1, x1 <= -0.3. action_2 :- x0 >= 0.7.",
            spaces.Discrete(3),
            "rules",
            0,
        ),
        ("a!,b+!", spaces.Discrete(3), "bf++", 0),
    ],
)
def test_float32_agrees_with_predict(text, action_space, language, tolerance, tmp_path):
    model = InstantScrum.from_program(
        text, RandomObservationEnv(create_box(2), action_space), language=language
    )
    rows = np.random.default_rng(0).uniform(-1, 1, (200, 2)).astype(np.float32)
    rows[:4] = [[0.1, -0.3], [0.7, 0.1], [0.2, -0.3], [0.1, -0.5]]  # The rounded thresholds.
    state, expected = None, []
    for row in rows:
        action, state = model.predict(row, state)
        expected.append(np.ravel(action))
    statuses, actions = run_float32_export(model, tmp_path, [*rows, [np.nan, 0], [0, np.inf]])
    assert statuses == [0] * len(rows) + [1, 1]
    np.testing.assert_allclose(actions[:-2], expected, rtol=0, atol=tolerance)


def test_float32_decodes_taxi(tmp_path):
    text = "where: goto(X) :- passenger(X). how: north :- path_north. what: pickup."
    model, states = GALOIS.from_program(text, "Taxi-v4"), np.arange(500)
    _, actions = run_float32_export(model, tmp_path, states[:, None])
    np.testing.assert_array_equal(actions[:, 0], model.predict(states)[0])
    assert max(map(len, (tmp_path / "servo.c").read_text().splitlines())) < 200


@pytest.mark.parametrize("compiler", [["gcc", "-std=c99", "-xc"], ["g++", "-xc++"]], ids=str)
def test_two_policies_link_through_their_headers(compiler, tmp_path):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    servo = InstantScrum.from_program("torque = speed", "Pendulum-v1")
    servo.export(tmp_path / "servo.c", dtype="float32", symbol_prefix="servo")
    InstantScrum.from_program("right if angle > 0 else left", "CartPole-v1").export(
        tmp_path / "a.c"
    )
    (tmp_path / "main.txt").write_text("""
        #include "servo.h"
        #include "a.h"
        int main(void) {
            ServoPolicy servo;
            Policy cart;
            float servo_input[SERVO_INPUTS] = {0}, torque[SERVO_OUTPUTS];
            double cart_input[POLICY_INPUTS] = {0}, push[POLICY_OUTPUTS];
            servo_input[SERVO_FEATURE_SPEED] = 7;
            cart_input[POLICY_FEATURE_ANGLE] = 0.1;
            servo_reset(&servo);
            policy_reset(&cart);
            servo_act(&servo, servo_input, torque);
            policy_act(&cart, cart_input, push);
            return (int)torque[SERVO_ACTION_TORQUE] + 10 * (push[0] == POLICY_ACTION_RIGHT);
        }
    """)
    subprocess.run(["gcc", "-std=c99", *STRICT, "-c", "servo.c", "a.c"], cwd=tmp_path, check=True)
    command = [*compiler, "main.txt", "-xnone", *STRICT, "servo.o", "a.o", "-o", "main"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"], check=False).returncode == 12


def test_any_name_gives_a_distinct_constant_and_short_lines(tmp_path):
    names = ["a b", "a-b", "A_B_1", "*/ #error /*", "速度", "x\n#error??/", "*/" * 5_000]
    env = RandomObservationEnv(create_box(len(names)), create_box(1))
    model = InstantScrum.from_program('action = "a-b"', env, feature_names=names)
    assert run_float32_export(model, tmp_path, [np.arange(7) / 8])[1] == 0.125
    constants = re.findall(r"#define SERVO_FEATURE_(\w+) (\d)", (tmp_path / "servo.h").read_text())
    expected = ["A_B", "A_B_1", "A_B_1_2", "ERROR", "4", "X_ERROR", "6"]
    assert constants == [(name, str(index)) for index, name in enumerate(expected)]
    assert max(map(len, (tmp_path / "servo.c").read_bytes().splitlines())) < 4_095


@pytest.mark.parametrize(
    ("compiler", "is_supported"),
    [
        ("gcc -mfma", platform.machine() == "x86_64"),
        ("arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard", shutil.which("arm-none-eabi-gcc")),
    ],
)
def test_the_assembly_has_no_fused_multiply_add_and_no_double(compiler, is_supported, tmp_path):
    if not is_supported:
        pytest.skip(f"{compiler} is not available")
    model = InstantScrum.from_program(
        "action = 7.3*x0 + 0.3*x1", RandomObservationEnv(create_box(2), INTEGER_BOX)
    )
    model.export(tmp_path / "policy.c", dtype="float32")
    command = [*compiler.split(), "-O3", "-S", "-o-", tmp_path / "policy.c"]
    assembly = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "vmul" in assembly
    assert not re.search(r"vfn?m|cvtss2sd|\bbl\s+__aeabi", assembly)


def test_export_replaces_only_a_header_that_it_wrote(tmp_path):
    model = InstantScrum.from_program("torque = speed", "Pendulum-v1")
    for prefix in ("first", "second"):
        model.export(tmp_path / "policy.c", symbol_prefix=prefix)
    assert "second_act" in (tmp_path / "policy.h").read_text()
    (tmp_path / "policy.h").write_text("void policy_reset();")
    with pytest.warns(UserWarning, match="left unchanged"):
        model.export(tmp_path / "policy.c")
    assert (tmp_path / "policy.h").read_text() == "void policy_reset();"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.c", {"dtype": "float16"}, "dtype must be"),
        ("a.c", {"dtype": "float32"}, "1e\\+40 overflows float32"),
        ("a.c", {"symbol_prefix": ""}, "symbol_prefix must be"),
        ("a.c", {"symbol_prefix": "a(); int b"}, "symbol_prefix must be"),
        ("a.py", {"dtype": "float32"}, "only to a .c file"),
    ],
)
def test_invalid_options_write_nothing(name, options, message, tmp_path):
    model = InstantScrum.from_program("torque = 1e40*speed", "Pendulum-v1")
    with pytest.raises(ValueError, match=message):
        model.export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
