"""Measures training time, excluding evaluation and compilation."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba.core import event


def _read_clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


class Stopwatch(event.Listener):
    """Accumulates wall time and process CPU time, except while paused.

    It pauses while numba compiles or loads a kernel, so the result corresponds to a warm cache
    even if a kernel is first used late in training.
    """

    def __init__(self) -> None:
        self._total = np.zeros(2)
        self._resumed_at = _read_clocks()
        self._pause_count = 1

    @property
    def seconds(self) -> tuple[float, float]:
        """Wall seconds and CPU seconds so far."""
        wall, cpu = self._total + (0 if self._pause_count else _read_clocks() - self._resumed_at)
        return float(wall), float(cpu)

    @contextmanager
    def running(self) -> Iterator[None]:
        with event.install_listener("numba:compiler_lock", self):
            self._resume()
            try:
                yield
            finally:
                self._pause()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pause()
        try:
            yield
        finally:
            self._resume()

    def on_start(self, event: Any) -> None:
        self._pause()

    def on_end(self, event: Any) -> None:
        self._resume()

    def _pause(self) -> None:
        if self._pause_count == 0:
            self._total += _read_clocks() - self._resumed_at
        self._pause_count += 1

    def _resume(self) -> None:
        self._pause_count -= 1
        self._resumed_at = _read_clocks()
