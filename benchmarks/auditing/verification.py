"""Verifies a claim about a program's text file or a saved model."""

from collections.abc import Sequence
from typing import Any

from glassrl.agents.verification import VerificationResult
from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.runner.playback import open_program


def verify(
    source: Any,
    env: str,
    claim: str | Sequence[str],
    *,
    assumptions: str | Sequence[str] = "",
    masked: bool | None = None,
    timeout: float = 10.0,
    algorithm: Any = None,
    **settings: Any,
) -> VerificationResult:
    """Open ``source`` as ``run`` does, and call the model's ``verify_property``."""
    model, _ = open_program(source, algorithm, env, settings)
    try:
        return model.verify_property(claim, assumptions, masked=masked, timeout=timeout)
    except (ValueError, NotImplementedError, ModuleNotFoundError) as error:
        raise UsageError(str(error)) from error
