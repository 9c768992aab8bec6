"""Runs exported policies as their users would."""

import ctypes
import runpy
import subprocess
from itertools import repeat

import numpy as np

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]


def predicted(model, observations, masks=None):
    """The actions of ``predict`` over one episode, a flat row each."""
    state, rows = None, []
    for step, observation in enumerate(observations):
        options = {} if masks is None else {"action_masks": masks[step]}
        action, state = model.policy.predict(observation, state, np.array([step == 0]), **options)
        rows.append(np.ravel(action))
    return np.array(rows)


def load_python_export(model, directory):
    model.export(directory / "policy.py")
    return runpy.run_path(str(directory / "policy.py"))["Policy"]()


def load_c_export(model, directory, flags=()):
    """A function from a flat observation and an optional mask to the status and the action."""
    model.export(directory / "policy.c")
    # A library stays loaded under its name, so each needs a new one.
    binary = directory / f"policy{len(list(directory.glob('*.so')))}.so"
    command = ["gcc", *STRICT_C, *flags, "-fPIC", "-c", "-o", directory / "policy.o"]
    subprocess.run([*command, directory / "policy.c"], check=True)
    subprocess.run(["gcc", "-shared", "-o", binary, directory / "policy.o"], check=True)
    library, memory = ctypes.CDLL(str(binary)), ctypes.create_string_buffer(b"\x7f" * 1_000_000)
    library.policy_reset(memory)

    def act(observation, mask=None):
        row, action = np.array(observation, float), np.full(len(model.policy.actions), np.nan)
        if mask is None:
            return library.policy_act(memory, row.ctypes, action.ctypes), action
        mask = np.array(mask, np.uint8)
        return library.policy_act_masked(memory, row.ctypes, mask.ctypes, action.ctypes), action

    return act


def run_python_export(model, directory, observations, masks=None):
    policy = load_python_export(model, directory)
    policy.act(observations[-1])  # reset() has to clear the memory that this call leaves.
    policy.reset()
    pairs = zip(observations, repeat(None) if masks is None else masks, strict=False)
    return np.array([np.ravel(policy.act(observation, mask)) for observation, mask in pairs])


def run_c_export(model, directory, rows, masks=None):
    """``rows`` are flat observations."""
    act = load_c_export(model, directory)
    statuses, actions = zip(
        *map(act, rows, [None] * len(rows) if masks is None else masks, strict=True), strict=True
    )
    assert not any(statuses)
    return np.array(actions)


def assert_exports_agree(model, directory, observations, with_c=True, masks=None):
    expected = predicted(model, observations, masks)
    for run_export in (run_python_export, run_c_export)[: 1 + with_c]:
        actions = run_export(model, directory, observations, masks)
        np.testing.assert_array_equal(actions.astype(expected.dtype), expected)
    return expected
