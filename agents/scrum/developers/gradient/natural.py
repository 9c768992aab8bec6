"""Natural gradient steps and pruning, both measured by how much they change the actions."""

import numpy as np

# Steps are damped strongly: features that move together in one batch may part in the next.
STEP_DAMPING, LEAST_DAMPING = 0.1, 1e-3
# Without this, a feature that was rarely on in a batch could get any weight at all.
RARE_DAMPING = 0.01


def damped(fisher: np.ndarray, damping: float = LEAST_DAMPING) -> np.ndarray:
    """``fisher``, made safe to invert whatever the sizes of its terms."""
    diagonal = fisher.diagonal()
    return fisher + np.diag(damping * diagonal + 1e-9 * diagonal.mean() + 1e-30)


def natural_step(gradient: np.ndarray, fisher: np.ndarray, kl: float) -> np.ndarray:
    """The step along the natural gradient that moves the policy by ``kl``."""
    floor = RARE_DAMPING * np.median(fisher.diagonal()) * np.eye(len(fisher))
    direction = np.linalg.solve(damped(fisher, STEP_DAMPING) + floor, gradient)
    return direction * np.sqrt(2 * kl / max(direction @ gradient, 1e-300))


def pruned(weights: np.ndarray, fisher: np.ndarray, kl: float, at_least: int = 0) -> np.ndarray:
    """Zero one weight after another, correcting the rest, while the policy stays within ``kl``.

    This is Optimal Brain Surgeon (Hassibi and Stork, 1993). One weight is always kept.
    """
    inverse, kept = np.linalg.inv(damped(fisher)), np.ones(len(weights), bool)
    for removed in range(len(weights) - 1):
        costs = np.full(len(kept), np.inf)
        np.divide(weights**2, 2 * inverse.diagonal(), out=costs, where=kept)
        cheapest = costs.argmin()
        kl -= costs[cheapest]
        if kl < 0 and removed >= at_least:
            break
        column, kept[cheapest] = inverse[cheapest] / inverse[cheapest, cheapest], False
        weights = (weights - weights[cheapest] * column) * kept
        inverse = inverse - np.outer(column, inverse[cheapest])
    return weights
