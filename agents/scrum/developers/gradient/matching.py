"""Constants that make a formula choose each action as often as its softmax does.

A softmax splits its vote between actions that do much the same, so the largest output goes to the
odd one out far more often than its share. A lander that comes down with noise then hovers without.
"""

import numpy as np


def matching_offsets(logits: np.ndarray, guess: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """Improve a ``guess`` at what to add to each column of ``logits``."""
    offsets = np.zeros_like(guess)
    for first, n_choices in layout[:, :2].astype(int):
        if n_choices > 2:
            own = slice(first, first + n_choices)
            offsets[own] = _sweep(logits[:, own], guess[own].copy())
    return offsets


def _sweep(logits: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    # A split vote can't be worth more than this, and an action that is never taken would get any.
    limit = np.log(len(offsets) - 1)
    chances = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    for choice, share in enumerate(chances.mean(axis=0)):
        rank = round(share * (len(logits) - 1))
        offsets[choice] = -np.inf
        shortfalls = (logits + offsets).max(axis=1) - logits[:, choice]
        offsets[choice] = np.clip(np.partition(shortfalls, rank)[rank], -limit, limit)
    return offsets - offsets.mean()
