"""Running statistics of a program's episode returns."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(slots=True, eq=False)
class ReturnStatistics:
    """The count, mean and variance of returns, by Welford's method. With none, the mean is NaN."""

    episodes: int = 0
    mean: float = math.nan
    squared_deviations: float = 0.0

    def add(self, value: float) -> None:
        previous_mean = self.mean if self.episodes else value
        self.episodes += 1
        self.mean = previous_mean + (value - previous_mean) / self.episodes
        self.squared_deviations += (value - previous_mean) * (value - self.mean)

    @property
    def std(self) -> float:
        return math.sqrt(self.squared_deviations / max(self.episodes - 1, 1))

    @property
    def standard_error(self) -> float:
        return self.std / math.sqrt(self.episodes) if self.episodes > 1 else math.inf

    def get_state(self) -> list[Any]:
        """``[episodes, mean, squared_deviations]``, for :meth:`from_state`."""
        return [self.episodes, self.mean if self.episodes else 0.0, self.squared_deviations]

    @classmethod
    def from_state(cls, state: list[Any]) -> ReturnStatistics:
        return cls(*state) if state[0] else cls()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReturnStatistics) and self.get_state() == other.get_state()

    def __str__(self) -> str:
        if not self.episodes:
            return "not measured yet"
        if self.episodes == 1:
            return f"{self.mean:.4g} (1 episode, standard error unknown)"
        error = f"standard error {self.standard_error:.2g}"
        return f"{self.mean:.4g} ({error}, {self.episodes} episodes)"
