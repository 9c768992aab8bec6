"""Resolves the class names and env ids in a suite or a command."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from glassrl.benchmarks.errors import UsageError, check_name, check_names


def import_object(path: str) -> Any:
    """The module or object at ``package.module.name`` or ``package.module:name``."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot import {path!r}: {error}") from error


@dataclass(frozen=True)
class ClassRegistry:
    """The subclasses of ``base`` in ``modules``, which can be named without an import path."""

    kind: str
    base: type
    modules: tuple[str, ...]

    def find(self, name: Any) -> Any:
        """The class for a short name in any case, an import path, or the class itself."""
        if isinstance(name, str) and not name.isidentifier() and {".", ":"} & set(name):
            name = import_object(name)
        if callable(name):
            return name
        if not isinstance(name, str):
            raise UsageError(f"expected the name of a class, not {name!r}.")
        # Modules may import members lazily, so the others are resolved only for a suggestion.
        matches = self._find_classes(lambda member: member.lower() == name.lower())
        classes = matches or self._find_classes(lambda member: True)
        return classes[next(iter(matches), None) or check_name(self.kind, name, classes)]

    def get_short_name(self, cls: Any) -> str | None:
        """The name that :meth:`find` resolves to ``cls``, if there is one."""
        name = getattr(cls, "__name__", "")
        modules = map(importlib.import_module, self.modules)
        return name if any(getattr(module, name, None) is cls for module in modules) else None

    def _find_classes(self, is_candidate: Callable[[str], bool]) -> dict[str, type]:
        classes: dict[str, type] = {}
        for module in map(importlib.import_module, self.modules):
            for member in filter(is_candidate, getattr(module, "__all__", dir(module))):
                with suppress(ImportError, gym.error.DependencyNotInstalled):
                    value = getattr(module, member)
                    if isinstance(value, type) and issubclass(value, self.base):
                        classes.setdefault(member, value)
        return classes


ALGORITHMS = ClassRegistry(
    "algorithm", BaseAlgorithm, ("stable_baselines3", "glassrl.agents", "glassrl.baselines")
)
WRAPPERS = ClassRegistry(
    "wrapper",
    gym.Wrapper,
    ("glassrl.wrappers", "glassrl.baselines", "gymnasium.wrappers", "minigrid.wrappers"),
)
CALLBACKS = ClassRegistry(
    "callback", BaseCallback, ("stable_baselines3.common.callbacks", "glassrl.agents")
)


def check_arguments(factory: Callable[..., Any], names: Iterable[str]) -> None:
    """Raise :class:`UsageError` if the signature of ``factory`` rules out one of ``names``."""
    valid_names: list[str] = []
    for cls in getattr(factory, "__mro__", [factory]):
        parameters = inspect.signature(cls).parameters.values()
        named = [item.name for item in parameters if item.kind != item.VAR_KEYWORD]
        valid_names += named
        if len(named) == len(parameters):
            check_names("argument", names, valid_names)
            return
        # glassrl's classes forward **kwargs to their parent. Other classes may accept any name.
        if not cls.__module__.startswith("glassrl."):
            return


def find_env(env_id: Any) -> EnvSpec:
    """The registration of ``Name-v0``, or of ``module:Name-v0`` once that module is imported."""
    if not isinstance(env_id, str):
        raise UsageError(f"expected an env id, not {env_id!r}.")
    module, _, name = env_id.rpartition(":")
    if module:
        import_object(module)
    return gym.registry[check_name("env", name, gym.registry)]
