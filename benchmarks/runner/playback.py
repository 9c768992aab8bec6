"""Evaluates, traces and renders a program or a saved model."""

import json
import re
import zipfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from stable_baselines3.common.vec_env import VecNormalize

from glassrl.agents.common.model import ProgramModel
from glassrl.agents.common.persistence.storage import write_file_atomically
from glassrl.agents.common.text import MAX_PROGRAM_CHARACTERS
from glassrl.benchmarks.config.registry import find_env
from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.config.settings import Component, SettingsLayer
from glassrl.benchmarks.config.suite import create_single_run
from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.runner import environments
from glassrl.benchmarks.runner.animation import list_steps, render_gif
from glassrl.benchmarks.runner.checkpoints import get_program_columns
from glassrl.benchmarks.runner.env_settings import load_env_settings
from glassrl.benchmarks.runner.evaluation import FINAL_SEED, Evaluator
from glassrl.benchmarks.runner.experiment import MODEL_FILE, NORMALIZATION_FILE, UNSUPPORTED_ERRORS
from glassrl.benchmarks.store.directory import ResultStore
from glassrl.wrappers.minigrid.atoms import LATEST_VERSION
from glassrl.wrappers.minigrid.valuation import MiniGridValuation, is_raw_minigrid

AGENT_OF_POLICY = {"ProgramPolicy": "InstantScrum", "LogicPolicy": "GALOIS"}


def run(
    source: Any,
    env: str,
    *,
    episodes: int = 100,
    seed: int | None = None,
    trace: Callable[[str], Any] | None = None,
    gif: str | Path | None = None,
    algorithm: Any = None,
    **settings: Any,
) -> pd.DataFrame:
    """Evaluate a policy, and return one row with the columns of results.csv.

    :param source: A model, a saved model, its directory, or a program's text file.
    :param seed: The first episode's seed. By default that of ``bench``'s final evaluation.
    :param trace: Called with the description of each step of the first episode, as ``print`` is.
    :param gif: The output file for an animation of the first episode.
    :param algorithm: The model's class, if the file does not name it.
    :param settings: Suite settings, such as ``wrappers``, which override the env settings saved
        beside ``source``. ``kwargs`` are passed to ``from_program``.
    """
    seed = get_first_seed(seed)
    if gif and Path(gif).suffix.lower() != ".gif":
        raise UsageError(f"gif must end in .gif, not {str(gif)!r}.")
    settings |= {"eval_episodes": episodes}
    model, run_spec = open_source(source, algorithm, env, settings)
    run_spec = environments.limit_env_instances(run_spec)
    (spec,) = run_spec.scored_envs
    if trace:
        _trace_episode(model, run_spec, seed, trace)
    if gif:
        try:
            write_file_atomically(Path(gif), render_gif(model, run_spec, seed))
        except ValueError as error:
            raise UsageError(f"{env} cannot be rendered: {error}") from error
    with closing(Evaluator(run_spec, spec, seed, episodes)) as evaluator:
        row = {"algo": run_spec.algo, "env_id": spec.id, **evaluator.evaluate(model)}
    if run_spec.settings.optimal:
        row["optimal_reward"] = evaluator.compute_optimum()
    return pd.DataFrame([row | get_program_columns(model)])


def get_first_seed(seed: int | None) -> int:
    """Validate ``seed``. None means that of ``bench``'s final evaluation."""
    (seed,) = SettingsLayer.parse({"seeds": FINAL_SEED if seed is None else seed}).seeds
    return seed


def open_program(source: Any, algorithm: Any, env: str, settings: dict) -> tuple[ProgramModel, Run]:
    """Like :func:`open_source`, but it refuses a model whose policy is not a program."""
    model, run = open_source(source, algorithm, env, settings)
    if not isinstance(model, ProgramModel):
        raise UsageError(f"expected a program, but {type(model).__name__}'s policy is a network.")
    return model, run


def _create_run(algorithm: Any, env: str, settings: dict) -> Run:
    run = create_single_run(algorithm, env, 0, settings)[1]
    # A comparator's tuned kwargs apply only to training.
    kwargs = {name: run.settings.kwargs[name] for name in settings.get("kwargs", ())}
    return run.replace_settings(kwargs=kwargs, n_envs=1, normalize=False)


def open_source(source: Any, algorithm: Any, env: str, settings: dict) -> tuple[Any, Run]:
    """The model in ``source``, and the run that creates its envs. See :func:`run`."""
    settings = {"steps": 1} | settings
    if not isinstance(source, str | Path):
        return source, _match_observation_space(_create_run(type(source), env, settings), source)
    path = Path(source, MODEL_FILE) if Path(source).is_dir() else Path(source)
    if not path.is_file():
        raise UsageError(f"there is no file {path}.")
    is_model = path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)
    try:
        settings = load_env_settings(path.parent, find_env(env).id, settings, allow_code=is_model)
        if is_model:
            run = _create_run(algorithm or _read_algorithm_name(path), env, settings)
            return _load_model(path, run)
        return _parse_program(path, algorithm, env, settings)
    except (*UNSUPPORTED_ERRORS, zipfile.BadZipFile) as error:
        raise UsageError(f"{path}: {error}") from error


def _match_observation_space(run: Run, model: Any) -> Run:
    """Replace ``auto_wrap`` if ``model`` reads the raw env, or a particular MiniGrid vocabulary."""
    versions = range(1, LATEST_VERSION + 1)
    for extra in ((), *((Component(MiniGridValuation, {"version": v}),) for v in versions)):
        variant = run.replace_settings(auto_wrap=False, wrappers=run.settings.wrappers + extra)
        with closing(environments.create_evaluation_env(variant, run.scored_envs[0])) as env:
            if env.observation_space == getattr(model, "observation_space", None):
                return variant
            if not (extra or is_raw_minigrid(env)):
                break
    return run


def _read_algorithm_name(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        data = json.loads(archive.read("data")) if "data" in archive.namelist() else {}
    if data.get("agent") in AGENT_OF_POLICY:
        return AGENT_OF_POLICY[data["agent"]]
    if (metadata := ResultStore(path.parent).read_metadata()).get("name") == "train":
        return metadata["algorithms"][0]
    raise UsageError("the file does not name its algorithm. Pass one, as in --algo PPO.")


def _load_model(path: Path, run: Run) -> tuple[Any, Run]:
    run = _match_observation_space(run, run.algorithm.load(path, device="cpu"))
    env = environments.create_training_env(run)
    if (normalization_path := path.with_name(NORMALIZATION_FILE)).is_file():
        env = VecNormalize.load(str(normalization_path), env)
    # `load` validates the model's spaces against the env.
    with closing(env):
        return run.algorithm.load(path, env=env, device="cpu"), run


def _parse_program(path: Path, algorithm: Any, env_id: str, settings: dict) -> tuple[Any, Run]:
    """Build a model from program text, with ``algorithm`` or the first agent that accepts it."""
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(MAX_PROGRAM_CHARACTERS + 1)
    errors = []
    for index, agent in enumerate([algorithm] if algorithm else AGENT_OF_POLICY.values()):
        try:
            run = _create_run(agent, env_id, settings)
            if not hasattr(run.algorithm, "from_program"):
                raise UsageError(f"{run.algo} has no from_program method.")
            with closing(environments.create_training_env(run)) as env:
                return run.algorithm.from_program(text, env, **run.settings.kwargs), run
        except (*UNSUPPORTED_ERRORS, TypeError) as error:
            if index == 0 and isinstance(error, UsageError):
                raise
            # The agent has identified the language, so the other agent's error is irrelevant.
            if match := re.search(r"Pass language='(.+?)'", str(error)):
                message = str(error).replace(match[0], f"Add --language {match[1]}")
                raise UsageError(message) from None
            errors.append(f"\n  as {getattr(agent, '__name__', agent)}: {error}")
    raise UsageError(f"cannot run this text on {env_id}." + "".join(errors))


def _trace_episode(model: Any, run: Run, seed: int, write: Callable[[str], Any]) -> None:
    with closing(environments.create_evaluation_env(run, run.scored_envs[0])) as env:
        total = 0.0
        for index, step in enumerate(list_steps(model, env, seed), 1):
            total += step.reward
            action = np.array2string(np.asarray(step.action), precision=3)
            lines = [f"step {index}: action {action}, reward {step.reward:.4g}, return {total:.4g}"]
            if hasattr(model, "explain"):
                lines += model.explain(step.observation, step.state).splitlines()
            write("\n    ".join(lines))
