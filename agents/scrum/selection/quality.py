"""The paper's selection: parents in proportion to Q, and the highest R as the best program."""

from typing import Any

import numpy as np

from glassrl.agents.common.program import Program
from glassrl.agents.common.selection.score import Outcome, ScoreTracker
from glassrl.agents.scrum.config import Settings
from glassrl.agents.scrum.languages.base import Language
from glassrl.agents.scrum.selection.base import Candidate, Selection
from glassrl.agents.scrum.selection.trees import SegmentTree


class QualitySelection(Selection):
    """Indexes the codebase in segment trees, so that each operation takes logarithmic time."""

    def __init__(self, language: Language, settings: Settings) -> None:
        super().__init__(language, settings)
        self._best_steps = 0.0
        self._clear_ranking()

    def draw_parent(self, rng: np.random.Generator) -> Candidate | None:
        """Equations 19 and 23."""
        number = self._quality_sums.draw_leaf(rng)
        return None if number is None else self.get_candidate(number)

    def get_top_programs(self, count: int) -> list[Program]:
        numbers = self._quality_maxima.find_largest_leaves(count)
        return [self.get_candidate(number).program for number in numbers]

    def compute_lower_bound(self, candidate: Candidate) -> float:
        return self.codebase.reward(candidate.number)

    def get_next_test(self) -> Candidate | None:
        """Also the best program if it has no score, or else a change would never be detected."""
        best, score = self.best_candidate, self.score_tracker.score
        is_due = (
            not score.episodes or self._best_steps < self.settings.race.score_fraction * self.steps
        )
        if is_due and best.returns.episodes and not best.running and self._is_playable(best):
            return best
        return super().get_next_test()

    def record_score(self, outcome: Outcome) -> bool:
        if has_decreased := self._trend_tracker.add(*outcome, self.gain):
            self.score_tracker.reset()
        return has_decreased or super().record_score(outcome)

    def count_steps(self, steps: float, retested: Candidate | None, is_best: bool) -> None:
        super().count_steps(steps, retested, is_best)
        self._best_steps += steps * is_best

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "trend_tracker": self._trend_tracker.get_state(),
            "best_steps": self._best_steps,
        }

    def set_state(self, state: dict[str, Any]) -> dict[int, Candidate]:
        candidates = super().set_state(state)
        self._clear_ranking()
        self._trend_tracker.set_state(state["trend_tracker"])
        self._best_steps = state["best_steps"]
        return candidates

    def _update_ranking(self, candidate: Candidate) -> None:
        number, codebase = candidate.number, self.codebase
        self._quality_sums.set_leaf(number, codebase.get_log_quality(number))
        self._quality_maxima.set_leaf(number, codebase.get_log_quality(number))
        self._reward_maxima.set_leaf(number, codebase.reward(number))
        if self.score_tracker.is_validating and self._is_playable(self.best_candidate):
            return  # The other programs' R may be that of another env.
        for best in self._reward_maxima.find_largest_leaves(1):
            self.set_best_candidate(candidate if best == number else self.get_candidate(best))

    def _clear_ranking(self) -> None:
        # The scored returns of all best programs: one alone is replaced too soon to show a change.
        self._trend_tracker = ScoreTracker(self.settings.selection, ignores_increases=True)
        log_qualities = self.codebase.get_current_column("log_quality")
        self._quality_sums = SegmentTree(log_qualities, log_sum=True)
        self._quality_maxima = SegmentTree(log_qualities)
        self._reward_maxima = SegmentTree(self.codebase.get_current_column("reward"))
