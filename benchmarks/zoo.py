"""Registers both agents with rl-baselines3-zoo."""

from collections.abc import Mapping
from typing import Any

lazy from optuna import Trial
lazy from rl_zoo3 import ALGOS
lazy from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

from glassrl.agents import GALOIS, InstantScrum


def register_with_zoo() -> None:
    """Add ``--algo instant_scrum`` and ``--algo galois``, with samplers for ``-optimize``."""
    entries: dict[str, tuple[Any, Any, Any]] = {
        "instant_scrum": (InstantScrum, sample_instant_scrum, convert_instant_scrum),
        "galois": (GALOIS, sample_galois, convert_galois),
    }
    for name, (agent, sample, convert) in entries.items():
        ALGOS[name] = agent
        HYPERPARAMS_SAMPLER[name] = sample
        HYPERPARAMS_CONVERTER[name] = convert


def sample_instant_scrum(trial: Trial, *_: Any) -> dict[str, Any]:
    trial.suggest_categorical("team", ["default", "small", "genetic"])
    trial.suggest_categorical("turns_by_progress", [True, False])
    # Racing selects by rank, so the temperature applies only without it.
    if not trial.suggest_categorical("racing", [True, False]):
        trial.suggest_float("temperature", 0.5, 500, log=True)
    return convert_instant_scrum(trial.params)


def convert_instant_scrum(params: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's parameters as the constructor's arguments."""
    settings = dict(params)
    return {"team": settings.pop("team"), "settings": settings}


def sample_galois(trial: Trial, *_: Any) -> dict[str, Any]:
    trial.suggest_float("learning_rate", 0.02, 0.5, log=True)
    trial.suggest_float("ent_coef", 0.002, 0.2, log=True)
    trial.suggest_float("one_minus_gamma", 0.001, 0.05, log=True)
    trial.suggest_categorical("batch_size", [128, 256, 512, 1024])
    trial.suggest_int("n_epochs", 1, 8)
    return convert_galois(trial.params)


def convert_galois(params: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's parameters as the constructor's arguments."""
    training = dict(params)
    training["gamma"] = 1 - training.pop("one_minus_gamma")
    return {"training": training}
