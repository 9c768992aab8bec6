"""Value iteration on a tabular model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glassrl.wrappers.compilation import compiled

MAX_SWEEPS, TOLERANCE = 400, 1e-7
UNKNOWN, TERMINAL, SPECIAL_STATES = -1, -2, 2


@dataclass
class Model:
    """
    :param rewards: ``(n_states, n_actions)``.
    :param offsets: Where each state-action pair's ``targets`` and ``probabilities`` begin.
    :param starts: The probability that each state begins an episode.
    :param is_valid: Like ``rewards``, whether the action mask allows the pair.
    :param untried_value: The value of an untried action, and of a state that was left out.
    """

    rewards: np.ndarray
    offsets: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray
    starts: np.ndarray
    is_valid: np.ndarray
    untried_value: float
    gamma: float

    @cached_property
    def action_values(self) -> np.ndarray:
        """The optimal Q of each action in each state, or minus infinity if it is masked."""
        return self._iterate_values(self.is_valid, np.zeros(len(self.starts)), -np.inf)

    def evaluate_policy(self, allowed: np.ndarray, min_value: float) -> float:
        """The value of the start states under ``allowed``, exact only from ``min_value`` up."""
        # From the optimal values the estimates only fall, so a poor policy stops after few sweeps.
        upper_bounds = self.action_values.max(axis=1)
        return float(
            self.starts @ self._iterate_values(allowed, upper_bounds, min_value).max(axis=1)
        )

    def _iterate_values(
        self, allowed: np.ndarray, initial_values: np.ndarray, min_value: float
    ) -> np.ndarray:
        values = np.append(initial_values, np.zeros(SPECIAL_STATES))
        values[UNKNOWN] = self.untried_value
        arrays = self.rewards, self.offsets, self.targets, self.probabilities, self.starts
        return _run_value_iteration(*arrays, allowed, values, self.gamma, min_value)


@compiled
def _run_value_iteration(
    rewards: np.ndarray,
    offsets: np.ndarray,
    targets: np.ndarray,
    probabilities: np.ndarray,
    starts: np.ndarray,
    allowed: np.ndarray,
    values: np.ndarray,
    gamma: float,
    min_value: float,
) -> np.ndarray:
    n_states, n_actions = rewards.shape
    action_values, untried_value = np.full(rewards.shape, -np.inf), values[UNKNOWN]
    for _ in range(MAX_SWEEPS):
        change = size = start_value = 0.0
        for state in range(n_states - 1, -1, -1):
            best = -np.inf
            for action in range(n_actions):
                if allowed[state, action]:
                    pair = state * n_actions + action
                    value = (
                        rewards[state, action]
                        if offsets[pair] < offsets[pair + 1]
                        else untried_value
                    )
                    for link in range(offsets[pair], offsets[pair + 1]):
                        value += gamma * probabilities[link] * values[targets[link]]
                    action_values[state, action], best = value, max(best, value)
            change, size = max(change, abs(best - values[state])), max(size, abs(best))
            values[state] = best
            start_value += starts[state] * best
        if change <= TOLERANCE * size or start_value < min_value:
            break
    return action_values
