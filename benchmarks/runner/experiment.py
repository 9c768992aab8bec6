"""Executes one run: training, evaluation and the files to save."""

import copy
import inspect
import pickle
import tempfile
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from glassrl.agents.common.algorithm import ProgramAlgorithm
from glassrl.benchmarks.config.runs import FAILED, INTERRUPTED, OK, UNSUPPORTED, Outcome, Row, Run
from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.runner.animation import render_gif
from glassrl.benchmarks.runner.checkpoints import CheckpointCallback, get_program_columns
from glassrl.benchmarks.runner.env_settings import dump_env_settings
from glassrl.benchmarks.runner.environments import create_training_env, limit_env_instances
from glassrl.benchmarks.runner.evaluation import FINAL_SEED, Evaluator
from glassrl.benchmarks.runner.stopwatch import Stopwatch
from glassrl.benchmarks.workers.process import JobError, ProgressCallback

MODEL_FILE, PROGRAM_FILE = "model.zip", "program.txt"
NORMALIZATION_FILE, ANIMATION_FILE = "vecnormalize.pkl", "episode.gif"
WARM_UP_STEPS = 64
# SB3's algorithms and glassrl's agents raise these for an unsupported space.
UNSUPPORTED_ERRORS = (AssertionError, NotImplementedError, ValueError)


def execute_job(run: Run, source_program: str | None, progress: ProgressCallback) -> Outcome:
    """:func:`execute_run` for a worker: an exception becomes a failed outcome, with the model."""
    files: dict[str, bytes] = {}
    try:
        return execute_run(run, source_program, progress, files)
    except Exception as error:
        return create_failure(run, error, files)


def create_failure(run: Run, error: BaseException, files: dict[str, bytes]) -> Outcome:
    outcome = run.create_outcome(FAILED, *JobError.from_exception(error).args)
    return Outcome(outcome.results, files=outcome.files | files)


def execute_run(
    run: Run, source_program: str | None, progress: ProgressCallback, files: dict[str, bytes]
) -> Outcome:
    """Train and evaluate. Ctrl-C ends the training early, and the model is still evaluated.

    :param source_program: The program that ``run.source`` learned.
    :param files: Receives the model's files when training ends, even if an exception ends it.
    """
    progress(0)
    run = limit_env_instances(run)
    if unsupported_reason := _warm_up(run):
        return run.create_outcome(UNSUPPORTED, unsupported_reason)
    stopwatch, status = Stopwatch(), OK
    with (
        closing(create_training_env(run)) as env,
        closing(CheckpointCallback(run, stopwatch, progress)) as checkpoints,
    ):
        callbacks = [callback.factory(**callback.kwargs) for callback in run.settings.callbacks]
        callback_list = [*callbacks, checkpoints] if callbacks else checkpoints
        with stopwatch.running():
            model = _create_model(run, env, run.settings.kwargs)
            if warm_start := run.settings.warm_start:
                holes = {} if warm_start.holes is None else {"holes": list(warm_start.holes)}
                model.warm_start(source_program if run.source else warm_start.program, **holes)
            try:
                model.learn(run.steps, callback=callback_list)
            except KeyboardInterrupt:
                status = INTERRUPTED
            finally:
                with stopwatch.paused():
                    _save_model(run, model, env, files)
        checkpoints.finish(model)
        # Steps are counted by the envs, independently of the algorithm's num_timesteps.
        row = {"status": status, "n_timesteps": sum(env.env_method("get_total_steps"))}
    row["wall_seconds"], row["train_seconds"] = stopwatch.seconds
    row |= checkpoints.solved | get_program_columns(model)
    rows = [row | _evaluate_model(run, model, spec, progress) for spec in run.eval_envs]
    if row["program"] and run.settings.animation:
        try:
            files[ANIMATION_FILE] = render_gif(model, run, FINAL_SEED)
        except Exception as error:
            warnings.warn(f"{run.scored_envs[0].id} cannot be rendered: {error}", stacklevel=1)
    return Outcome(rows, checkpoints.curves, files)


def _create_model(run: Run, env: VecEnv, kwargs: Any) -> Any:
    is_dict = isinstance(env.observation_space, gym.spaces.Dict)
    policy = run.settings.policy or ("MultiInputPolicy" if is_dict else "MlpPolicy")
    # Runs are compared by CPU time, which would omit work done on a GPU.
    device = {"device": "cpu"} if "device" in inspect.signature(run.algorithm).parameters else {}
    return run.algorithm(policy, env, seed=run.seed, **(device | copy.deepcopy(kwargs)))


def _warm_up(run: Run) -> str | None:
    """Train a temporary model for a few steps, so that lazy imports are not timed.

    :return: The error message if the algorithm does not support the env.
    """
    with closing(create_training_env(run)) as env:
        try:
            model = _create_model(run, env, run.settings.kwargs)
        except (*UNSUPPORTED_ERRORS, TypeError) as error:
            if run.settings.kwargs and _accepts_env(run, env):
                raise UsageError(f"{run.algo} rejected its kwargs: {error}") from error
            if not isinstance(error, UNSUPPORTED_ERRORS):
                raise
            return str(error)
        callback = ConvertCallback(lambda *_: model.num_timesteps < WARM_UP_STEPS)
        model.learn(run.steps, callback=callback)
    return None


def _accepts_env(run: Run, env: VecEnv) -> bool:
    """Whether the default kwargs work, which distinguishes invalid kwargs from an invalid env."""
    try:
        _create_model(run, env, {})
    except UNSUPPORTED_ERRORS:
        return False
    return True


def _evaluate_model(run: Run, model: Any, spec: EnvSpec, progress: ProgressCallback) -> Row:
    row = run.create_row(spec.id)
    try:
        with closing(Evaluator(run, spec, FINAL_SEED, run.settings.eval_episodes)) as evaluator:
            row |= evaluator.evaluate(model, lambda: progress(model.num_timesteps))
            row["predict_us"] = evaluator.measure_predict_microseconds(model)
    except Exception as error:
        if spec in run.scored_envs:
            raise
        # A failure on a transfer env must not discard the other scores.
        status = UNSUPPORTED if isinstance(error, UNSUPPORTED_ERRORS) else FAILED
        return row | {"status": status, "error": f"{type(error).__name__}: {error}"}
    return row | {"optimal_reward": evaluator.compute_optimum() if run.settings.optimal else None}


def _save_model(run: Run, model: Any, env: VecEnv, files: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        if run.settings.save_model and hasattr(model, "save"):
            model.save(path := Path(directory, MODEL_FILE))
            files[MODEL_FILE] = path.read_bytes()
            if isinstance(env, VecNormalize):
                files[NORMALIZATION_FILE] = pickle.dumps(env)
        if isinstance(model, ProgramAlgorithm):
            model.export(path := Path(directory, PROGRAM_FILE))
            files[PROGRAM_FILE] = path.read_bytes()
        elif program := get_program_columns(model)["program"]:
            files[PROGRAM_FILE] = f"{program}\n".encode()
    if files:
        files |= dump_env_settings(run)
