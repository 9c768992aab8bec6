"""Plays a program's episodes, and compares it with ablated and noisy variants of itself."""

import copy
import math
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from scipy import stats

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.model import ProgramModel
from glassrl.agents.common.program import Program, State
from glassrl.agents.common.text import ProgramError
from glassrl.agents.inspection.visits import Visits
from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.reporting.statistics import CONFIDENCE, Interval
from glassrl.benchmarks.runner.animation import list_steps
from glassrl.benchmarks.runner.environments import create_evaluation_env
from glassrl.benchmarks.runner.evaluation import Evaluator

#: The noise's standard deviation, as a fraction of each feature's over the visited states.
NOISE_LEVELS = (0.05, 0.1, 0.2, 0.5, 1.0)


class Episode(NamedTuple):
    seed: int
    rewards: np.ndarray
    visits: Visits

    @property
    def total_reward(self) -> float:
        return float(self.rewards.sum())


class Ablation(NamedTuple):
    """The effect of removing the term or rule ``label``.

    :param changed_fraction: The fraction of visited states on which the action changes.
    :param loss: The mean return with it, minus that without it, on the same seeds.
    """

    label: str
    changed_fraction: float
    loss: Interval


def compute_mean_interval(values: np.ndarray) -> Interval:
    """The mean, with Student's t interval."""
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1)
    mean, radius = values.mean(), quantile * values.std(ddof=1) / math.sqrt(len(values))
    return Interval(float(mean), float(mean - radius), float(mean + radius))


def play_episodes(model: ProgramModel, run: Run, seeds: range) -> Iterator[Episode]:
    """Play one episode for each seed, as ``glassrl run --episodes 1`` does."""
    with closing(create_evaluation_env(run, run.scored_envs[0])) as env:
        for seed in seeds:
            try:
                steps = list_steps(model, env, seed)
            except ProgramError as error:
                raise UsageError(f"the program faults with seed {seed}: {error}") from error
            features = np.vstack([model.policy.inputs.read_one(step.observation) for step in steps])
            values = np.array([np.ravel(step.action) for step in steps], float)
            masks = [step.action_mask for step in steps]
            visits = Visits(features, values, None if masks[0] is None else np.array(masks, bool))
            rewards = np.array([step.reward for step in steps])
            if not np.isfinite(rewards).all():
                raise UsageError(f"the episode with seed {seed} has a NaN or infinite reward.")
            yield Episode(seed, rewards, visits)


def concatenate_visits(episodes: list[Episode]) -> Visits:
    features, values, masks = zip(*(episode.visits for episode in episodes), strict=True)
    all_masks = None if masks[0] is None else np.concatenate(masks)
    return Visits(np.concatenate(features), np.concatenate(values), all_masks)


class VariantComparison:
    """Scores variants of a model's program, all on the seeds of ``evaluator``."""

    def __init__(self, model: ProgramModel, evaluator: Evaluator, visits: Visits) -> None:
        self._model, self._evaluator, self._visits = model, evaluator, visits
        self._baseline = self._compute_returns(model.program)

    def measure_ablations(self) -> Iterator[Ablation]:
        for label, program in self._model.program.generate_ablations():
            is_changed = (self._replay_visits(program) != self._visits.values).any(axis=1)
            changed_fraction = float(is_changed.mean())
            # With the same actions, the episodes would be the same.
            returns = self._compute_returns(program) if changed_fraction else self._baseline
            yield Ablation(label, changed_fraction, compute_mean_interval(self._baseline - returns))

    def measure_noise_response(self) -> dict[float, Interval]:
        """The mean return at each of ``NOISE_LEVELS``, and without noise.

        A level at which the program faults, as a BF++ program can, is left out.
        """
        program, features = self._model.program, self._model.policy.inputs.features
        deviations, response = self._visits.features.std(axis=0), {0.0: self._baseline}
        for level in NOISE_LEVELS:
            noisy_program = _NoisyProgram(program, features, level * deviations)
            with suppress(ProgramError):
                response[level] = self._compute_returns(noisy_program)
        return {level: compute_mean_interval(returns) for level, returns in response.items()}

    def _replay_visits(self, program: Program) -> np.ndarray:
        """The action values on the visited states, of a program without memory."""
        (features, _, masks), actions = self._visits, self._model.policy.actions
        if masks is None:
            return actions.convert_to_env_actions(program.act(features, None)).reshape(
                len(features), -1
            )
        return program.act_masked(features, None, actions, masks)

    def _compute_returns(self, program: Program) -> np.ndarray:
        variant = copy.copy(self._model)
        variant.policy = copy.copy(variant.policy)
        variant.policy.program = program
        return self._evaluator.play_episodes(variant)[0]


class _NoisyProgram(Program):
    """Runs ``program`` on features with Gaussian noise. Integer features stay valid integers."""

    def __init__(self, program: Program, features: Features, deviations: np.ndarray) -> None:
        self._program, self._features, self._deviations = program, features, deviations
        self._rng = np.random.default_rng(0)

    @property
    def size(self) -> int:
        return self._program.size

    def __str__(self) -> str:
        return str(self._program)

    def initial_state(self, n: int) -> State | None:
        return self._program.initial_state(n)

    def act(self, features: np.ndarray, state: State | None) -> np.ndarray:
        return self._program.act(self._add_noise(features), state)

    def act_masked(
        self, features: np.ndarray, state: State | None, actions: Actions, action_masks: np.ndarray
    ) -> np.ndarray:
        return self._program.act_masked(self._add_noise(features), state, actions, action_masks)

    def _add_noise(self, rows: np.ndarray) -> np.ndarray:
        features, noisy = self._features, self._rng.normal(rows, self._deviations)
        return np.where(features.integer, noisy.round().clip(features.low, features.high), noisy)
