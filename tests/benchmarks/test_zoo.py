import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import optuna
import pytest

from glassrl.agents import GALOIS, InstantScrum
from support.zoo import run_zoo_command

CONFIG = """
CartPole-v1: {policy: MlpPolicy, n_timesteps: 10000, n_envs: 2, normalize: true}
MiniGrid-DoorKey-5x5-v0:
  policy: MlpPolicy
  n_timesteps: 8000
  env_wrapper: glassrl.wrappers.MiniGridValuation
  normalize: true
"""
CASES = {
    "instant_scrum": (InstantScrum, "CartPole-v1", 300),
    "galois": (GALOIS, "MiniGrid-DoorKey-5x5-v0", 0.9),
}


@pytest.fixture(scope="module")
def executor():
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        yield executor


@pytest.fixture(params=CASES)
def algo(request):
    return request.param


@pytest.fixture
def run_zoo(executor, algo, tmp_path):
    (config := tmp_path / "config.yml").write_text(CONFIG)
    shared = ["--algo", algo, "--env", CASES[algo][1], "-f", tmp_path, "--seed", 0]
    command_arguments = {"train": ["-conf", config, "--eval-episodes", 1], "enjoy": ["--no-render"]}
    return lambda name, *more: executor.submit(
        run_zoo_command, name, *shared, *command_arguments[name], *more
    ).result()


def test_train_resume_and_enjoy(run_zoo, algo, tmp_path):
    agent, env_id, min_return = CASES[algo]
    first, second = (tmp_path / algo / f"{env_id}_{n}" / f"{env_id}.zip" for n in (1, 2))
    run_zoo("train")
    # Too few steps to learn anything: the score below comes from the first run.
    run_zoo("train", "-i", first, "-n", 4)
    assert agent.load(second).num_timesteps == 4
    assert str(agent.load(second).program) == str(agent.load(first).program)
    output = run_zoo("enjoy", "-n", 1500)
    assert f"Loading {second}" in output
    assert float(re.search(r"Mean reward: (\S+)", output)[1]) > min_return


def test_optimize_then_train_from_a_trial(run_zoo, algo, tmp_path):
    agent, env_id, _ = CASES[algo]
    storage = tmp_path / "trials.log"
    study_arguments = ["--storage", storage, "--study-name", "study", "-n", 300]
    run_zoo("train", *study_arguments, "-optimize", "--n-trials", 2, "--no-optim-plots")
    journal = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend(str(storage))
    )
    trials = optuna.load_study(study_name="study", storage=journal).trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * 2

    run_zoo("train", *study_arguments, "--trial-id", 1)
    (saved,) = tmp_path.glob(f"{algo}/*/{env_id}.zip")
    model = agent.load(saved)
    settings, name = (model.training, "ent_coef") if agent is GALOIS else (model.settings, "racing")
    assert settings[name] == trials[1].params[name]
