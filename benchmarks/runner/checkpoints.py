"""Evaluates a model during training, outside the measured time."""

import hashlib
import math
from functools import partial
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback

from glassrl.benchmarks.config.runs import Row, Run
from glassrl.benchmarks.runner.evaluation import CHECKPOINT_SEED, Evaluator
from glassrl.benchmarks.runner.stopwatch import Stopwatch
from glassrl.benchmarks.workers.process import ProgressCallback


def get_program_columns(model: Any) -> Row:
    program = getattr(model, "program", None)
    return {
        "program": "" if program is None else str(program),
        "program_size": getattr(program, "size", None),
        "program_author": None if program is None else getattr(model, "author", None),
    }


def compute_fingerprint(model: Any) -> str | None:
    """The program's text or a hash of the policy's weights. None if the model has neither."""
    if program := get_program_columns(model)["program"]:
        return program
    policy = getattr(model, "policy", None)
    weights = list(policy.state_dict().values()) if isinstance(policy, torch.nn.Module) else []
    if not weights or not all(map(torch.is_tensor, weights)):
        return None
    return hashlib.sha256(
        b"".join(evaluator.cpu().numpy().tobytes() for evaluator in weights)
    ).hexdigest()


class CheckpointCallback(BaseCallback):
    """Records the learning curve at geometrically spaced steps, and the first solved checkpoint.

    A task with several envs is solved when all of them meet the threshold at one checkpoint.
    """

    def __init__(self, run: Run, stopwatch: Stopwatch, progress: ProgressCallback) -> None:
        super().__init__()
        self.curves: list[Row] = []
        self.solved: Row = {}
        self._run, self._stopwatch, self._progress = run, stopwatch, progress
        settings, episode_count = run.settings, run.settings.checkpoint_episodes
        specs = run.scored_envs if episode_count else ()
        self._evaluators = [Evaluator(run, spec, CHECKPOINT_SEED, episode_count) for spec in specs]
        self._optimal_returns = [math.nan] * len(specs)
        if settings.solved and settings.solved.gap is not None:
            self._optimal_returns = [evaluator.compute_optimum() for evaluator in self._evaluators]
            if any(map(math.isnan, self._optimal_returns)):
                raise ValueError("`solved` is a gap, but the task's optimal return is unknown.")
        self._next_checkpoint: float = settings.first_checkpoint if specs else math.inf
        self._fingerprint: str | None = None
        self._summaries: list[Row] = []

    def finish(self, model: Any) -> None:
        """Add the trained model as the last checkpoint."""
        self.model = model
        self.curves = [row for row in self.curves if row["n_timesteps"] < model.num_timesteps]
        if self._evaluators:
            self._record_checkpoint()

    def close(self) -> None:
        for evaluator in self._evaluators:
            evaluator.close()

    def _on_step(self) -> bool:
        self._progress(self.num_timesteps)
        if self.num_timesteps < self._next_checkpoint:
            return True
        with self._stopwatch.paused():
            while self._next_checkpoint <= self.num_timesteps:
                self._next_checkpoint *= self._run.settings.checkpoint_ratio
            self._record_checkpoint()
        return not (self.solved and self._run.settings.stop_when_solved)

    def _record_checkpoint(self) -> None:
        steps, (_, seconds) = self.model.num_timesteps, self._stopwatch.seconds
        fingerprint = compute_fingerprint(self.model)
        if fingerprint is None or fingerprint != self._fingerprint:
            heartbeat = partial(self._progress, steps)
            self._summaries = [item.evaluate(self.model, heartbeat) for item in self._evaluators]
            self._fingerprint = fingerprint
        cost = {"n_timesteps": steps, "train_seconds": seconds}
        size = {"program_size": get_program_columns(self.model)["program_size"]}
        for spec, summary in zip(self._run.scored_envs, self._summaries, strict=True):
            self.curves.append(self._run.create_row(spec.id) | cost | summary | size)
        if not self.solved and self._is_solved():
            self.solved = {"solved_timesteps": steps, "solved_seconds": seconds}

    def _is_solved(self) -> bool:
        threshold = self._run.settings.solved
        return threshold is not None and all(
            threshold.is_met(summary["mean_reward"], summary["success_rate"], optimum)
            for summary, optimum in zip(self._summaries, self._optimal_returns, strict=True)
        )
