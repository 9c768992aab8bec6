"""A cached kernel is reused until anything that was compiled into it changes."""

import importlib
import sys

import pytest

KERNEL_SOURCE = """
import kernel_dependency
from kernel_dependency import OFFSET, TABLE, scale
from glassrl.wrappers.compilation import compiled

@compiled
def compute(value):
    return scale(value) + OFFSET + TABLE[0] + kernel_dependency.BIAS
"""
DEPENDENCY_SOURCE = """
import numpy as np
from glassrl.wrappers.compilation import compiled

OFFSET, TABLE, BIAS, FACTOR = {offset}, np.array([{entry}]), {bias}, {factor}

@compiled
def scale(value):
    return FACTOR * value + {literal}
"""
INITIAL_VALUES = {"offset": 0, "entry": 0, "bias": 0, "factor": 0, "literal": 0}


@pytest.mark.parametrize("changed_name", INITIAL_VALUES)
def test_change_in_another_file_recompiles(tmp_path, monkeypatch, changed_name):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "cached_kernel.py").write_text(KERNEL_SOURCE)

    def run_kernel(values):
        (tmp_path / "kernel_dependency.py").write_text(DEPENDENCY_SOURCE.format(**values))
        importlib.invalidate_caches()
        kernel = importlib.import_module("cached_kernel").compute
        result = kernel(1)
        del sys.modules["cached_kernel"], sys.modules["kernel_dependency"]
        return result, kernel.stats.cache_hits.total()

    assert run_kernel(INITIAL_VALUES) == (0, 0)
    assert run_kernel(INITIAL_VALUES) == (0, 1)
    assert run_kernel(INITIAL_VALUES | {changed_name: 7}) == (7, 0)
