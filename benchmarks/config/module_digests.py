"""Digests the source of the user's modules that a run depends on, to detect edits."""

import ast
import dataclasses
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec
from pydantic import BaseModel

from glassrl.benchmarks.config.run_keys import compute_digest

# The `versions` column records these packages, so their source is not digested.
LIBRARIES = ("glassrl", "stable_baselines3", "gymnasium", "minigrid", "torch", "numpy", "numba")


def compute_module_digests(value: Any, imports: tuple[str, ...] = ()) -> str:
    """Return ``"module=digest ..."`` for ``imports`` and the modules of the objects in ``value``.

    Their own imports are followed, except into other installed packages. Comments and formatting
    do not affect a digest.
    """
    digests, pending = {}, set(imports)
    for definition in _find_definitions(value):
        if isinstance(definition, str):
            pending.add(definition)
        elif definition.__module__ != "__main__":
            pending.add(definition.__module__)
        else:
            # A script also contains the suite, so only the definition itself counts.
            with suppress(OSError, TypeError):
                source = inspect.getsource(definition)
                digests[f"__main__.{definition.__qualname__}"] = compute_digest(source)
    while pending:
        name = pending.pop()
        spec = None if name in digests else _find_user_module(name)
        if spec and spec.origin and spec.origin.endswith(".py"):
            digests[name], imported = _parse_module(Path(spec.origin).read_bytes(), spec.parent)
            pending.update(other for other in imported if _is_local_import(other, name))
    return " ".join(f"{name}={digest}" for name, digest in sorted(digests.items()))


def find_changed_modules(stored: str, current: str) -> list[str]:
    """The modules that have different digests in two results of ``compute_module_digests``."""
    old, new = (dict(item.split("=")[:2] for item in text.split()) for text in (stored, current))
    return [name for name in new if old.get(name, new[name]) != new[name]]


def _find_definitions(value: Any) -> Iterator[Any]:
    """Yield the classes and functions in ``value``, and the modules of its envs' entry points."""
    children: Any = ()
    if inspect.isclass(value):
        yield from value.__mro__
    elif inspect.isfunction(value):
        yield value
    elif isinstance(value, EnvSpec) and isinstance(value.entry_point, str):
        yield value.entry_point.partition(":")[0]
        children = [value.kwargs]
    elif isinstance(value, BaseModel):
        children = dict(value).values()
    elif isinstance(value, partial):
        children = [value.func, value.args, value.keywords]
    elif isinstance(value, Mapping | list | tuple):
        children = value.values() if isinstance(value, Mapping) else value
    else:
        yield type(value)
        if dataclasses.is_dataclass(value):
            children = [getattr(value, field.name) for field in dataclasses.fields(value)]
    for child in children:
        yield from _find_definitions(child)


def _find_user_module(name: str) -> ModuleSpec | None:
    """Locate a module without importing it or its package."""
    if name in LIBRARIES or name in sys.stdlib_module_names:
        return None
    with suppress(KeyError, ValueError):
        if not (package_name := name.rpartition(".")[0]):
            return find_spec(name)
        if (package := _find_user_module(package_name)) and package.submodule_search_locations:
            return PathFinder.find_spec(name, package.submodule_search_locations)
    return None


def _is_local_import(name: str, importer: str) -> bool:
    package = name.partition(".")[0]
    if package == importer.partition(".")[0]:
        return True
    spec = _find_user_module(package)
    paths = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return any({"site-packages", "dist-packages"}.isdisjoint(Path(path).parts) for path in paths)


@cache
def _parse_module(source: bytes, package: str) -> tuple[str, set[str]]:
    """The digest of ``source``, and the absolute names that it imports."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return compute_digest(repr(source)), set()
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names.update([module, *(f"{module}.{alias.name}" for alias in node.names)])
    return compute_digest(ast.unparse(tree)), names
