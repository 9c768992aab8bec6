import sys

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

from glassrl.benchmarks.config.module_digests import find_changed_modules
from glassrl.benchmarks.config.suite import Suite
from support.suites import create_suite

SOURCES = {
    "user_package/__init__.py": "",
    "user_package/plant.py": (
        "import gymnasium as gym\n"
        "from .constants import MASS\n"
        "class Wrapper(gym.Wrapper): pass\n"
        "def schedule(progress):\n"
        "    import user_helper\n"
    ),
    "user_package/constants.py": "MASS = 1\n",
    "user_package/unused.py": "",
    "user_helper.py": "raise RuntimeError('this module must not be imported')\n",
}


@pytest.fixture
def source_directory(tmp_path, monkeypatch):
    (tmp_path / "user_package").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(gym.registry, "Plant-v0", EnvSpec("Plant-v0", "user_package.plant:Env"))
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("user_package")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "settings",
    [
        {"imports": ["user_package.plant"]},
        {"wrappers": ["user_package.plant.Wrapper"]},
        {"kwargs": {"learning_rate": {"import": "user_package.plant.schedule"}}},
        {"tasks": {"Plant-v0": {}}},
    ],
)
def test_edits_to_a_named_module_and_its_imports_are_detected(settings, source_directory):
    (before,) = Suite(create_suite(**settings)).expand_runs()
    for name, source in SOURCES.items():
        (source_directory / name).write_text(f"{source}EDITED = True\n")
    (after,) = Suite(create_suite(**settings)).expand_runs()
    assert find_changed_modules(before.module_digests, after.module_digests) == [
        "user_helper",
        "user_package.constants",
        "user_package.plant",
    ]


def test_libraries_are_not_digested():
    (run,) = Suite(create_suite(algorithms={"PPO": {}}, wrappers=["SubtaskReward"])).expand_runs()
    assert run.module_digests == ""
