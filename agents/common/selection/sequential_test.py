"""The sequential test that decides whether a challenger replaces the best program."""

import math
from typing import Any

from scipy import special

from glassrl.agents.common.selection.config import SelectionConfig
from glassrl.agents.common.selection.statistics import ReturnStatistics


class SequentialTest:
    """A one-sided non-inferiority test on mean returns, repeated after each episode.

    A few equal returns don't show that a program has no rare failure. Each program's variance is
    therefore shrunk towards the pooled variance of earlier challengers' retests (empirical Bayes),
    and a challenger with fewer episodes than the best program is charged for unseen failures.
    """

    def __init__(self, config: SelectionConfig) -> None:
        self.config = config
        self._required_z = float(special.ndtri(config.confidence))
        self._squared_residuals = self._residual_count = 0.0
        self.set_scale(0.0, 0.0)

    def set_scale(self, gain: float, std: float) -> None:
        """Take the best program's gain over uninformed play, and its returns' deviation."""
        config = self.config
        self.margin, self._gain = config.tolerance * gain, gain
        bounded_std = min(std, config.max_size_cost_std * gain)
        self._size_cost = config.size_cost * gain + config.size_cost_per_std * bounded_std
        assumed = config.prior_episodes * (config.prior_std * gain) ** 2
        pooled_count = self._residual_count + config.prior_episodes
        self._prior_variance = (self._squared_residuals + assumed) / pooled_count

    def add_residual(self, statistics: ReturnStatistics, value: float) -> None:
        """Pool the deviation of a new return from ``statistics``, which don't include it yet."""
        if count := statistics.episodes:
            decay = self.config.prior_decay
            squared_residual = (value - statistics.mean) ** 2 * count / (count + 1)
            self._squared_residuals = decay * self._squared_residuals + squared_residual
            self._residual_count = decay * self._residual_count + 1

    def compute_standard_error(self, statistics: ReturnStatistics) -> float:
        count, weight = max(statistics.episodes, 1), self.config.prior_episodes
        squares = statistics.squared_deviations + weight * self._prior_variance
        return math.sqrt(squares / (count - 1 + weight) / count)

    def compute_size_cost(self, size: float) -> float:
        """The return that a program of this size has to earn beyond an empty one."""
        return self._size_cost * math.log1p(size / self.config.size_offset)

    def compute_z(
        self, challenger: ReturnStatistics, best: ReturnStatistics, bonus: float
    ) -> float:
        """The challenger's lead plus ``bonus``, in standard errors of the difference."""
        error = math.hypot(*map(self.compute_standard_error, (challenger, best)))
        return (challenger.mean - best.mean + bonus) / (error or math.ulp(0) ** 0.5)

    def accepts(
        self,
        challenger: ReturnStatistics,
        best: ReturnStatistics,
        bonus: float,
        is_trusted: bool = False,
    ) -> bool:
        """Whether the challenger leads, and is within the margin at the configured confidence.

        :param bonus: The best program's size cost minus the challenger's.
        :param is_trusted: Whether the best program is a user's, and so charged for no failure.
        """
        weight = self.config.failure_episodes
        counted = max(challenger.episodes - self.config.selected_episodes, 0)
        own = weight and weight / (counted + weight)
        other = 0.0 if is_trusted else weight / (best.episodes + weight)
        allowance = self.margin - self._gain * max(own - other, 0)
        leads = challenger.mean + bonus > best.mean
        return leads and self.compute_z(challenger, best, allowance) > self._required_z

    def accepts_strictly(
        self,
        challenger: ReturnStatistics,
        best: ReturnStatistics,
        challenger_count: int,
        margin: float = 0.0,
    ) -> bool:
        """Whether the challenger is better, at a confidence that holds for all challengers at once.

        This guards the step from a constant program to one that reads the observation: of many
        programs that only fit noise, some would pass :meth:`accepts`.
        """
        z = self.compute_z(challenger, best, margin)
        if not z > self._required_z:
            return False
        freedom = self._residual_count + challenger.episodes + best.episodes
        significance = self.config.strict_significance / max(challenger_count, 1) ** 2
        return bool(special.stdtr(freedom, -z) < significance)

    def get_state(self) -> dict[str, Any]:
        return {"squared_residuals": self._squared_residuals, "count": self._residual_count}

    def set_state(self, state: dict[str, Any]) -> None:
        self._squared_residuals, self._residual_count = state["squared_residuals"], state["count"]
