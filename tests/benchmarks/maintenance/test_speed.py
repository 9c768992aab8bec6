import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from glassrl.benchmarks import UsageError, bench, report
from glassrl.benchmarks.config.suite import read_suite
from glassrl.benchmarks.maintenance.speed.rates import ActionRecorder
from glassrl.benchmarks.maintenance.speed.suite import PROBES, create_speed_plan
from glassrl.benchmarks.maintenance.speed.timing import SEED, Case, create_model
from glassrl.benchmarks.runner.environments import create_training_env

WRAPPER = {"probe": "wrapper", "env": "MiniGrid-DoorKey-5x5-v0", "steps": 20, "repeats": 1}


def test_measurements_are_checked_stored_and_reported(tmp_path):
    entries = {
        "easy": WRAPPER | {"view": ["full", "partial"], "targets": {"bare": "at least 0"}},
        "impossible": WRAPPER | {"targets": {"bare": "at most 0"}},
        "broken": WRAPPER | {"env": "CartPole-v1"},
    }
    rows = bench({"speed": entries}, tmp_path, quiet=True)
    assert rows.status.tolist() == ["ok", "ok", "missed", "failed"]
    np.testing.assert_allclose(rows.figure[:3], (rows.ours / rows.other)[:3])
    assert "MiniGrid" in rows.error[3]
    assert report(tmp_path).read_text(encoding="utf-8").count("<td>NO</td>") == 2

    assert_frame_equal(bench({"speed": entries}, tmp_path, tasks=["easy"]), rows[:2])
    with pytest.raises(UsageError, match="other settings for easy"):
        bench({"speed": entries}, tmp_path, tasks=["easy"], overrides={"steps": 30})


@pytest.mark.parametrize("probe", ["learn", "predict", "long_run", "features"])
def test_a_probe_returns_its_declared_comparisons(probe):
    case = Case("CartPole-v1", steps=200, repeats=1, features=50, targets={"PPO": ""})
    comparisons = PROBES[probe].measure(case)
    assert tuple(comparisons) == PROBES[probe].comparisons
    assert all(0 < comparison.figure < np.inf for comparison in comparisons.values())


def test_the_bare_env_replays_the_agents_episodes():
    run = Case("CartPole-v1", n_envs=2).create_run()
    recorder, bare = ActionRecorder(create_training_env(run)), create_training_env(run)
    create_model(run, recorder).learn(1000)
    bare.seed(SEED)
    recorder.replay(bare)
    lengths = recorder.env_method("get_episode_lengths")
    assert bare.env_method("get_episode_lengths") == lengths != [[], []]


def test_the_built_in_suite_uses_every_probe():
    assert {job.probe for job in create_speed_plan(read_suite("speed")).jobs} == set(PROBES)


@pytest.mark.parametrize(
    ("invalid_values", "message"),
    [
        ({"probe": "wraper"}, "did you mean 'wrapper'"),
        ({"targets": {"bare": "< 1"}}, "at least N"),
        ({"targets": {"PPO": "at most 1"}}, "unknown target 'PPO'"),
    ],
)
def test_an_invalid_entry_is_rejected(invalid_values, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        bench({"speed": {"mine": WRAPPER | invalid_values}}, tmp_path)
