import re

import pytest
from PIL import Image
from typer.testing import CliRunner

from glassrl.benchmarks import read_results
from glassrl.benchmarks.cli import app

FEW_EPISODES = ["--set", "eval_episodes=5", "--set", "checkpoint_episodes=0"]
DOOR_KEY = "MiniGrid-DoorKey-5x5-v0"
SUITE = """
steps = 100
eval_episodes = 2
[algorithms.Mine]
class = "support.suites.ConstantAgent"
[algorithms.Broken]
class = "support.suites.ConstantAgent"
kwargs = { action = 7 }
[algorithms.SAC]
[tasks.CartPole-v1]
solved = 475
"""


def invoke_cli(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def get_score_line(output):
    return re.search(r"Return .*", output)[0]


@pytest.mark.parametrize(
    ("algo", "env", "min_return"), [("instantscrum", "CartPole-v1", 100), ("GALOIS", DOOR_KEY, 0.9)]
)
def test_saved_model_and_program_text_reproduce_the_training_score(algo, env, min_return, tmp_path):
    trained = invoke_cli("train", algo, env, "--steps", "6e3", "--out", tmp_path, *FEW_EPISODES)
    row = read_results(tmp_path).iloc[0]
    assert row.program in trained
    assert row.mean_reward > min_return
    (edited := tmp_path / "edited.txt").write_text(
        f"# mine\n\n{row.program}\n", encoding="utf-8-sig", newline="\r\n"
    )
    for source in (tmp_path, tmp_path / "model.zip", edited):
        assert get_score_line(invoke_cli("run", source, env, "--episodes", 5)) == get_score_line(
            trained
        )

    gif = tmp_path / "first.gif"
    traced = invoke_cli("run", edited, env, "--episodes", 1, "--trace", "--gif", gif)
    returns = re.findall(r"^step \d+: action \d, reward \S+, return (\S+)\n    \S", traced, re.M)
    assert get_score_line(traced).startswith(f"Return {returns[-1]} ")
    with Image.open(gif) as image:
        assert image.n_frames > 3


def test_run_applies_saved_normalization_statistics(tmp_path):
    options = ["--steps", 64, "--out", tmp_path, "--set", "normalize=True", *FEW_EPISODES]
    trained = invoke_cli("train", "A2C", "Pendulum-v1", *options)
    assert get_score_line(
        invoke_cli("run", tmp_path, "Pendulum-v1", "--episodes", 5)
    ) == get_score_line(trained)
    assert "(3,) != (4,)" in invoke_cli("run", tmp_path, "CartPole-v1", status=2)


def test_run_takes_a_language(tmp_path):
    (file := tmp_path / "left.bf").write_text("0!")
    output = invoke_cli(
        "run", file, "CartPole-v1", "--language", "bf++", "--episodes", 1, "--trace"
    )
    assert set(re.findall(r"^step \d+: action (\d)", output, re.M)) == {"0"}


def test_run_names_the_language_that_the_text_needs(tmp_path):
    (path := tmp_path / "left.bf").write_text("0!")
    assert "Add --language bf++" in invoke_cli("run", path, "CartPole-v1", status=2)


def test_saved_program_text_carries_its_language_and_names(tmp_path):
    options = ["--steps", 100, "--out", tmp_path, "--set", "kwargs.language=bf++", *FEW_EPISODES]
    trained = invoke_cli(
        "train", "InstantScrum", "CartPole-v1", *options, "--set", "animation=false"
    )
    path = tmp_path / "program.txt"
    assert get_score_line(
        invoke_cli("run", path, "CartPole-v1", "--episodes", 5)
    ) == get_score_line(trained)
    assert "exported with features" in invoke_cli("run", path, "Acrobot-v1", status=2)


def test_bench_prints_and_reports_and_fails_if_a_run_did(tmp_path):
    (file := tmp_path / "mine.toml").write_text(SUITE)
    out = tmp_path / "out"
    output = invoke_cli("bench", file, "--out", out, "--workers", 1, status=1)
    assert re.search(r"CartPole-v1 +Mine +1 +200 .* 0/1 +> 200 ", output)
    assert re.search(r"Broken +0 +failed +AssertionError", output)
    assert {"results.csv", "curves.csv", "report.html"} <= {path.name for path in out.iterdir()}
    # An unsupported pair is not a failure.
    invoke_cli("bench", file, "--out", out, "--algo", "Mine", "--algo", "SAC", "--no-report")
    assert str(tmp_path / "report.html") in invoke_cli("report", out, "--out", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train PP0 CartPole-v1 --steps 9 --out new", "did you mean 'PPO'"),
        ("train PPO Cartpole-v1 --steps 9 --out new", "did you mean 'CartPole-v1'"),
        ("train SAC CartPole-v1 --steps 9 --out new", "SAC cannot run on CartPole-v1"),
        ("train PPO CartPole-v1 --steps 0 --out new", "at least 1"),
        ("train PPO CartPole-v1 --steps 9 --out .", "not empty"),
        ("train PPO CartPole-v1 --steps 9 --out new --set n_envs", "KEY=VALUE"),
        ("train InstantScrum CartPole-v1 --steps 9 --out new --set kwargs.n_steps=1", "n_steps"),
        ("train InstantScrum CartPole-v1 --steps 9 --out new --set kwargs.team=smal", "'small'"),
        ("bench quick --algo GALIOS", "did you mean 'GALOIS'"),
        ("bench quick --workers 0", "workers"),
        ("bench absent.toml", "no file absent.toml"),
        ("run absent.txt CartPole-v1", "no file absent.txt"),
        ("run bad.txt CartPole-v1", "line 2, column"),
        ("run bad.txt CartPole-v1 --gif x.png", "must end in .gif"),
        ("run bad.zip CartPole-v1", "bad.zip"),
        ("report .", "no results.csv"),
    ],
)
def test_invalid_arguments_print_an_error_and_write_no_files(
    arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in ("bad.txt", "bad.zip"):
        (tmp_path / name).write_text("\n??")
    assert message in invoke_cli(*arguments.split(), status=2)
    assert sorted(path.name for path in tmp_path.rglob("*.*") if path.stem[0] != ".") == [
        "bad.txt",
        "bad.zip",
    ]
