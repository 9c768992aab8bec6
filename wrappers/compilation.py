"""Compiles numba kernels, with a disk cache that is invalidated by any change they depend on."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted


def compiled[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """Compile ``function`` on first use, and cache it on disk."""
    kernel: Any = numba.njit(function)
    # A read-only install with no home directory can't cache, and compiles in each process.
    with suppress(RuntimeError):
        kernel._cache = _DependencyCache(kernel)
    return cast(Kernel, kernel)


class _DependencyCache(FunctionCache):
    """numba compiles globals and called kernels into a kernel, but checks only its own file."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func)
        self._kernel = kernel

    def _index_key(self, sig: Any, codegen: Any) -> tuple:
        dependencies = b"".join(_serialize_dependencies(self._kernel, (), set()))
        return *super()._index_key(sig, codegen), hashlib.sha256(dependencies).hexdigest()


def _serialize_dependencies(value: Any, names: tuple[str, ...], visited: set) -> Iterator[bytes]:
    """Serialize ``value`` and, recursively, its globals or those of its attributes in ``names``."""
    children: list[Any] = []
    if is_jitted(value) or isinstance(value, ModuleType | type):
        if (value, names) in visited:
            return
        visited.add((value, names))
    if is_jitted(value):
        function = value.py_func
        names = _collect_names(function.__code__)
        children = [function.__code__, function.__defaults__, *map(function.__globals__.get, names)]
    elif isinstance(value, CodeType):
        yield value.co_code + repr(value.co_names).encode()
        children = list(value.co_consts)
    elif isinstance(value, ModuleType | type):
        yield value.__name__.encode()
        children = [vars(value).get(name) for name in (*names, "_fields")]
    elif isinstance(value, tuple):
        yield repr(getattr(value, "_fields", len(value))).encode()
        children = list(value)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif not callable(value):
        yield f"{value!r},".encode()
    else:  # A library's function, whose repr may contain an address.
        yield getattr(value, "__name__", "").encode()
    for child in children:
        yield from _serialize_dependencies(child, names, visited)


def _collect_names(code: CodeType) -> tuple[str, ...]:
    nested = (_collect_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return sum(nested, code.co_names)
