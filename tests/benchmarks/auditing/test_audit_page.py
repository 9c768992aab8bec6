"""``glassrl audit``."""

import html
import re
import shlex

import gymnasium as gym
import numpy as np
import pytest
from typer.testing import CliRunner

from glassrl.agents import InstantScrum
from glassrl.benchmarks import UsageError, audit
from glassrl.benchmarks.auditing.measurements import compute_mean_interval
from glassrl.benchmarks.cli import app
from support.envs import RandomObservationEnv, create_box


def create_sign_env():
    """Pays 1 on each of 20 steps for the action 1 where the first feature is positive."""
    return RandomObservationEnv(
        create_box(2), gym.spaces.Discrete(2), lambda x, action: action == (x[0] > 0)
    )


def get_rows(page, heading):
    """The cells of the first table under ``heading``."""
    body = page.split(f"<h2>{heading}</h2>")[1].split("</table>")[0]
    rows = (re.findall(r"<td.*?>(.*?)</td>", row) for row in body.split("<tr")[2:])
    return [[html.unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in rows]


def test_the_page_has_ablations_unused_rules_and_the_noise_response(tmp_path, monkeypatch):
    monkeypatch.setitem(
        gym.registry, "Sign-v0", gym.envs.registration.EnvSpec("Sign-v0", create_sign_env)
    )
    text = 'action_1 :- "<b>" > 0. action_0 :- "<b>" > 0.5. # <script>'
    model = InstantScrum.from_program(text, "Sign-v0", language="rules", feature_names=["<b>", "y"])
    page = audit(model, "Sign-v0", out=tmp_path / "audit.html", episodes=10).read_text()
    assert "Mean return <b>20</b> (95% confidence interval 20 to 20)" in page
    ((rule, changed, loss, *_),) = get_rows(page, "Removing each term or rule")
    assert rule == 'action_1 :- "<b>" > 0.' and "<script>" not in page and '"<b>' not in page
    assert float(loss) == pytest.approx(20 * float(changed.strip("%")) / 100)
    assert 8 < float(loss) < 12
    assert "<pre>action_0 :- " in page.split("never matter")[1]
    returns = [float(row[1]) for row in get_rows(page, "Observation noise")]
    assert returns[0] == 20 and 14 < returns[-1] < returns[2]
    assert page.count("No animation") == 3


def test_the_command_on_the_page_replays_the_worst_episode(tmp_path):
    (source := tmp_path / "my program.txt").write_text("right :- angle > 0.")
    arguments = [
        source,
        "CartPole-v1",
        "--language",
        "rules",
        "--set",
        "env_kwargs.sutton_barto_reward=false",
    ]
    options = ["--out", tmp_path / "audit.html", "--episodes", 5, "--variant-episodes", 2]
    result = CliRunner().invoke(app, ["audit", *map(str, arguments + options)])
    assert result.exit_code == 0, result.output
    page = (tmp_path / "audit.html").read_text()
    assert page.count("data:image/gif") == 3 and not re.search(r'(src|href)="(?!data:)', page)
    worst_return, command = re.search(r"return (\d+) in .*\n<p><code>(.*)</code>", page).groups()
    assert get_rows(page, "Returns")[0][0] == worst_return
    replay = CliRunner().invoke(app, shlex.split(html.unescape(command))[1:])
    assert f"Return {worst_return} ± 0 over 1 episodes" in replay.output


def test_the_interval_is_students_t():
    assert compute_mean_interval(np.array([1.0, 2, 3])) == pytest.approx((2, -0.4841, 4.4841), 1e-4)


@pytest.mark.parametrize(
    ("options", "message"), [({"episodes": 1}, "2 or more"), ({"out": "model.zip"}, "end in .html")]
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        audit("program.txt", "CartPole-v1", **options)
