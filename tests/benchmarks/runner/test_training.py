import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import distributed
import gymnasium as gym
import pytest
from pandas.testing import assert_frame_equal

from glassrl.agents import InstantScrum
from glassrl.benchmarks import UsageError, bench, read_curves, read_results, report, train
from support.suites import (
    CONSTANT_AGENT,
    TIMING_COLUMNS,
    FailAtStep,
    create_faulty_task,
    create_suite,
)

FIXTURES = Path(__file__).parent / "fixtures"
TWO_SEEDS = create_suite(seeds=[1, 2])
BLOCKING_SUITE = """
steps = 200
eval_episodes = 4
first_checkpoint = 100
checkpoint_episodes = 2
seeds = [1]
[algorithms.A2C]
[tasks.CartPole-v1]
[tasks.blocking]
env = "CartPole-v1"
[[tasks.blocking.train_wrappers]]
class = "support.suites.FaultInjector"
fault = "hang"
directory = '{directory}'
"""


def run_bench(source, out, **options):
    return bench(source, out, **{"workers": 1, "quiet": True} | options)


@pytest.fixture(scope="module")
def single_worker_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("one_worker")
    return directory, run_bench(TWO_SEEDS, directory)


def assert_same_scores(results, expected):
    assert (results.status == "ok").all()
    assert_frame_equal(results.drop(columns=TIMING_COLUMNS), expected.drop(columns=TIMING_COLUMNS))


def test_two_workers_give_the_scores_of_one(single_worker_results, tmp_path):
    assert single_worker_results[1].mean_reward.nunique() == 2
    assert_same_scores(run_bench(TWO_SEEDS, tmp_path, workers=2), single_worker_results[1])


def test_dask_gives_the_same_scores_and_needs_no_shared_disk(
    single_worker_results, tmp_path, monkeypatch
):
    for name in ("cluster", "client"):
        (tmp_path / name).mkdir()
    # A relative results directory does not resolve on a worker with another working directory.
    monkeypatch.chdir(tmp_path / "cluster")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, scheduler_port=0, **options) as cluster:
        monkeypatch.chdir(tmp_path / "client")
        tasks = TWO_SEEDS["tasks"] | {
            "crash": create_faulty_task("crash", tmp_path) | {"seeds": [1]}
        }
        results = run_bench(
            TWO_SEEDS | {"tasks": tasks}, "out", scheduler=cluster.scheduler_address
        )
    crashed = results.task == "crash"
    assert results[crashed].error.tolist() == ["the worker crashed with exit status 3"]
    assert_same_scores(results[~crashed].reset_index(drop=True), single_worker_results[1])
    assert len(list(tmp_path.glob("client/out/runs/*/model.zip"))) == 2
    assert not list((tmp_path / "cluster").iterdir())


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_an_interrupted_suite_resumes(single_worker_results, tmp_path, signal_number, status):
    file, out, pipe = tmp_path / "blocking.toml", tmp_path / "out", tmp_path / "hanging"
    file.write_text(BLOCKING_SUITE.format(directory=tmp_path))
    os.mkfifo(pipe)
    # A shell's background jobs inherit an ignored SIGINT.
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from glassrl.benchmarks.cli import app; app()"
    )
    command = [sys.executable, "-P", "-c", script, "bench", file, "--out", out, "--workers", "1"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, env=variables) as process, pipe.open() as worker_pipe:
        process.send_signal(signal_number)
        assert process.wait() == status
        assert worker_pipe.read() == ""
    before = read_results(out)
    assert before.task.tolist() == ["CartPole-v1"]

    (tmp_path / "fixed").touch()
    after = run_bench(file, out)
    assert_frame_equal(after[:1], before)
    assert after.mean_reward.tolist() == [single_worker_results[1].mean_reward[0]] * 2


def test_a_failure_affects_one_run_and_is_retried(tmp_path):
    tasks = {fault: create_faulty_task(fault, tmp_path) for fault in ("raise", "crash", "hang")}
    source = create_suite(
        algorithms={"Mine": {"class": CONSTANT_AGENT}}, tasks={"CartPole-v1": {}, **tasks}
    )
    first = run_bench(source, tmp_path / "out", stall_seconds=3)
    assert first.status.tolist() == ["ok", "failed", "failed", "failed"]
    assert first.error.tolist()[1:] == [
        "RuntimeError: the simulator failed",
        "the worker crashed with exit status 3",
        "timed out: no progress for 3 seconds",
    ]
    (traceback,) = tmp_path.glob("out/runs/*/error.txt")
    assert "suites.py" in traceback.read_text()

    (tmp_path / "fixed").touch()
    second = run_bench(source, tmp_path / "out")
    assert second.status.tolist() == ["ok"] * 4
    assert_frame_equal(second[:1], first[:1])
    assert len(read_results(tmp_path / "out")) == 4
    assert not traceback.exists()


def test_changed_settings_never_reuse_or_drop_old_rows(tmp_path):
    old = run_bench(TWO_SEEDS, tmp_path)
    longer = TWO_SEEDS | {"steps": 300}
    with pytest.raises(UsageError, match="other settings for A2C on CartPole-v1"):
        run_bench(longer, tmp_path)
    with pytest.raises(UsageError, match="other settings for A2C on CartPole-v1"):
        run_bench(longer, tmp_path, seeds=[3])
    assert_frame_equal(read_results(tmp_path), old)

    # Seed 1 moves too, since a report would pool it with the new seed 2.
    run_bench(longer, tmp_path, seeds=[2], redo=True)
    assert read_results(tmp_path).n_timesteps.tolist() == [300]
    assert read_curves(tmp_path).groupby("seed").n_timesteps.max().to_dict() == {2: 300}
    (replaced,) = (tmp_path / "replaced").iterdir()
    assert_frame_equal(read_results(replaced), old)
    assert list(replaced.glob("runs/*/model.zip"))


def test_results_of_an_edited_module_are_rejected(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "from support.suites import ConstantAgent\nclass Agent(ConstantAgent): pass\n"
    (module := tmp_path / "edited_agent.py").write_text(source)
    config = create_suite(algorithms={"Mine": {"class": "edited_agent.Agent"}})
    expected = run_bench(config, tmp_path / "out")
    module.write_text(f"# A comment.\n{source}")
    assert_frame_equal(run_bench(config, tmp_path / "out"), expected)
    module.write_text(source.replace("pass", "gain = 2"))
    with pytest.raises(
        UsageError, match=r"another version of edited_agent for Mine on CartPole-v1"
    ):
        run_bench(config, tmp_path / "out")


@pytest.mark.parametrize("name", ["released", "released-speed"])
def test_a_released_results_directory_resumes_and_reports(name, tmp_path):
    directory = shutil.copytree(FIXTURES / name, tmp_path / name)
    contents = {path: path.read_bytes() for path in directory.glob("*.csv")}
    results = run_bench(FIXTURES / f"{name}.toml", directory)
    assert results.status.tolist() == ["ok"] * (6 if name == "released" else 2)
    assert {path: path.read_bytes() for path in contents} == contents
    assert "DoorKey-5x5-v0" in report(directory).read_text(encoding="utf-8")


@pytest.mark.parametrize("error_type", [RuntimeError, KeyboardInterrupt])
def test_train_saves_the_model_if_evaluation_raises(error_type, tmp_path):
    wrapper = {"class": FailAtStep, "step_count": 101, "error_type": error_type}
    settings = {"wrappers": [wrapper], "eval_envs": 1, "checkpoint_episodes": 0}
    with pytest.raises(error_type, match="The model was saved"):
        train("InstantScrum", "CartPole-v1", 100, tmp_path, quiet=True, **settings)
    assert InstantScrum.load(tmp_path / "model.zip").num_timesteps == 100
    assert read_results(tmp_path).status.tolist() == ["failed"]


def test_a_finished_suite_runs_nothing_again(single_worker_results):
    directory, results = single_worker_results
    assert_frame_equal(run_bench(TWO_SEEDS | {"animation": True}, directory), results)


def test_a_directory_with_other_contents_is_rejected(single_worker_results, tmp_path):
    with pytest.raises(UsageError, match="results of the suite 'suite'"):
        run_bench(TWO_SEEDS | {"name": "another"}, single_worker_results[0])
    (user_file := tmp_path / "results.csv").write_text("mine")
    with pytest.raises(UsageError, match="contains other files"):
        run_bench(TWO_SEEDS, tmp_path)
    with pytest.raises(UsageError, match="is a file"):
        run_bench(TWO_SEEDS, user_file)
    assert user_file.read_text() == "mine"


def test_warm_starts_use_their_source_on_a_locally_registered_env(tmp_path, monkeypatch):
    spec = gym.envs.registration.EnvSpec(
        "Brief-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=3
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    algorithms = {
        "warm": {"class": CONSTANT_AGENT, "warm_start": {"algorithm": "cold"}},
        "cold": {"class": CONSTANT_AGENT, "kwargs": {"program": "-first"}},
        "orphan": {"class": CONSTANT_AGENT, "warm_start": {"algorithm": "SAC"}},
        "SAC": {},
    }
    source = create_suite(algorithms=algorithms, tasks={"Brief-v0": {}})
    warm, orphan = run_bench(source, tmp_path, algorithms=["warm", "orphan"]).itertuples()
    assert (warm.program, warm.mean_reward) == ("-first, continued", 3)
    assert orphan.status == "failed"
    assert "SAC on Brief-v0, seed 0 produced none" in orphan.error
