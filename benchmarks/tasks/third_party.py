"""Creates envs from optional packages that only the benchmarks use."""

import pkgutil
from typing import Any

import gymnasium as gym

lazy from glassrl.benchmarks.errors import UsageError


def create_env(env_class: str, **kwargs: Any) -> gym.Env:
    """Instantiate ``env_class``, given as ``module:name``, where the module names its package."""
    try:
        cls = pkgutil.resolve_name(env_class)
    except ImportError as error:
        package = env_class.partition(":")[0].replace("_", "-")
        message = f"this env needs an optional package: run `pip install --no-deps {package}`"
        raise UsageError(f"{message} ({error}).") from error
    return cls(**kwargs)
