"""The best program's score, and the check that the env is still the one it was measured on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glassrl.agents.common.selection.change_detection import (
    compute_shift_p_values,
    remove_env_offsets,
)
from glassrl.agents.common.selection.config import SelectionConfig
from glassrl.agents.common.selection.statistics import ReturnStatistics

MAX_HISTORY_LENGTH = 256

#: An episode's return, and the index of its sub-env.
Outcome = tuple[float, int]


class ScoreTracker:
    """Collects the returns of episodes that the best program started after it was chosen.

    Give it the episodes in the order in which they started: short ones finish first.

    :param ignores_increases: Whether only a decrease of the returns counts as a change.
    """

    def __init__(self, config: SelectionConfig, ignores_increases: bool = False) -> None:
        self.config, self._ignores_increases = config, ignores_increases
        self._test_count = 0
        self.reset()

    @property
    def is_validating(self) -> bool:
        """Whether a replaced env is still being compared with the previous one."""
        return self._validation_count is not None

    @property
    def needs_episodes(self) -> bool:
        """Whether the env may have changed, so that the best program should play next."""
        return self._is_suspicious or self.is_validating

    def reset(self, history: Sequence[Outcome] = ()) -> None:
        """Start on a new best program, whose ``history`` serves only to detect a change."""
        self.score = ReturnStatistics()
        self._history = np.array(history, float).reshape(-1, 2)
        self._is_suspicious = False
        # While a replaced env is being compared with the previous one, the episodes played on it.
        self._validation_count: int | None = None

    def notify_env_replaced(self) -> None:
        """Discard the score, and compare the next returns with the earlier ones."""
        self.score, self._validation_count = ReturnStatistics(), 0

    def add(self, value: float, env_index: int, gain: float) -> bool:
        """Record a return. If it shows that the env has changed, reset, and return True."""
        self.score.add(value)
        self._history = np.concatenate([self._history[-MAX_HISTORY_LENGTH:], [(value, env_index)]])
        if changed := self._detect_change(self.config.min_change * gain):
            self.reset()
        return changed

    def _detect_change(self, min_shift: float) -> bool:
        config, returns = self.config, self._history[:, 0].copy()
        self._test_count += 1
        self._is_suspicious = False
        p_values = compute_shift_p_values(returns)
        if self._validation_count is None:
            significance = config.change_significance / self._test_count
            recent_count = 1 + int(p_values.argmin()) if len(p_values) else 1
        else:
            significance, recent_count = config.validation_significance, self._validation_count + 1
            is_last = recent_count >= config.validation_episodes
            self._validation_count = None if is_last else recent_count
        split = len(returns) - recent_count
        suspicious_p_value = max(config.suspicious_p_value / recent_count**2, significance)
        if split <= 0 or p_values[recent_count - 1] > suspicious_p_value:
            return False
        decrease = returns[:split].mean() - returns[split:].mean()
        if (decrease if self._ignores_increases else abs(decrease)) <= min_shift:
            return False
        returns = remove_env_offsets(returns, self._history[:, 1], split)
        p_value = compute_shift_p_values(returns)[recent_count - 1]
        self._is_suspicious = bool(p_value <= suspicious_p_value)
        return bool(p_value < significance and recent_count > 1)

    def get_state(self) -> dict[str, Any]:
        return {
            "score": self.score.get_state(),
            "history": self._history,
            "test_count": self._test_count,
            "is_suspicious": self._is_suspicious,
            "validation_count": self._validation_count,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.reset(state["history"])
        self.score = ReturnStatistics.from_state(state["score"])
        self._test_count, self._is_suspicious = state["test_count"], state["is_suspicious"]
        self._validation_count = state["validation_count"]
