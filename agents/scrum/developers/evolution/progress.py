"""Follows the test returns of one optimisation run."""

import math
from typing import Any


class ProgressTracker:
    """``level`` is a moving average of about ``window`` returns, and ``record`` its maximum."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.level = self.record = -math.inf
        self.test_count = self._test_count_at_record = 0

    def add(self, value: float, margin: float) -> bool:
        """Record a test. Return whether the level now beats the record by ``margin``."""
        self.test_count += 1
        previous = self.level if self.test_count > 1 else value
        # The window grows with the count, since early returns say little about later programs.
        self.level = previous + (value - previous) / min((self.test_count + 1) / 2, self.window)
        if self.level <= self.record + margin:
            return False
        self.record, self._test_count_at_record = self.level, self.test_count
        return True

    def has_stalled(self, timeout: int) -> bool:
        """Whether ``timeout`` tests, plus a quarter of those before, have set no record."""
        return self.test_count > timeout + 1.25 * self._test_count_at_record

    def get_state(self) -> list[Any]:
        return [self.level, self.record, self.test_count, self._test_count_at_record]

    def set_state(self, state: list[Any]) -> None:
        self.level, self.record, self.test_count, self._test_count_at_record = state
