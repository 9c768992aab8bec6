"""Stored episodes of programs, on which other programs are replayed."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.interpreter import ACTION

#: The memory limit for one list of trajectories, in steps and in feature values.
MAX_STEP_COUNT, MAX_VALUE_COUNT = 20_000, 4_000_000


@dataclass(frozen=True, eq=False)
class States:
    """Features ``(n, n_features)``, with the valid actions ``(n, n_actions)`` if the env masks."""

    features: np.ndarray
    action_masks: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: np.ndarray | slice) -> States:
        masks = self.action_masks
        return States(self.features[rows], None if masks is None else masks[rows])

    def trace(self, program: LogicProgram) -> np.ndarray:
        """The result of ``program.trace`` on these states, as integers."""
        return program.trace(self.features, self.action_masks).astype(np.int64)

    @classmethod
    def concatenate(cls, parts: Sequence[States]) -> States:
        masks = [part.action_masks for part in parts if part.action_masks is not None]
        features = np.concatenate([part.features for part in parts])
        return cls(features, np.concatenate(masks) if masks else None)


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The steps that a program took in one episode. ``episode_return`` is None if it stalled."""

    states: States
    actions: np.ndarray
    episode_return: float | None
    env_index: int

    def disagrees_with(self, program: LogicProgram) -> bool:
        """Whether ``program`` takes another action in any of the states."""
        return bool(self._find_disagreements(program).any())

    def get_shared_states(self, program: LogicProgram) -> States:
        """The states that ``program`` visits too: up to and including the first disagreement."""
        return self.states[: np.append(self._find_disagreements(program), True).argmax() + 1]

    def _find_disagreements(self, program: LogicProgram) -> np.ndarray:
        traces = program.trace(self.states.features, self.states.action_masks)
        return traces[:, ACTION] != self.actions


def filter_stalled(trajectories: Sequence[Trajectory]) -> list[Trajectory]:
    return [trajectory for trajectory in trajectories if trajectory.episode_return is None]


def keep_latest(trajectories: Sequence[Trajectory], max_count: int) -> list[Trajectory]:
    """Drop the oldest trajectories of the sub-env that has most, until all limits hold."""
    kept = list(trajectories)
    step_count = sum(len(trajectory.actions) for trajectory in kept)
    while len(kept) > max_count or (
        len(kept) > 1
        and step_count > min(MAX_STEP_COUNT, MAX_VALUE_COUNT // kept[0].states.features.shape[1])
    ):
        indices = [trajectory.env_index for trajectory in kept]
        step_count -= len(kept.pop(indices.index(Counter(indices).most_common(1)[0][0])).actions)
    return kept


def pack_trajectories(trajectories: Sequence[Trajectory]) -> dict[str, Any]:
    archive = io.BytesIO()
    np.savez_compressed(archive, *(np.c_[t.states.features, t.actions] for t in trajectories))
    masks = [t.states.action_masks for t in trajectories if t.states.action_masks is not None]
    return {
        "steps": np.frombuffer(archive.getvalue(), np.uint8),
        "action_masks": masks or None,
        "outcomes": [(t.episode_return, t.env_index) for t in trajectories],
    }


def unpack_trajectories(data: dict[str, Any]) -> list[Trajectory]:
    masks = data["action_masks"] or [None] * len(data["outcomes"])
    with np.load(io.BytesIO(data["steps"].tobytes())) as archive:
        return [
            Trajectory(States(steps[:, :-1].copy(), mask), steps[:, -1].copy(), *outcome)
            for steps, mask, outcome in zip(archive.values(), masks, data["outcomes"], strict=True)
        ]
