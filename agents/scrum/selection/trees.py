"""Segment trees, for sampling from and ranking a large codebase in logarithmic time."""

import heapq

import numpy as np

from glassrl.wrappers.compilation import compiled

MAX_DEPTH = 32


class SegmentTree:
    """Each node holds the maximum of its leaves, or with ``log_sum`` their log-sum-exp.

    Node ``i`` has the children ``2i`` and ``2i + 1``, and the second half of the nodes are the
    leaves. A leaf that was never set is minus infinity.
    """

    def __init__(self, leaves: np.ndarray, log_sum: bool = False) -> None:
        self._log_sum = log_sum
        self._build(leaves, len(leaves))

    def set_leaf(self, index: int, value: float) -> None:
        if index >= (leaf_count := len(self._nodes) // 2):
            self._build(self._nodes[leaf_count:], index)
        _set_leaf(self._nodes, index, value, self._log_sum)

    def draw_leaf(self, rng: np.random.Generator) -> int | None:
        """An index in proportion to the exponential of its leaf, if any leaf is finite."""
        if self._nodes[1] == -np.inf:
            return None
        # A fixed count, so that the draws don't depend on the tree's capacity.
        return _draw_leaf(self._nodes, rng.random(MAX_DEPTH))

    def find_largest_leaves(self, count: int) -> list[int]:
        """The indices of up to ``count`` finite leaves: largest first, then earliest first."""
        nodes, indices = self._nodes, list[int]()
        frontier = [(-nodes[1], 0, 1, len(nodes) // 2)]
        while frontier and len(indices) < count and frontier[0][0] < np.inf:
            _, start, node, width = heapq.heappop(frontier)
            if width == 1:
                indices.append(start)
                continue
            for side in (0, 1):
                child, offset = 2 * node + side, side * width // 2
                heapq.heappush(frontier, (-nodes[child], start + offset, child, width // 2))
        return indices

    def _build(self, leaves: np.ndarray, max_index: int) -> None:
        padding = (1 << max_index.bit_length()) - len(leaves)
        levels = [np.pad(leaves, (0, padding), constant_values=-np.inf)]
        combine = np.logaddexp if self._log_sum else np.maximum
        while len(levels[0]) > 1:
            levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
        self._nodes = np.concatenate([[-np.inf], *levels])


@compiled
def _set_leaf(nodes: np.ndarray, index: int, value: float, log_sum: bool) -> None:
    node = len(nodes) // 2 + index
    nodes[node] = value
    while node > 1:
        node //= 2
        left, right = nodes[2 * node], nodes[2 * node + 1]
        nodes[node] = np.logaddexp(left, right) if log_sum else max(left, right)


@compiled
def _draw_leaf(nodes: np.ndarray, uniforms: np.ndarray) -> int:
    node, level = 1, int(np.log2(len(nodes))) - 1
    while level:
        # From the difference, which stays exact when the values are huge.
        left_probability = 1 / (1 + np.exp(nodes[2 * node + 1] - nodes[2 * node]))
        node = 2 * node + (uniforms[level] >= left_probability)
        level -= 1
    return node - len(nodes) // 2
