"""Rank tests for a shift in a sequence of returns."""

import math

import numpy as np

from glassrl.wrappers.compilation import compiled


@compiled
def compute_shift_p_values(returns: np.ndarray) -> np.ndarray:
    """For k from 1 to n - 1, the one-sided p-value that the last k of n returns have shifted.

    It is the smaller of two tests that assume only independent returns, so that a rare failure is
    no shift: the exact precedence test, which finds a large shift in a few episodes, and the
    Mann-Whitney test, which finds a small one in many.
    """
    count, ordered = len(returns), np.sort(returns)
    p_values = np.ones(count - 1)
    lower_tail = upper_tail = rank_sum = 0
    for k in range(1, count):
        below = int(np.searchsorted(ordered, returns[-k]))
        at_most = int(np.searchsorted(ordered, returns[-k], "right"))
        lower_tail, upper_tail = max(lower_tail, at_most), max(upper_tail, count - below)
        tail = min(lower_tail, upper_tail)  # The smallest one that holds the last k returns.
        log_subsets = math.lgamma(tail + 1) - math.lgamma(tail - k + 1)
        precedence = math.exp(log_subsets - math.lgamma(count + 1) + math.lgamma(count - k + 1))
        rank_sum += below + at_most - count
        # Without the correction for ties, which makes the normal approximation conservative.
        z = rank_sum / math.sqrt(k * (count - k) * (count + 1) / 3)
        p_values[k - 1] = min(precedence, math.erfc(abs(z) / math.sqrt(2)) / 2)
    return p_values


def remove_env_offsets(returns: np.ndarray, env_indices: np.ndarray, split: int) -> np.ndarray:
    """Subtract each sub-env's median before ``split``, since sub-envs may hold different tasks."""
    offsets = np.full(len(returns), np.median(returns[:split]))
    for env_index in np.unique(env_indices):
        if len(earlier := returns[:split][env_indices[:split] == env_index]):
            offsets[env_indices == env_index] = np.median(earlier)
    return returns - offsets
