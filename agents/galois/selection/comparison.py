"""The test of one challenger against the best program."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from glassrl.agents.common.selection.sequential_test import SequentialTest
from glassrl.agents.common.selection.statistics import ReturnStatistics
from glassrl.agents.galois.config import ComparisonConfig
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import HOW, WHERE
from glassrl.agents.galois.program.trajectories import States, Trajectory
from glassrl.agents.galois.program.usage import compute_effective_size


class Candidate(NamedTuple):
    """A program, and the name of the generator that wrote it."""

    program: LogicProgram
    author: str | None


class Sample:
    """One program's episodes in which the other program takes a different action."""

    def __init__(self) -> None:
        self.trajectories: list[Trajectory] = []
        self.returns = ReturnStatistics()
        self.stall_count = 0
        self.env_counts: Counter[int] = Counter()

    def __len__(self) -> int:
        return self.returns.episodes

    def add(self, trajectory: Trajectory, stalled_return: float) -> None:
        value = trajectory.episode_return
        self.trajectories.append(trajectory)
        self.returns.add(stalled_return if value is None else value)
        self.stall_count += value is None
        self.env_counts[trajectory.env_index] += 1


class Comparison:
    """Collects the episodes in which two programs disagree, and applies the sequential test.

    The programs play alike until they first disagree, so the other episodes add only variance.
    """

    def __init__(
        self, challenger: Candidate, best_program: LogicProgram, config: ComparisonConfig
    ) -> None:
        self.challenger, self.best_program, self.config = challenger, best_program, config
        self.challenger_sample, self.best_sample = Sample(), Sample()
        #: All the challenger's episodes, with or without a disagreement.
        self.trajectories: list[Trajectory] = []
        self.is_accepted = False
        self._step_count = 0
        self._sizes: list[int] = []

    def add_best_episode(self, trajectory: Trajectory, stalled_return: float) -> None:
        if trajectory.disagrees_with(self.challenger.program):
            self.best_sample.add(trajectory, stalled_return)

    def add_challenger_episode(self, trajectory: Trajectory, stalled_return: float) -> None:
        self.trajectories.append(trajectory)
        self._step_count += len(trajectory.actions)
        if trajectory.disagrees_with(self.best_program):
            self.challenger_sample.add(trajectory, stalled_return)

    def needs_challenger_episode(self, env_index: int) -> bool:
        """Sub-envs may hold different tasks, so both samples get them in equal proportions."""
        own, best = self.challenger_sample, self.best_sample
        best_count = best.env_counts[env_index]
        is_due = own.env_counts[env_index] * len(best) <= best_count * len(own)
        return not self.is_accepted and len(own) <= len(best) and best_count > 0 and is_due

    def decide(
        self,
        test: SequentialTest,
        return_range: Sequence[float],
        test_count: int,
        best_trajectories: Sequence[Trajectory],
    ) -> bool | None:
        """True to accept the challenger, False to reject it, or None to go on.

        :param return_range: The lowest and highest return seen.
        :param test_count: The challengers tested so far, this one included.
        """
        config, own, best = self.config, self.challenger_sample, self.best_sample
        required_count = min(max(len(best), config.min_disagreements), config.max_disagreements)
        is_timed_out = self._step_count > config.max_steps
        is_complete = (
            is_timed_out
            or len(own) >= required_count
            or len(self.trajectories) >= config.max_episodes
        )
        if not own or not (is_complete or own.trajectories[-1] is self.trajectories[-1]):
            return False if is_complete else None
        lowest, highest = return_range
        always_fails = own.returns.mean <= lowest and (len(own) > 1 or highest <= lowest)
        z = test.compute_z(own.returns, best.returns, 0.0)
        if z < config.rejection_z or always_fails or (own.stall_count and not best.stall_count):
            return False
        # Of many programs that fit only noise, some would beat a constant one by chance.
        is_guarded = is_constant(self.best_program) and not is_constant(self.challenger.program)
        challenger_count = test_count if is_guarded else 1
        # An early lead has to survive one further episode with the lowest return.
        is_robust = (own.returns.mean - best.returns.mean) * (len(own) + 1) > highest - lowest
        if is_robust and test.accepts_strictly(own.returns, best.returns, challenger_count):
            return True
        if not is_complete and len(own) < config.futility_disagreements:
            return None
        bonus = self._compute_size_bonus(test, best_trajectories)
        z = test.compute_z(own.returns, best.returns, bonus)
        if bonus > 0 and not is_guarded:
            is_accepted = test.accepts(own.returns, best.returns, bonus)
            is_futile = is_complete or z < -config.futility_z
        else:
            is_accepted = z > config.futility_z and test.accepts_strictly(
                own.returns, best.returns, challenger_count
            )
            is_futile = z < config.futility_z
        if is_complete and is_accepted:
            return True
        return False if is_futile or is_timed_out else None

    def _compute_size_bonus(
        self, test: SequentialTest, best_trajectories: Sequence[Trajectory]
    ) -> float:
        programs = self.best_program, self.challenger.program
        if not self._sizes:
            states = States.concatenate(
                [trajectory.states for trajectory in (*self.trajectories, *best_trajectories)]
            )
            self._sizes = [compute_effective_size(program, states) for program in programs]
            if programs[0].holes | {HOW: None} == programs[1].holes | {HOW: None}:
                # HOW's training signal is finer than returns, so its newer rules are preferred.
                self._sizes[1] = self._sizes[0] - 1
        return test.compute_size_cost(self._sizes[0]) - test.compute_size_cost(self._sizes[1])


def is_constant(program: LogicProgram) -> bool:
    return WHERE not in program.holes and not any(rule.body for _, rule in program.rules)
