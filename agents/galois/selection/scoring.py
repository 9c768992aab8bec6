"""Passes the best program's episodes to the score tracker in the order in which they started."""

from collections import deque
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

from glassrl.agents.common.selection.score import Outcome, ScoreTracker

#: Stands for a stalled episode in the rank tests that detect a change. It never enters the score.
STALLED_RETURN = -1e9


@dataclass(slots=True, eq=False)
class PendingEpisode:
    """An episode that the best program has started.

    :param is_scored: Whether the program plays it to the end even if it stalls. Only these count
        in the score, and the choice is made at the start, so the score is unbiased.
    """

    env_index: int
    is_scored: bool
    episode_return: float | None = None
    has_stalled: bool = False


class OrderedScoreTracker(ScoreTracker):
    """Holds a finished episode back until all that started before it have finished."""

    def reset(self, history: Sequence[Outcome] = ()) -> None:
        super().reset(history)
        self.pending: deque[PendingEpisode] = deque()

    def add_finished_episodes(self, gain: float) -> bool:
        """Record the episodes that are due. Return whether they show that the env has changed."""
        while self.pending:
            episode = self.pending[0]
            value = STALLED_RETURN if episode.has_stalled else episode.episode_return
            if value is None:
                break
            score = copy(self.score)
            if self.add(value, self.pending.popleft().env_index, gain):
                return True
            if episode.is_scored and episode.episode_return is not None:
                score.add(episode.episode_return)
            self.score = score
        return False
