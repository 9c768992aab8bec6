"""What both kinds of selection keep: the candidates, the best program and its score."""

import math
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.program import Program
from glassrl.agents.common.selection.baseline import PairedStatistics
from glassrl.agents.common.selection.score import MAX_HISTORY_LENGTH, Outcome, ScoreTracker
from glassrl.agents.common.selection.statistics import ReturnStatistics
from glassrl.agents.scrum.codebase import Codebase
from glassrl.agents.scrum.config import Settings
from glassrl.agents.scrum.languages.base import Language

NO_DEVELOPER = -1
#: The number of the untrained model's program, which is not in the codebase.
UNLISTED = -1


@dataclass(eq=False)
class Candidate:
    """A program of the codebase, with its returns on the env as it is now.

    :param number: Its row in the codebase.
    :param developer_index: The index in the team of the developer who proposed it.
    :param adjusted: Its returns minus the start-state baseline, on which programs are compared.
    :param history: Its latest returns, from which a change of the env is detected.
    :param running: Its tests that have started and are not recorded yet, oldest first.
    """

    number: int
    program: Program
    developer_index: int = NO_DEVELOPER
    statistics: PairedStatistics = field(default_factory=PairedStatistics)
    adjusted: ReturnStatistics = field(default_factory=ReturnStatistics)
    history: deque[Outcome] = field(default_factory=lambda: deque(maxlen=MAX_HISTORY_LENGTH))
    running: deque[Any] = field(default_factory=deque)

    @property
    def returns(self) -> ReturnStatistics:
        return self.statistics.returns

    @property
    def started_count(self) -> int:
        return self.returns.episodes + len(self.running)


class ParetoEntry(NamedTuple):
    """A program, and its returns in training."""

    program: Program
    score: ReturnStatistics


class Selection(ABC):
    """Keeps the codebase, the best program, and the best program of each size."""

    def __init__(self, language: Language, settings: Settings) -> None:
        self.language, self.settings = language, settings
        self.codebase = Codebase(settings.temperature)
        self.best_candidate = Candidate(UNLISTED, language.blank())
        self.score_tracker = ScoreTracker(settings.selection)
        #: Whether the user set the best program, whoever first wrote it.
        self.is_best_given = False
        #: How often the best program has changed.
        self.promotion_count = 0
        #: The mean return of random actions.
        self.random_return = 0.0
        #: The env steps so far, and a moving average of those that a test takes.
        self.steps, self.episode_length = 0.0, settings.scheduling.initial_episode_length
        self._best_by_size: dict[int, Candidate] = {}
        self._worst_return = math.inf
        # The multiple of the start-state baseline that is subtracted from returns.
        self._slope = 0.0

    @abstractmethod
    def draw_parent(self, rng: np.random.Generator) -> Candidate | None:
        """A program to build on, or None while there is none."""

    @abstractmethod
    def get_top_programs(self, count: int) -> list[Program]:
        """The programs most worth imitating."""

    @abstractmethod
    def compute_lower_bound(self, candidate: Candidate) -> float:
        """A mean return that ``candidate`` probably reaches."""

    @abstractmethod
    def _update_ranking(self, candidate: Candidate) -> None:
        """Rank a candidate that has a new return, and choose the best program."""

    @property
    def gain(self) -> float:
        """How far the best program's mean return lies from that of random actions."""
        returns = self.best_candidate.adjusted
        return abs(returns.mean - self.random_return) if returns.episodes else 0.0

    def get_leader(self) -> Candidate | None:
        """The most promising program that reads the observation. It may lack evidence so far."""
        return self.best_candidate if self.best_candidate.returns.episodes else None

    def get_next_test(self) -> Candidate | None:
        """A program whose return is worth another episode before any developer's turn."""
        best = self.best_candidate
        is_due = not best.started_count or (self.score_tracker.needs_episodes and not best.running)
        return best if is_due and self._is_playable(best) else None

    def get_idle_test(self) -> Candidate:
        """The program to play when no developer has anything to try."""
        return self.best_candidate

    def get_candidate(
        self, number: int, program: Program | None = None, developer_index: int = NO_DEVELOPER
    ) -> Candidate:
        """The one candidate for a program of the codebase."""
        known = next((each for each in self._list_candidates() if each.number == number), None)
        if known is None and program is None:
            program = self.language.restore(self.codebase.sources[number])
        return known or Candidate(number, program, developer_index)  # type: ignore[arg-type]

    def count_steps(self, steps: float, retested: Candidate | None, is_best: bool) -> None:
        """Count env steps, which may have gone to a retest, and to the best program."""
        self.steps += steps

    def observe_episode(self, episode: Episode) -> float:
        """Take in any episode from its start, and return the baseline of its start state."""
        return 0.0

    def record(
        self, candidate: Candidate, outcome: Outcome, baseline: float, offset: float = 0.0
    ) -> None:
        """Add a test's return, which is minus infinity after a fault.

        :param offset: What the episode's sub-env adds to any program's return.
        """
        value, size = outcome[0], candidate.program.size
        self.codebase.record(candidate.number, value)
        if not self.codebase.has_faulted(candidate.number):
            candidate.statistics.add(value - offset, baseline)
            candidate.adjusted = candidate.statistics.adjust(self._slope)
            candidate.history.append(outcome)
            self._worst_return = min(self._worst_return, value)
            rivals = self._best_by_size.get(size, candidate), candidate
            self._best_by_size[size] = max(rivals, key=self.compute_lower_bound)
        elif self._best_by_size.get(size) is candidate:
            del self._best_by_size[size]
        self._update_ranking(candidate)

    def record_score(self, outcome: Outcome) -> bool:
        """Add a return of the best program to its score. Return whether the env has changed."""
        return self.score_tracker.add(*outcome, self.gain)

    def make_finite(self, total_reward: float) -> float:
        """A return that can be averaged: a fault counts as the worst return so far."""
        value = total_reward if total_reward > -math.inf else self._worst_return
        return value if math.isfinite(value) else 0.0

    def set_best_candidate(self, candidate: Candidate) -> None:
        if candidate.number != self.best_candidate.number:
            self.best_candidate, self.is_best_given = candidate, False
            self.promotion_count += 1
            self.score_tracker.reset(list(candidate.history))

    def notify_env_replaced(self) -> list[Candidate]:
        """Discard the score. Return the candidates that have to be tested again."""
        self.score_tracker.notify_env_replaced()
        return []

    def discard_returns(self, status: int) -> list[Candidate]:
        """Stop counting all returns so far. Return the candidates that are worth a new test."""
        programs = self.get_top_programs(self.settings.race.carried_over_count)
        programs += [entry.program for entry in self.get_pareto_front()]
        numbers = dict.fromkeys(self.codebase.find(self.language.source(each)) for each in programs)
        best = self.best_candidate
        self.best_candidate = Candidate(best.number, best.program, best.developer_index)
        self._best_by_size, self._worst_return = {}, math.inf
        self.codebase.mark_stale(status)
        self._clear_ranking()
        return [self.get_candidate(each) for each in numbers if each not in (None, best.number)]

    def get_pareto_front(self) -> list[ParetoEntry]:
        """The best program, and the best of each other size. Mean returns rise with size."""
        best, score = self.best_candidate, self.score_tracker.score
        if not best.returns.episodes:
            return []
        entry = ParetoEntry(best.program, score if score.episodes else best.returns)
        smaller: list[ParetoEntry] = []
        larger = [entry]
        for size, candidate in sorted(self._best_by_size.items()):
            returns = candidate.returns
            if size > best.program.size:
                # Few lucky episodes are not enough to recommend a longer program.
                lower_bound = returns.mean - 2 * returns.standard_error
                if min(lower_bound, self.compute_lower_bound(candidate)) > larger[-1].score.mean:
                    larger.append(ParetoEntry(candidate.program, returns))
            elif size < best.program.size:
                floor = smaller[-1].score.mean if smaller else -math.inf
                if floor < returns.mean < entry.score.mean:
                    smaller.append(ParetoEntry(candidate.program, returns))
        return smaller + larger

    def get_state(self) -> dict[str, Any]:
        candidates = {candidate.number: candidate for candidate in self._list_candidates()}
        return {
            "codebase": self.codebase.get_state(),
            "candidates": [
                {
                    "number": number,
                    "developer_index": candidate.developer_index,
                    "statistics": candidate.statistics.get_state(),
                    "history": list(candidate.history),
                }
                for number, candidate in sorted(candidates.items())
            ],
            "best": self.best_candidate.number,
            "is_best_given": self.is_best_given,
            "best_by_size": sorted(candidate.number for candidate in self._best_by_size.values()),
            "score_tracker": self.score_tracker.get_state(),
            "random_return": self.random_return,
            "slope": self._slope,
            "worst_return": self._worst_return,
            "steps": self.steps,
            "episode_length": self.episode_length,
        }

    def set_state(self, state: dict[str, Any]) -> dict[int, Candidate]:
        """Undo :meth:`get_state`, and return the candidates by number."""
        self.codebase.set_state(state["codebase"])
        self._slope = state["slope"]
        language, sources, candidates = self.language, self.codebase.sources, {}
        for saved in state["candidates"]:
            number = saved["number"]
            candidates[number] = Candidate(
                number,
                language.blank() if number == UNLISTED else language.restore(sources[number]),
                saved["developer_index"],
                statistics := PairedStatistics.from_state(saved["statistics"]),
                statistics.adjust(self._slope),
                deque(map(tuple, saved["history"]), MAX_HISTORY_LENGTH),
            )
        self.best_candidate = candidates[state["best"]]
        self.is_best_given = state["is_best_given"]
        self._best_by_size = {
            candidates[number].program.size: candidates[number] for number in state["best_by_size"]
        }
        self.score_tracker.set_state(state["score_tracker"])
        self.random_return, self._worst_return = state["random_return"], state["worst_return"]
        self.steps, self.episode_length = state["steps"], state["episode_length"]
        return candidates

    def _is_playable(self, candidate: Candidate) -> bool:
        """Whether a test of ``candidate`` can give a return."""
        return candidate.number != UNLISTED and not self.codebase.has_faulted(candidate.number)

    def _list_candidates(self) -> list[Candidate]:
        return [self.best_candidate, *self._best_by_size.values()]

    @abstractmethod
    def _clear_ranking(self) -> None:
        """Forget all that :meth:`_update_ranking` has learned."""
