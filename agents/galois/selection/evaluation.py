"""Follows the episodes that programs play, and reports them to the selector and the score."""

from dataclasses import dataclass, field
from typing import Any

from glassrl.agents.common.collection.episodes import Episode, EpisodeRecorder
from glassrl.agents.galois.config import SchedulingConfig
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.trajectories import States, Trajectory
from glassrl.agents.galois.selection.scoring import PendingEpisode
from glassrl.agents.galois.selection.selector import Selector

USER, WARM_START = "user", "warm_start"


@dataclass(slots=True)
class Evaluation:
    """One program's episode in progress. ``pending`` is set for the best program's."""

    program: LogicProgram
    env_index: int
    pending: PendingEpisode | None = None
    observations: set[int] = field(default_factory=set)
    repeat_count: int = 0
    stall_step: int | None = None


class Evaluator:
    """Stops a program that *stalls* in a loop, unless the episode is to be scored.

    The steps that a stalled program takes in a scored episode are a *playout*, and have a budget.
    """

    def __init__(self, selector: Selector, config: SchedulingConfig) -> None:
        self.selector, self.config, self.has_env_changed = selector, config, False
        self.timeout_extension = self.max_episode_length = self.playout_step_count = 0
        # Only a sketch with subgoals calls for progress: a controller may do well to stay put.
        self._detects_stalls = bool(selector.best_program.domain.sketch.how)

    def begin_episode(self, program: LogicProgram, env_index: int) -> Evaluation:
        selector, config = self.selector, self.config
        if program is not selector.best_program:
            return Evaluation(program, env_index)
        is_untried = not selector.trajectories and selector.author in (None, WARM_START)
        stall_rate = 1.0 if is_untried else selector.stall_rate
        cost = self.playout_step_count + stall_rate * (
            self.max_episode_length or config.stall_timeout
        )
        is_affordable = cost <= config.playout_fraction * selector.steps_since_promotion
        # An empty program only idles, so its playouts would delay the first success for nothing.
        is_scored = not self._detects_stalls or (is_affordable and program.size > 0)
        selector.tracker.pending.append(PendingEpisode(env_index, is_scored))
        return Evaluation(program, env_index, selector.tracker.pending[-1])

    def should_stop(self, evaluation: Evaluation, recorder: EpisodeRecorder) -> bool:
        """Note the current observation. Return whether the program has stalled and isn't scored."""
        if not self._detects_stalls or evaluation.stall_step is not None:
            self.playout_step_count += self._detects_stalls
            return False
        index, timeout = evaluation.env_index, self.config.stall_timeout + self.timeout_extension
        observation = hash(recorder.features[index].tobytes())
        is_repeat = observation in evaluation.observations
        evaluation.repeat_count = evaluation.repeat_count + 1 if is_repeat else 0
        evaluation.observations.add(observation)
        if evaluation.repeat_count < timeout:
            return False
        evaluation.repeat_count, step = 0, int(recorder.lengths[index])
        if recorder.get_episode(index, step - timeout).rewards.max() > 0:
            return False
        evaluation.stall_step = step
        return not (evaluation.pending and evaluation.pending.is_scored)

    def finish_episode(
        self, evaluation: Evaluation, episode: Episode, episode_return: float | None
    ) -> bool:
        """Record a complete episode, or with no return a stopped one. Return True on promotion."""
        selector, stall_step = self.selector, evaluation.stall_step
        if stall_step is not None and episode_return is not None:
            has_ended_well = episode.terminated and episode_return > selector.lowest_return
            if has_ended_well or episode_return > 0:
                # The program was waiting, not failing, so its earlier stalls are no evidence.
                self.timeout_extension += len(episode)
                self.playout_step_count, stall_step = 0, None
                selector.discard_evidence()
        if pending := evaluation.pending:
            pending.episode_return, pending.has_stalled = episode_return, stall_step is not None
            self.has_env_changed |= selector.tracker.add_finished_episodes(selector.return_span)
        steps = slice(len(episode) if stall_step is None else stall_step)
        states = States(episode.features, episode.action_masks)[steps]
        outcome = episode_return if stall_step is None else None, evaluation.env_index
        trajectory = Trajectory(states, episode.actions[steps, 0], *outcome)
        if self.has_env_changed or not selector.add_trajectory(evaluation.program, trajectory):
            return False
        self.playout_step_count = 0
        return True

    def discard_episode(self, evaluation: Evaluation) -> None:
        """Forget an episode that is no sample of the return."""
        if evaluation.pending and evaluation.pending in self.selector.tracker.pending:
            self.selector.tracker.pending.remove(evaluation.pending)

    def get_state(self) -> dict[str, Any]:
        return {
            "timeout_extension": self.timeout_extension,
            "max_episode_length": self.max_episode_length,
            "playout_step_count": self.playout_step_count,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.timeout_extension, self.has_env_changed = state["timeout_extension"], False
        self.max_episode_length = state["max_episode_length"]
        self.playout_step_count = state["playout_step_count"]
