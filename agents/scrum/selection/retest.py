"""The paper's closing retest (section 4.5), which measures the best programs' R again."""

import numpy as np

from glassrl.agents.scrum.selection.base import Candidate, Selection


class Retest:
    """Plays the programs with the highest R until each has had ``retest_episodes`` episodes."""

    def __init__(self, selection: Selection) -> None:
        self._codebase, self._episodes = selection.codebase, selection.settings.retest_episodes
        rewards = self._codebase.get_current_column("reward")
        numbers = np.argsort(-rewards, kind="stable")[: selection.settings.retest_programs]
        finite = numbers[np.isfinite(rewards[numbers])].tolist()
        self._finalists = list(map(selection.get_candidate, finite))
        self._waiting = list(self._finalists)

    @property
    def done(self) -> bool:
        while self._waiting and self._count_missing(self._waiting[0]) <= 0:
            self._waiting.pop(0)
        return not self._waiting

    def get_next_test(self) -> Candidate | None:
        due = (each for each in self._waiting if self._count_missing(each) > len(each.running))
        return next(due, None)

    def get_winner(self) -> Candidate | None:
        return max(
            self._finalists, key=lambda each: self._codebase.reward(each.number), default=None
        )

    def _count_missing(self, candidate: Candidate) -> int:
        if self._codebase.has_faulted(candidate.number):
            return 0
        return self._episodes - self._codebase.tests(candidate.number)
