"""A value function that is fitted in closed form: least-squares TD on random ReLUs."""

from typing import Any

import numpy as np

from glassrl.agents.scrum.developers.batch import Batch
from glassrl.wrappers.compilation import compiled

# Short traces learn the value's slope from single steps, where returns would mostly add noise.
TRACE_LAMBDA, GAE_LAMBDA, LOOKAHEAD_LAMBDA = 0.3, 0.6, 0.97
UNITS_PER_INPUT, FEWEST_UNITS, MOST_UNITS = 32, 96, 256
INPUTS_PER_UNIT = 3
MOST_INPUTS = 32
RIDGE = 3e-5
# The weight of all earlier batches, beside the newest.
MEMORY = 0.55
# The inputs are standardised anew once they have drifted by this many standard deviations.
DRIFT = 1.0
OUTLIER = 5.0
# A trace that decayed further would become subnormal, and slow the arithmetic.
TINY = 1e-6


@compiled
def generalized_advantages(
    values: np.ndarray,
    rewards: np.ndarray,
    rows: np.ndarray,
    last: np.ndarray,
    terminal: np.ndarray,
    discount: float,
    trace: float,
) -> np.ndarray:
    """GAE (Schulman and others, 2016) for the steps of a batch, from its states' ``values``."""
    advantages, later = np.empty(len(rows)), 0.0
    for step in range(len(rows) - 1, -1, -1):
        future = 0.0 if terminal[step] else values[rows[step] + 1]
        surprise = rewards[step] + discount * future - values[rows[step]]
        later = advantages[step] = surprise + (0.0 if last[step] else discount * trace * later)
    return advantages


@compiled
def traces_and_differences(
    design: np.ndarray,
    rows: np.ndarray,
    last: np.ndarray,
    terminal: np.ndarray,
    discount: float,
    trace: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The two factors of LSTD(lambda)'s matrix (Boyan, 2002), each ``(N, width)``."""
    traces = np.empty((len(rows), design.shape[1]), np.float32)
    differences, running = np.empty_like(traces), np.zeros(design.shape[1], np.float32)
    for step, row in enumerate(rows):
        future = np.float32(0 if terminal[step] else discount)
        decay = np.float32(0 if last[step] else discount * trace)
        for unit in range(design.shape[1]):
            traces[step, unit] = running[unit] + design[row, unit]
            running[unit] = decay * traces[step, unit] if abs(traces[step, unit]) > TINY else 0
            differences[step, unit] = design[row, unit] - future * design[row + 1, unit]
    return traces, differences


class Critic:
    """Estimates advantages. Its cost doesn't grow beyond ``MOST_INPUTS`` features."""

    def __init__(self, n_features: int, rng: np.random.Generator) -> None:
        n_inputs = min(n_features, MOST_INPUTS)
        n_units = int(np.clip(UNITS_PER_INPUT * n_inputs, FEWEST_UNITS, MOST_UNITS))
        # Units that each read a few inputs are little disturbed by useless features.
        ranks = rng.random((n_inputs, n_units)).argsort(axis=0)
        directions = rng.standard_normal((n_inputs, n_units)) * (ranks < INPUTS_PER_UNIT)
        directions /= np.linalg.norm(directions, axis=0)
        self._hidden = np.vstack([directions, rng.standard_normal(n_units)]).astype(np.float32)
        self._inputs = np.arange(n_inputs)
        self._mean, self._std = np.zeros(n_inputs), np.ones(n_inputs)
        width = 1 + 3 * n_inputs + n_units
        self._count, self._system, self._moments = 0.0, np.zeros((width, width)), np.zeros(width)

    def advantages(self, batch: Batch, discount: float) -> np.ndarray:
        """Fit the critic to ``batch``, and return each step's advantage."""
        self._restandardize(batch, discount)
        design, steps = self._design(batch.states), (batch.rows, batch.last, batch.terminal)
        traces, differences = traces_and_differences(design, *steps, discount, TRACE_LAMBDA)
        self._count = MEMORY * self._count + len(traces)
        self._system = MEMORY * self._system + traces.T @ differences
        self._moments = MEMORY * self._moments + batch.rewards.astype(np.float32) @ traces
        ridge = RIDGE * self._count * np.diag(np.arange(len(self._system)) > 0)
        values = design @ np.linalg.solve(self._system + ridge, self._moments).astype(np.float32)
        return generalized_advantages(values, batch.rewards, *steps, discount, GAE_LAMBDA)

    def get_state(self) -> dict[str, Any]:
        return {
            "hidden": self._hidden,
            "inputs": self._inputs,
            "mean": self._mean,
            "std": self._std,
            "count": self._count,
            "system": self._system,
            "moments": self._moments,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._hidden, self._inputs = state["hidden"], state["inputs"]
        self._mean, self._std = state["mean"], state["std"]
        self._count, self._system, self._moments = state["count"], state["system"], state["moments"]

    def _design(self, states: np.ndarray) -> np.ndarray:
        n = len(self._inputs)
        design = np.empty((len(states), len(self._moments)), np.float32)
        design[:, 0] = 1
        z = design[:, 1 : n + 1]
        z[:] = np.clip((states[:, self._inputs] - self._mean) / self._std, -OUTLIER, OUTLIER)
        design[:, n + 1 : 2 * n + 1] = z * z / 2
        # Rewards often have a kink where a feature is 0.
        zero = np.clip(-self._mean / self._std, -OUTLIER, OUTLIER)
        design[:, 2 * n + 1 : 3 * n + 1] = abs(z - zero)
        np.maximum(z @ self._hidden[:-1] + self._hidden[-1], 0, out=design[:, 3 * n + 1 :])
        return design

    def _restandardize(self, batch: Batch, discount: float) -> None:
        """Start the regression afresh if the states, or the features that matter, have moved."""
        inputs = self._inputs
        if batch.states.shape[1] > len(inputs):
            inputs = self._telling_features(batch, discount)
        states = batch.states[:, inputs]
        mean, std = states.mean(axis=0), states.std(axis=0)
        std = np.where(std > 0, std, self._std)
        drift = np.sqrt(
            np.mean(((mean - self._mean) / self._std) ** 2 + np.log(std / self._std) ** 2)
        )
        if not self._count or drift > DRIFT or (inputs != self._inputs).any():
            self._inputs, self._mean, self._std = inputs, mean, std
            self._count, self._system[:], self._moments[:] = 0.0, 0, 0

    def _telling_features(self, batch: Batch, discount: float) -> np.ndarray:
        """The features whose values or squares go most with the rewards that follow."""
        steps = batch.rows, batch.last, batch.terminal
        no_values = np.zeros(len(batch.states), np.float32)
        returns = generalized_advantages(
            no_values, batch.rewards, *steps, discount, LOOKAHEAD_LAMBDA
        )
        states = batch.states[batch.rows]
        z = (states - states.mean(axis=0)) / (states.std(axis=0) + 1e-12)
        returns = returns - returns.mean()
        strength = np.hypot(returns @ z, returns @ z**2)
        return np.sort(np.argsort(-strength, kind="stable")[: len(self._inputs)])
