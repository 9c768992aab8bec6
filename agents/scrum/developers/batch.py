"""Parts of episodes, joined into arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glassrl.agents.common.collection.episodes import Episode


class Batch(NamedTuple):
    """``N`` steps. ``states`` also has the state that each part ends in.

    :param rows: ``(N,)``, each step's row of ``states``. The next row is the state that it reached.
    :param last: ``(N,)``, whether the step is its part's last.
    :param terminal: ``(N,)``, whether it reached a terminal state.
    :param action_masks: The valid choices in each of ``states``, if the env has masks.
    """

    states: np.ndarray
    rows: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    last: np.ndarray
    terminal: np.ndarray
    action_masks: np.ndarray | None = None

    @classmethod
    def of(cls, parts: Sequence[Episode]) -> Batch:
        lengths = np.array([len(part) for part in parts])
        ends = lengths.cumsum() - 1
        last, terminal = np.zeros((2, lengths.sum()), bool)
        last[ends], terminal[ends] = True, [part.terminated for part in parts]
        masks = [part.action_masks for part in parts if part.action_masks is not None]
        return cls(
            np.concatenate([part.features for part in parts]),
            np.arange(lengths.sum()) + np.repeat(np.arange(len(parts)), lengths),
            np.concatenate([part.actions for part in parts]),
            np.concatenate([part.rewards for part in parts]),
            last,
            terminal,
            np.concatenate(masks) if masks else None,
        )
