"""Looks up a comparator's hyperparameters for an env."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.resources import files
from typing import Any

from stable_baselines3.common.utils import LinearSchedule
from torch import nn

SOURCES = {"zoo": "rl-baselines3-zoo", "paper": "GALOIS paper"}

# A held-out variant uses the settings of its base env, with VecNormalize.
BASE_ENV_IDS = {
    "GlassRL/CartPoleUnits-v0": "CartPole-v1",
    "GlassRL/CartPoleEndless-v0": "CartPole-v1",
    "GlassRL/MountainCarUnits-v0": "MountainCar-v0",
    "GlassRL/AcrobotDistractors-v0": "Acrobot-v1",
    "GlassRL/PendulumRescaled-v0": "Pendulum-v1",
}
GRID_WORLD_PATTERNS = ("MiniGrid-*", "BabyAI-*", "GlassRL/*-*x*-v*")


@dataclass(frozen=True)
class Settings:
    """How to train and evaluate one comparator on one task, always with ``"MlpPolicy"``.

    :param kwargs: Arguments of the algorithm's constructor.
    :param n_envs: The number of training envs.
    :param normalize: Whether to train under ``VecNormalize``.
    :param n_timesteps: The budget that the settings were tuned for, if they were.
    :param deterministic: How to call ``predict``. False in grid worlds, as in rl-zoo, because a
        greedy network can repeat an ineffective action until the time limit.
    :param source: Where the settings come from.
    """

    kwargs: dict[str, Any]
    n_envs: int
    normalize: bool
    n_timesteps: int | None
    deterministic: bool
    source: str


def comparator_settings(algo: str, env_id: str) -> Settings:
    """rl-zoo's tuned settings for the pair where it has them, else the GALOIS paper's."""
    table = tomllib.loads(files(__package__).joinpath("settings.toml").read_text(encoding="utf-8"))
    names = {name.lower(): name for name in table["paper"]}
    if algo.lower() not in names:
        raise ValueError(f"No settings for {algo!r}. The comparators: {', '.join(table['paper'])}.")
    source, entries, entry = next(
        (source, entries, entry)
        for source in SOURCES
        if (entries := table[source].get(names[algo.lower()]))
        for pattern, entry in entries.items()
        if fnmatchcase(BASE_ENV_IDS.get(env_id, env_id), pattern)
    )
    values = {**entries[entry.pop("like")], **entry} if "like" in entry else entry
    is_grid_world = any(fnmatchcase(env_id, pattern) for pattern in GRID_WORLD_PATTERNS)
    if is_grid_world and source == "paper":
        values |= table["grid_worlds"].get(names[algo.lower()], {})
    # Normalize unless the settings were tuned for this env's units, or it is a grid world.
    needs_scaling = env_id in BASE_ENV_IDS or (source == "paper" and not is_grid_world)
    return Settings(
        n_envs=values.pop("n_envs", 1),
        normalize=values.pop("normalize", False) or needs_scaling,
        n_timesteps=values.pop("n_timesteps", None),
        kwargs=_parse_kwargs(values),
        deterministic=not is_grid_world,
        source=SOURCES[source],
    )


def _parse_kwargs(values: dict[str, Any]) -> dict[str, Any]:
    """Replace the strings that stand for schedules and activation functions with the objects."""
    kwargs = dict(values)
    for key, value in values.items():
        if isinstance(value, dict):
            kwargs[key] = _parse_kwargs(value)
        elif key == "activation_fn":
            kwargs[key] = getattr(nn, value)
        elif isinstance(value, str) and value.startswith("lin_"):
            kwargs[key] = LinearSchedule(float(value.removeprefix("lin_")), 0.0, 1.0)
    return kwargs
