"""Assigns each episode either to exploration, which trains the weights, or to a program's test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch

from glassrl.agents.common.collection.episodes import Episode, EpisodeRecorder
from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.persistence.migration import Migrations
from glassrl.agents.common.program import Program
from glassrl.agents.common.rules import Literal, fit_thresholds
from glassrl.agents.common.search import Search
from glassrl.agents.common.selection.statistics import ReturnStatistics
from glassrl.agents.galois.config import Training
from glassrl.agents.galois.generators.challengers import ChallengerQueue
from glassrl.agents.galois.migration import upgrade_format_1
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import Domain
from glassrl.agents.galois.program.interpreter import ACTION
from glassrl.agents.galois.selection.comparison import Candidate
from glassrl.agents.galois.selection.evaluation import USER, WARM_START, Evaluation, Evaluator
from glassrl.agents.galois.selection.selector import Selector
from glassrl.agents.galois.training.explorer import Explorer
from glassrl.agents.galois.training.learner import Learner
from glassrl.wrappers.subtask_reward import ENV_REWARD_KEY


@dataclass(slots=True)
class _EnvAssignment:
    """What a sub-env runs: a program, an explorer, or an explorer after a program's stall."""

    evaluation: Evaluation | None = None
    explorer: Explorer | None = None


class LogicSearch(Search):
    """Gives about half of the env steps to the learner's explorers, and half to programs."""

    migrations: ClassVar[Migrations] = {1: upgrade_format_1}

    def __init__(
        self,
        domain: Domain,
        features: Features,
        training: Training,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.domain, self._features, self._training, self._rng = domain, features, training, rng
        self._learner_arguments = domain, training, rng, device
        self._assignments: list[_EnvAssignment] = []
        self._restart(Candidate(LogicProgram(domain), None))

    @property
    def best_program(self) -> LogicProgram:
        return self.selector.best_program

    @property
    def score(self) -> ReturnStatistics:
        return self.selector.tracker.score

    def set_program(self, program: Program) -> None:
        assert isinstance(program, LogicProgram)
        self.take_holes(program, list(program.holes), USER)

    def take_holes(self, program: LogicProgram, holes: list[str], author: str = WARM_START) -> None:
        """Put the program's rules for ``holes`` in the best program, and learn on from them."""
        rules = self.best_program.holes | {name: program.holes[name] for name in holes}
        self._set_best(Candidate(LogicProgram(self.domain, rules), author))
        if self.learner:
            self.learner.set_given_rules(program, holes)

    def notify_env_replaced(self) -> None:
        self.selector.discard_evidence()
        self.selector.tracker.notify_env_replaced()
        self._queue.challengers.clear()

    def _restart(self, best: Candidate) -> None:
        """Start as a new model would from ``best``. Explorers take over unfinished episodes."""
        self._set_best(best)
        self._threshold_samples: list[np.ndarray] = []
        #: None until thresholds have been fitted, if the observation has no vocabulary.
        self.learner = self._create_learner([]) if self.domain.vocabulary else None
        self._assignments = [_EnvAssignment() for _ in self._assignments]

    def _set_best(self, best: Candidate) -> None:
        self.selector = Selector(best, self._training)
        self._evaluator = Evaluator(self.selector, self._training.scheduling)
        self._queue = ChallengerQueue(self.selector, self._training, self._rng)
        #: The steps of episodes that programs started, minus those of the others.
        self._step_surplus = 0

    def _create_learner(self, thresholds: Sequence[Literal]) -> Learner:
        learner = Learner(*self._learner_arguments, thresholds)
        learner.set_given_rules(self.best_program, list(self.best_program.holes))
        return learner

    def start(self, recorder: EpisodeRecorder) -> None:
        super().start(recorder)
        self._assignments = [_EnvAssignment() for _ in range(recorder.n_envs)]
        self._actions = np.zeros((recorder.n_envs, 1))
        self.selector.tracker.pending.clear()
        stored = self.selector.trajectories
        if stored and (stored[0].states.action_masks is None) != (recorder.action_masks is None):
            self.notify_env_replaced()

    def begin_episode(self, env_index: int) -> None:
        assignment = self._assignments[env_index] = _EnvAssignment()
        if self.learner is None:
            return
        selector, others, config = self.selector, self._assignments, self._training.scheduling
        program = selector.choose_program(env_index)
        test_count = sum(bool(other.evaluation) - bool(other.explorer) for other in others)
        credit = 0 if program is self.best_program else config.challenger_credit * (len(others) - 1)
        is_urgent = selector.needs_best_episode and not selector.tracker.pending
        if is_urgent or self._step_surplus + config.expected_steps * test_count <= credit:
            assignment.evaluation = self._evaluator.begin_episode(program, env_index)
        else:
            assignment.explorer = self.learner.create_explorer()

    def act(self, features: np.ndarray) -> np.ndarray:
        if self._evaluator.has_env_changed:
            self._restart(Candidate(self.best_program, self.selector.author))
        actions, masks, first = self._actions, self.recorder.action_masks, self.domain.first_action
        for env_index, assignment in enumerate(self._assignments):
            evaluation, mask = assignment.evaluation, None if masks is None else masks[env_index]
            if not assignment.explorer and (
                not evaluation or self._evaluator.should_stop(evaluation, self.recorder)
            ):
                self._switch_to_exploration(env_index, assignment)
            if assignment.explorer:
                actions[env_index, 0] = first + assignment.explorer.act(features[env_index], mask)
            elif evaluation:
                rows = features[env_index : env_index + 1], None if mask is None else mask[None]
                actions[env_index, 0] = evaluation.program.trace(*rows)[0, ACTION]
            else:
                valid = (
                    len(self.domain.actions) if mask is None else np.flatnonzero(mask == mask.max())
                )
                actions[env_index, 0] = first + self._rng.choice(valid)
        return actions

    def _switch_to_exploration(self, env_index: int, assignment: _EnvAssignment) -> None:
        if assignment.evaluation:
            # Recorded at once, or quick successes in other sub-envs would decide the test first.
            self._finish_evaluation(
                assignment.evaluation, self.recorder.get_episode(env_index), None
            )
        if self.learner is None:
            self._threshold_samples.append(self.recorder.features[env_index].copy())
            if len(self._threshold_samples) < self._training.scheduling.threshold_steps:
                return
            samples, self._threshold_samples = np.array(self._threshold_samples), []
            thresholds = fit_thresholds(samples, self._features, self._training.thresholds)
            self.learner = self._create_learner(thresholds)
        assignment.explorer = self.learner.create_explorer(int(self.recorder.lengths[env_index]))

    def finish_episode(self, env_index: int, episode: Episode) -> None:
        assignment, self._assignments[env_index] = self._assignments[env_index], _EnvAssignment()
        selector, learner, evaluation = self.selector, self.learner, assignment.evaluation
        # Under SubtaskReward a program is judged by the task's own reward, which comes at the end.
        episode_return = (episode.info or {}).get(ENV_REWARD_KEY, episode.total_reward)
        selector.count_episode(len(episode), episode_return if episode.complete else None)
        self._evaluator.max_episode_length = max(self._evaluator.max_episode_length, len(episode))
        if learner is None:
            return
        self._step_surplus += len(episode) if evaluation else -len(episode)
        if explorer := assignment.explorer:
            stable_steps = 0 if selector.stall_rate else selector.steps_since_promotion
            learner.add_episode(explorer, episode, stable_steps)
            played = episode, episode_return, evaluation.program if evaluation else None
            if self._queue.add_imitations(learner.holes, explorer.options, *played):
                self._step_surplus = min(self._step_surplus, 0)
        elif evaluation and episode.complete:
            self._finish_evaluation(evaluation, episode, episode_return)
        elif evaluation:
            self._evaluator.discard_episode(evaluation)
        self._queue.advance(learner)

    def _finish_evaluation(
        self, evaluation: Evaluation, episode: Episode, episode_return: float | None
    ) -> None:
        if self._evaluator.finish_episode(evaluation, episode, episode_return):
            self._queue.notify_promotion()

    def get_log_values(self) -> Mapping[str, float]:
        values: dict[str, float] = {"search/trials": self.selector.test_count}
        if self.learner:
            values["train/n_updates"] = self.learner.update_count
            values["train/ent_coef"] = self.learner.ent_coef
        return values

    def get_state(self) -> dict[str, Any]:
        return {
            "learner": self.learner and self.learner.get_state(),
            "selector": self.selector.get_state(),
            "evaluator": self._evaluator.get_state(),
            "queue": self._queue.get_state(),
            "threshold_samples": np.array(self._threshold_samples),
            "step_surplus": self._step_surplus,
            "rng": self._rng.bit_generator.state,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.learner = None
        if saved := state["learner"]:
            thresholds = [Literal(*test) for test in saved["thresholds"]]
            self.learner = Learner(*self._learner_arguments, thresholds)
            self.learner.set_state(saved)
        self.selector.set_state(state["selector"])
        self._evaluator.set_state(state["evaluator"])
        self._queue.set_state(state["queue"])
        self._threshold_samples = list(state["threshold_samples"])
        self._step_surplus, self._rng.bit_generator.state = state["step_surplus"], state["rng"]
