"""The specification of a run, and its outcome."""

import dataclasses
import platform
import re
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

from gymnasium.envs.registration import EnvSpec

from glassrl.benchmarks.config.module_digests import LIBRARIES
from glassrl.benchmarks.config.settings import Settings

Row = dict[str, Any]

STATUSES = ("ok", "unsupported", "failed", "interrupted", "missed")
OK, UNSUPPORTED, FAILED, INTERRUPTED, MISSED = STATUSES


@dataclass(frozen=True)
class Run:
    """One algorithm, trained once on one task, and evaluated on one or more envs.

    Envs are stored as specs, so that a worker needs no registration. Checkpoints are evaluated on
    ``scored_envs``, by default the ``train_envs``. ``source`` is the run that provides the
    warm-start program. The fields after it are columns of results.csv.
    """

    algo: str
    task: str
    seed: int
    algorithm: Any
    train_envs: tuple[EnvSpec, ...]
    scored_envs: tuple[EnvSpec, ...]
    other_envs: tuple[EnvSpec, ...]
    settings: Settings
    source: Run | None = None
    key: str = ""
    settings_key: str = ""
    module_digests: str = ""
    hyperparameters: str = ""

    def __str__(self) -> str:
        return f"{self.algo} on {self.task}, seed {self.seed}"

    @property
    def steps(self) -> int:
        return self.settings.steps

    @property
    def eval_envs(self) -> tuple[EnvSpec, ...]:
        return self.scored_envs + self.other_envs

    def replace_settings(self, **values: Any) -> Run:
        """A copy with other settings, but the same ``key``."""
        return dataclasses.replace(self, settings=self.settings.model_copy(update=values))

    def create_row(self, env_id: str) -> Row:
        """The columns that describe this run, for a result or a checkpoint on ``env_id``."""
        names = ("algo", "task", "seed", "settings_key", "module_digests", "hyperparameters")
        row = {name: getattr(self, name) for name in names} | {"env_id": env_id}
        train_env_id = "+".join(spec.id for spec in self.train_envs)
        return row | {"train_env_id": train_env_id, "run_key": self.key, "versions": get_versions()}

    def create_outcome(self, status: str, reason: str, details: str = "") -> Outcome:
        """An outcome without scores. ``details`` is a traceback."""
        error = {"status": status, "error": reason}
        rows = [self.create_row(spec.id) | error for spec in self.eval_envs]
        return Outcome(rows, files={"error.txt": details.encode()} if details else {})


@dataclass
class Outcome:
    """A job's result rows, its rows of curves.csv, and its files' contents by name."""

    results: list[Row]
    curves: list[Row] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)


def create_slug(*labels: object) -> str:
    """A safe file name from ``labels``, which may contain any character."""
    return "_".join(re.sub(r"[^A-Za-z0-9+-]+", "-", str(label))[:50] for label in labels)


@cache
def get_versions() -> str:
    packages = (f"{name}={version(name)}" for name in LIBRARIES)
    return " ".join([*packages, f"python={platform.python_version()}"])
