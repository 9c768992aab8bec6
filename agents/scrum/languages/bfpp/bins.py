"""How BF++ quantizes real features to the integers 0 to 4."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glassrl.agents.common.collection.features import Features
from glassrl.agents.scrum.languages.bfpp.machine import LEVEL_COUNT

UNBOUNDED_EDGES = np.array([-1.5, -0.5, 0.5, 1.5])
# Some envs state the largest float where they mean no bound.
MAX_BOUND = 1e30
QUINTILES = np.arange(1, LEVEL_COUNT) / LEVEL_COUNT


@dataclass(frozen=True)
class Bins:
    """For each feature up to four ascending edges. Its bin is the number of edges at or below it.

    An integer feature has None, and is written as it is.
    """

    edges: tuple[tuple[float, ...] | None, ...]

    @cached_property
    def array(self) -> np.ndarray:
        rows = [(np.nan,) if edges is None else edges for edges in self.edges]
        return np.array([row + (np.inf,) * (LEVEL_COUNT - 1 - len(row)) for row in rows])

    @classmethod
    def from_edges(cls, features: Features, edges: np.ndarray) -> Bins:
        """Round a row of ``edges`` for each feature, and drop those of integer features."""
        rows = zip(features.integer, edges, strict=True)
        return cls(tuple(None if is_integer else _round_edges(row) for is_integer, row in rows))


def compute_equal_edges(features: Features, unbounded_edges: np.ndarray) -> np.ndarray:
    """Five equal bins where a feature is bounded, and ``unbounded_edges`` elsewhere."""
    low, high = np.clip([features.low, features.high], -MAX_BOUND, MAX_BOUND)[..., None]
    is_bounded = (low > -MAX_BOUND) & (high < MAX_BOUND)
    return np.where(is_bounded, low + QUINTILES * (high - low), unbounded_edges)


def compute_binary_edges(samples: np.ndarray) -> np.ndarray:
    """One edge: 0 where the sign varies, and otherwise the median."""
    low, median, high = np.quantile(samples, [0.1, 0.5, 0.9], axis=0)
    return np.where((low < 0) & (high > 0), 0.0, median)[:, None]


def _round_edges(edges: np.ndarray) -> tuple[float, ...]:
    """Round to about a thousandth of the edges' range, so that they are easy to read."""
    span = np.ptp(edges) or abs(edges[0]) or 1.0
    return tuple(round(float(edge), 2 - int(np.floor(np.log10(span)))) + 0.0 for edge in edges)
