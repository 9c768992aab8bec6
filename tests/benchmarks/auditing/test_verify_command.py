"""``glassrl verify``."""

import pytest
from typer.testing import CliRunner

from glassrl.benchmarks.cli import app


@pytest.mark.parametrize(
    ("arguments", "status", "output"),
    [
        (["torque <= 0", "--assumptions", "sin >= 0", "--assume", "speed >= 0"], 0, "proved: "),
        (["torque <= 0", "--assumptions", "sin >= 0"], 1, "refuted: cos = 0, sin = 0, speed = -"),
        (["torque <= 2", "--timeout", "1e-5"], 1, "unknown: "),
        (["torque <= sine"], 2, "did you mean 'sin'"),
        (["torque <= 2", "--timeout", "0"], 2, "timeout must be a positive number"),
    ],
)
def test_the_exit_status_is_0_only_for_a_proof(arguments, status, output, tmp_path):
    (path := tmp_path / "program.txt").write_text("torque = -9*sin - 2*speed")
    result = CliRunner().invoke(app, ["verify", str(path), "Pendulum-v1", *arguments])
    assert result.exit_code == status
    assert output in result.output
