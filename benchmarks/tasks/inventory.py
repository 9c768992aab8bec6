"""An inventory control task with lost sales and a lead time."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

CRATE_SIZE = 5
MAX_CRATES = 4
MAX_STOCK = 60
PRICE, UNIT_COST, HOLDING_COST, DELIVERY_FEE = 5.0, 3.0, 0.15, 4.0
MIN_DEMAND, MAX_DEMAND, DEMAND_DRIFT = 2.0, 14.0, 0.7


class InventoryEnv(gym.Env):
    """Order stock for a shop whose demand drifts. An order can be sold two days later.

    Observation: units on the shelf, units that arrive tonight, and today's expected demand.
    Action: how many crates to order, from 0 to 4.
    Reward: the day's sales, less the order, its delivery and the cost of what stays on the shelf.
    Demand is Poisson. Customers who find no stock are lost, and so is stock beyond the shelf.
    The task never terminates, and is registered with a limit of 100 days.
    """

    def __init__(self) -> None:
        self.action_space = Discrete(MAX_CRATES + 1)
        low, high = [0, 0, MIN_DEMAND], [MAX_STOCK, CRATE_SIZE * MAX_CRATES, MAX_DEMAND]
        self.observation_space = Box(np.array(low, np.float32), np.array(high, np.float32))
        self.stock = self.arriving = 0
        self.expected_demand = MIN_DEMAND

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.stock, self.arriving = int(self.np_random.integers(MAX_STOCK // 3)), 0
        self.expected_demand = self.np_random.uniform(MIN_DEMAND, MAX_DEMAND)
        return self._get_observation(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        ordered = CRATE_SIZE * int(action)
        sold = min(self.stock, int(self.np_random.poisson(self.expected_demand)))
        unsold = self.stock - sold
        costs = UNIT_COST * ordered + DELIVERY_FEE * (ordered > 0) + HOLDING_COST * unsold
        self.stock, self.arriving = min(unsold + self.arriving, MAX_STOCK), ordered
        drifted = self.np_random.normal(self.expected_demand, DEMAND_DRIFT)
        self.expected_demand = min(max(drifted, MIN_DEMAND), MAX_DEMAND)
        return self._get_observation(), PRICE * sold - costs, False, False, {}

    def _get_observation(self) -> np.ndarray:
        return np.array([self.stock, self.arriving, self.expected_demand], np.float32)
