"""Keeps the best program with its evidence, and replaces it when a challenger passes the test."""

import math
from typing import Any

from glassrl.agents.common.selection.sequential_test import SequentialTest
from glassrl.agents.common.selection.statistics import ReturnStatistics
from glassrl.agents.common.text import StoredText
from glassrl.agents.galois.config import Training
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.trajectories import (
    Trajectory,
    filter_stalled,
    keep_latest,
    pack_trajectories,
    unpack_trajectories,
)
from glassrl.agents.galois.selection.comparison import Candidate, Comparison
from glassrl.agents.galois.selection.scoring import STALLED_RETURN, OrderedScoreTracker


class Selector:
    """Holds the best program, its trajectories and score, and one comparison at a time."""

    def __init__(self, best: Candidate, training: Training) -> None:
        self.best_program, self.author = best
        self.config, self._selection_config = training.comparison, training.selection
        self.tracker = OrderedScoreTracker(training.selection)
        self.step_count = self.promotion_step = self.test_count = 0
        self.discard_evidence()

    def discard_evidence(self) -> None:
        """Forget all that was observed in the env."""
        self.trajectories: list[Trajectory] = []
        #: Episodes in which a mostly successful program stalled. So does any that agrees with it.
        self.counterexamples: list[Trajectory] = []
        self.comparison: Comparison | None = None
        self.lowest_return, self.highest_return = math.inf, -math.inf
        #: The best program's returns since its promotion, with stalls as the lowest return.
        self.best_returns = ReturnStatistics()
        self._best_step_count = self._episodes_since_best = 0
        self._test = SequentialTest(self._selection_config)
        #: For each rejected program's text, the step from which it may be tested again.
        self._retry_steps: dict[str, int] = {}

    @property
    def steps_since_promotion(self) -> int:
        return self.step_count - self.promotion_step

    @property
    def return_span(self) -> float:
        return max(self.highest_return - self.lowest_return, 0.0)

    @property
    def stall_rate(self) -> float:
        return len(filter_stalled(self.trajectories)) / max(len(self.trajectories), 1)

    @property
    def failure_threshold(self) -> float:
        """The lowest return that is no failure. Without subgoals, that is the highest seen."""
        fraction = self.config.failure_fraction if self.best_program.domain.sketch.where else 1.0
        return self.lowest_return + fraction * self.return_span if self.return_span else math.inf

    @property
    def failure_rate(self) -> float:
        return len(self.get_failures()) / len(self.trajectories) if self.trajectories else 1.0

    @property
    def needs_best_episode(self) -> bool:
        """Whether the best program has to play next, to show whether the env has changed."""
        return self.tracker.needs_episodes or bool(self.comparison and self.comparison.is_accepted)

    def get_failures(self) -> list[Trajectory]:
        """The best program's episodes that stalled, or ended below ``failure_threshold``."""
        threshold = self.failure_threshold
        return [
            trajectory
            for trajectory in self.trajectories
            if trajectory.episode_return is None or trajectory.episode_return < threshold
        ]

    def count_episode(self, length: int, episode_return: float | None) -> None:
        """Count any episode. Explored ones widen the range of returns too."""
        self.step_count += length
        if episode_return is not None:
            self.lowest_return = min(self.lowest_return, episode_return)
            self.highest_return = max(self.highest_return, episode_return)

    def choose_program(self, env_index: int) -> LogicProgram:
        """The program that needs an episode in this sub-env."""
        comparison = self.comparison
        is_overdue = self._episodes_since_best >= self.config.monitor_interval
        if not comparison or is_overdue or self.needs_best_episode:
            return self.best_program
        is_due = comparison.needs_challenger_episode(env_index)
        return comparison.challenger.program if is_due else self.best_program

    def can_start_comparison(self) -> bool:
        """Whether no comparison is running, and the best program has played enough episodes."""
        if self.comparison or not self.trajectories or self.tracker.needs_episodes:
            return False
        required_steps = self.config.best_step_fraction * self.steps_since_promotion
        has_played = self._best_step_count >= min(required_steps, self.config.max_steps)
        return has_played or self.stall_rate > 0.5

    def start_comparison(self, challenger: Candidate) -> None:
        """Start testing ``challenger``, unless stored trajectories rule it out."""
        program = challenger.program
        if self._retry_steps.get(str(program), 0) > self.step_count or program == self.best_program:
            return
        comparison = self._create_comparison(challenger)
        new_stall_count = sum(
            not trajectory.disagrees_with(program) and trajectory.disagrees_with(self.best_program)
            for trajectory in self.counterexamples
        )
        if comparison.best_sample and new_stall_count <= comparison.best_sample.stall_count:
            self.comparison, self.test_count = comparison, self.test_count + 1
        else:
            self._defer(program, self.config.replay_retry_steps)

    def cancel_unplayed_comparison(self) -> list[Candidate]:
        """Cancel the comparison if its challenger hasn't played. Return that challenger, if so."""
        if not (comparison := self.comparison) or comparison.trajectories:
            return []
        self.comparison, self.test_count = None, self.test_count - 1
        return [comparison.challenger]

    def add_trajectory(self, program: LogicProgram, trajectory: Trajectory) -> bool:
        """Record an episode of ``program``. Return whether a challenger was promoted."""
        comparison, stalled_return = self.comparison, self._get_stalled_return()
        value = trajectory.episode_return
        if program is self.best_program:
            if value is not None:
                self._test.add_residual(self.best_returns, value)
            self.best_returns.add(stalled_return if value is None else value)
            self._best_step_count += len(trajectory.actions)
            self._episodes_since_best = 0
            self.trajectories = keep_latest(
                [*self.trajectories, trajectory], self.config.max_trajectories
            )
            if not comparison:
                return False
            comparison.add_best_episode(trajectory, stalled_return)
            if not comparison.is_accepted or self.tracker.needs_episodes:
                return False
            self._finish_comparison(comparison)
            return True
        if not comparison or program is not comparison.challenger.program:
            return False
        comparison.add_challenger_episode(trajectory, stalled_return)
        self._episodes_since_best += 1
        self._test.set_scale(self.return_span, self.best_returns.std)
        return_range = self.lowest_return, self.highest_return
        verdict = comparison.decide(self._test, return_range, self.test_count, self.trajectories)
        # If the env has changed since the stored episodes, one more of the best program shows it.
        comparison.is_accepted = bool(verdict)
        if verdict is False:
            self._finish_comparison(comparison)
        return False

    def replace_with_equivalent(self, program: LogicProgram) -> None:
        """Adopt a program that agrees with all stored trajectories. Its score starts empty."""
        if program != self.best_program:
            self.best_program = program
            self.tracker.reset(self.tracker.get_state()["history"])

    def _get_stalled_return(self) -> float:
        return self.lowest_return if math.isfinite(self.lowest_return) else 0.0

    def _create_comparison(self, challenger: Candidate) -> Comparison:
        comparison = Comparison(challenger, self.best_program, self.config)
        for trajectory in self.trajectories:
            comparison.add_best_episode(trajectory, self._get_stalled_return())
        return comparison

    def _finish_comparison(self, comparison: Comparison) -> None:
        config, is_accepted, self.comparison = self.config, comparison.is_accepted, None
        losing = self.trajectories if is_accepted else comparison.trajectories
        if 2 * len(filter_stalled(losing)) < len(losing):
            sample = comparison.best_sample if is_accepted else comparison.challenger_sample
            found = [*self.counterexamples, *filter_stalled(sample.trajectories)]
            self.counterexamples = keep_latest(found, config.max_counterexamples)
        if not is_accepted:
            delay = config.retry_steps + config.retry_growth * self.steps_since_promotion
            self._defer(comparison.challenger.program, round(delay))
            return
        self._defer(self.best_program, config.retry_steps)
        outdated = set(comparison.best_sample.trajectories)
        shared = [trajectory for trajectory in self.trajectories if trajectory not in outdated]
        played = comparison.trajectories[-config.max_trajectories :]
        self.trajectories = keep_latest([*shared, *played], config.max_trajectories)
        self.best_program, self.author = comparison.challenger
        self.best_returns, self._best_step_count = ReturnStatistics(), 0
        self.promotion_step = self.step_count
        self.tracker.reset(
            [
                (STALLED_RETURN if t.episode_return is None else t.episode_return, t.env_index)
                for t in played
            ]
        )

    def _defer(self, program: LogicProgram, delay: int) -> None:
        pending = {text: at for text, at in self._retry_steps.items() if at > self.step_count}
        self._retry_steps = pending | {str(program): self.step_count + delay}

    def get_state(self) -> dict[str, Any]:
        comparison = self.comparison and {
            "program": str(self.comparison.challenger.program),
            "author": self.comparison.challenger.author,
            "trajectories": pack_trajectories(self.comparison.trajectories),
        }
        return {
            "best_program": str(self.best_program),
            "author": self.author,
            "tracker": self.tracker.get_state(),
            "test": self._test.get_state(),
            "trajectories": pack_trajectories(self.trajectories),
            "counterexamples": pack_trajectories(self.counterexamples),
            "comparison": comparison,
            "return_range": [self.lowest_return, self.highest_return],
            "best_returns": self.best_returns.get_state(),
            "step_count": self.step_count,
            "promotion_step": self.promotion_step,
            "test_count": self.test_count,
            "best_step_count": self._best_step_count,
            "episodes_since_best": self._episodes_since_best,
            "retry_steps": self._retry_steps,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        domain = self.best_program.domain
        self.best_program = LogicProgram.parse(domain, StoredText(state["best_program"]))
        self.author, self._retry_steps = state["author"], state["retry_steps"]
        self.tracker.set_state(state["tracker"])
        self._test.set_state(state["test"])
        self.trajectories = unpack_trajectories(state["trajectories"])
        self.counterexamples = unpack_trajectories(state["counterexamples"])
        self.lowest_return, self.highest_return = state["return_range"]
        self.best_returns = ReturnStatistics.from_state(state["best_returns"])
        self.step_count, self.promotion_step = state["step_count"], state["promotion_step"]
        self.test_count, self._best_step_count = state["test_count"], state["best_step_count"]
        self._episodes_since_best, self.comparison = state["episodes_since_best"], None
        if saved := state["comparison"]:
            program = LogicProgram.parse(domain, StoredText(saved["program"]))
            comparison = self._create_comparison(Candidate(program, saved["author"]))
            for trajectory in unpack_trajectories(saved["trajectories"]):
                comparison.add_challenger_episode(trajectory, self._get_stalled_return())
            self.comparison = comparison if comparison.best_sample else None
