"""Estimates the advantage of each decision in an explored episode, with a tabular critic."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glassrl.agents.galois.config import AdvantageConfig
from glassrl.agents.galois.program.domain import HOW, WHAT
from glassrl.agents.galois.training.explorer import Option

MAX_CRITIC_STATES = 20_000


def compute_discounted_returns(rewards: np.ndarray, gamma: float) -> list[float]:
    """The return from each step, followed by 0 for the final state."""
    returns = [0.0]
    for reward in reversed(rewards.tolist()):
        returns.append(reward + gamma * returns[-1])
    return returns[::-1]


class Critic:
    """A table of state values, keyed by the facts that hold."""

    def __init__(self, gamma: float, config: AdvantageConfig) -> None:
        self.gamma, self.config = gamma, config
        self.max_reward = self.mean_reward = 0.0
        self._step_count = 0
        self._table: dict[bytes, tuple[float, int]] = {}

    def get_value(self, state: bytes) -> float:
        return self._table.get(state, (0.0, 0))[0]

    def _update_value(self, state: bytes, target: float) -> None:
        value, visit_count = self._table.pop(state, (0.0, 0))
        step_size = max(1 / (visit_count + 1), self.config.min_step_size)
        self._table[state] = value + step_size * (target - value), visit_count + 1
        if len(self._table) > MAX_CRITIC_STATES:
            del self._table[next(iter(self._table))]

    def _center_rewards(self, rewards: np.ndarray, terminated: bool) -> np.ndarray:
        """Subtract the mean reward, and charge its discounted future sum to a terminal step.

        The optimal policy stays the same, but ``option_discount`` no longer shrinks a constant
        reward or cost, which would favour fewer or more options.
        """
        steady = rewards[:-1] if terminated else rewards
        self._step_count = min(self._step_count, self.config.mean_reward_steps) + len(steady)
        self.mean_reward += (steady - self.mean_reward).sum() / max(self._step_count, 1)
        centered = rewards - self.mean_reward
        if terminated:
            rate = max(1 - self.gamma, 1 / self.config.max_horizon)
            centered[-1] -= self.mean_reward * self.gamma / rate
        return centered

    def assign_option_advantages(
        self, options: Sequence[Option], rewards: np.ndarray, final_state: bytes | None
    ) -> None:
        """Give WHERE and WHAT generalised advantages over options. HOW keeps its own signal.

        :param final_state: The state in which the episode was truncated, or None if it terminated.
        """
        config, end, advantage, targets = self.config, len(rewards), 0.0, []
        self.max_reward = max(self.max_reward, np.abs(rewards).max(initial=0.0))
        penalty = config.no_op_penalty * (self.max_reward or 1.0)
        centered = self._center_rewards(rewards, final_state is None)
        returns = compute_discounted_returns(centered, self.gamma)
        next_value = 0.0 if final_state is None else self.get_value(final_state)
        for option in reversed(options):
            decay, value = self.gamma ** (end - option.start), self.get_value(option.state)
            reward = returns[option.start] - decay * returns[end]
            future = next_value + config.gae_lambda * advantage
            advantage = reward + config.option_discount * decay * future - value
            for hole, _, decision in option.decisions:
                if hole != HOW:
                    is_no_op = hole == WHAT and not decision.has_effect
                    decision.advantage = advantage - penalty * is_no_op
            targets.append((option.state, value + advantage))
            end, next_value = option.start, value
        for state, target in targets:
            self._update_value(state, target)

    def assign_monte_carlo_advantages(
        self, options: Sequence[Option], rewards: np.ndarray, baseline: bool
    ) -> None:
        """Give every decision its discounted return, as the paper does."""
        returns = compute_discounted_returns(rewards, self.gamma)
        for option in options:
            value = self.get_value(option.state) if baseline else 0.0
            for _, step, decision in option.decisions:
                decision.advantage = returns[step] - value
        for option in options:
            self._update_value(option.state, returns[option.start])

    def get_state(self) -> dict[str, Any]:
        return {
            "table": [(state.hex(), *entry) for state, entry in self._table.items()],
            "max_reward": self.max_reward,
            "mean_reward": self.mean_reward,
            "step_count": self._step_count,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._table = {bytes.fromhex(key): (value, count) for key, value, count in state["table"]}
        self.max_reward, self.mean_reward = state["max_reward"], state["mean_reward"]
        self._step_count = state["step_count"]
