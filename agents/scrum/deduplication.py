"""Finds programs that act like a tested one, so that no episode is spent on them."""

import zlib
from typing import Any

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.program import Program
from glassrl.agents.scrum.languages.base import Language


class DuplicateFinder:
    """Compares actions on ``probe_count`` states, of the first episodes and of best programs."""

    def __init__(self, language: Language, probe_count: int) -> None:
        self.language, self.probe_count = language, probe_count
        self._probes = np.zeros((0, len(language.features)))
        # Maps a fingerprint to the number and size of the smallest program that has it.
        self._programs: dict[int, tuple[int, int]] = {}

    def add_probes(self, episode: Episode) -> None:
        """Take up to a quarter of the probes from ``episode``, in place of the latest ones."""
        stride, half = 1 + 4 * len(episode) // self.probe_count, self.probe_count // 2
        probes = np.concatenate([self._probes, episode.features[::stride]])
        if len(probes) > self.probe_count:
            probes = np.concatenate([probes[:half], probes[-half:]])
        self._probes, self._programs = probes, {}

    def clear(self) -> None:
        """Forget the programs, and keep the probes."""
        self._programs = {}

    def find_or_add(self, program: Program, number: int) -> int | None:
        """The number of a duplicate that is no larger. Without one, ``program`` gets ``number``."""
        behaviour = self.language.behaviour(program, self._probes)
        if behaviour is None:
            return None
        fingerprint = zlib.crc32(behaviour)
        duplicate, size = self._programs.get(fingerprint, (None, np.inf))
        if size <= program.size:
            return duplicate
        self._programs[fingerprint] = number, program.size
        return None

    def get_state(self) -> dict[str, Any]:
        rows = [(fingerprint, *entry) for fingerprint, entry in self._programs.items()]
        return {"probes": self._probes, "known": np.array(rows, np.int64)}

    def set_state(self, state: dict[str, Any]) -> None:
        self._probes = state["probes"]
        self._programs = {key: (number, size) for key, number, size in state["known"].tolist()}
