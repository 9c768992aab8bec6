"""The ``bench`` and ``train`` commands."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from glassrl.benchmarks.config.module_digests import find_changed_modules
from glassrl.benchmarks.config.run_keys import compute_run_key
from glassrl.benchmarks.config.runs import UNSUPPORTED, Outcome, Run
from glassrl.benchmarks.config.suite import Suite, SuiteSource, create_single_run, read_suite
from glassrl.benchmarks.config.validation import ConfigModel, PositiveInt
from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.runner.display import ProgressDisplay
from glassrl.benchmarks.runner.experiment import create_failure, execute_job, execute_run
from glassrl.benchmarks.runner.resume import Plan, resume_plan
from glassrl.benchmarks.store.directory import RESULTS_SCHEMA, ResultStore
from glassrl.benchmarks.workers.pools import DaskPool, LocalPool
lazy from glassrl.benchmarks.maintenance.speed.suite import create_speed_plan


class WorkerOptions(ConfigModel):
    workers: PositiveInt = os.process_cpu_count() or 1
    scheduler: str = ""
    stall_seconds: PositiveInt = 900

    def create_pool(self) -> LocalPool | DaskPool:
        if self.scheduler:
            return DaskPool(self.scheduler, self.stall_seconds)
        return LocalPool(self.workers, self.stall_seconds)


def bench(
    suite: SuiteSource,
    out: str | Path,
    *,
    algorithms: Sequence[str] = (),
    tasks: Sequence[str] = (),
    seeds: Sequence[int] = (),
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    stall_seconds: int | None = None,
    redo: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Execute the runs that are missing from ``out``, and return the selected runs' rows.

    A failed run is recorded with its error, and the next call retries it.

    :param suite: A built-in suite's name, a TOML file's path, or the same contents as a mapping.
    :param out: The results directory.
    :param algorithms: Labels or globs of the algorithms to run. All by default.
    :param tasks: Labels or globs of the tasks to run. All by default.
    :param seeds: Replaces the suite's seeds.
    :param overrides: Settings that override the suite's, such as ``{"steps": 5000}``.
    :param workers: The number of local processes. One for each core by default.
    :param scheduler: The address of a Dask scheduler to use instead of local processes.
    :param stall_seconds: The timeout for a run that takes no step. 900 by default.
    :param redo: Repeat the selected runs, after moving their rows to ``out/replaced``.
    :param quiet: Print no progress.
    """
    contents, store = read_suite(suite), ResultStore(out)
    if "speed" in contents:
        if algorithms or seeds or scheduler:
            raise UsageError("a speed suite does not accept algorithms, seeds or a scheduler.")
        return resume_plan(create_speed_plan(contents, tasks, overrides), store, redo, quiet)
    values = {"workers": workers, "scheduler": scheduler, "stall_seconds": stall_seconds}
    options = WorkerOptions.parse({key: item for key, item in values.items() if item is not None})
    config = Suite(contents, overrides)
    plan = Plan(
        config.expand_runs(algorithms, tasks, seeds),
        config.get_metadata(),
        RESULTS_SCHEMA,
        get_group=lambda run_or_row: f"{run_or_row.algo} on {run_or_row.task}",
        describe_change=_describe_change,
        create_pool=options.create_pool,
        submit=_submit_run,
    )
    return resume_plan(plan, store, redo, quiet)


def _describe_change(row: Any, run: Run) -> str | None:
    if modules := find_changed_modules(row.module_digests, run.module_digests):
        return f"another version of {', '.join(modules)}"
    seed = None if pd.isna(row.seed) else int(row.seed)
    return None if row.run_key == compute_run_key(run, seed) else "other settings"


def _submit_run(pool: LocalPool | DaskPool, run: Run, program: str | None, progress: Any) -> Future:
    return pool.submit(partial(execute_job, run, program), progress)


def train(
    algorithm: Any,
    env: str,
    steps: float,
    out: str | Path,
    *,
    seed: int = 0,
    quiet: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Train one model in this process, and return its row of results.csv.

    :param algorithm: A short name, an import path or a class.
    :param out: A new or empty directory, for model.zip, program.txt and the CSV files.
    :param settings: Suite settings, such as ``kwargs={"language": "bf++"}``.
    """
    suite, run = create_single_run(algorithm, env, seed, {"steps": steps, **settings})
    store, files = ResultStore(out), dict[str, bytes]()
    if not store.is_empty():
        raise UsageError(f"{out} is not empty. Choose another directory.")
    # Fail before training if the directory is not writable.
    with store.lock():
        pass

    def save_outcome(outcome: Outcome) -> None:
        store.write_metadata(suite.get_metadata())
        store.add_outcome(outcome, files_directory=store.directory)

    # One thread, as in `bench`: the thread count affects both CPU time and rounding.
    with threadpool_limits(1), ProgressDisplay(1, 0, quiet) as display:
        try:
            outcome = execute_run(run, None, display.start_job(run), files)
        except BaseException as error:
            if files:
                save_outcome(create_failure(run, error, files))
                error.add_note(f"The model was saved to {out}.")
            raise
        display.finish_job(run, outcome)
    if outcome.results[0]["status"] == UNSUPPORTED:
        raise UsageError(f"{run.algo} cannot run on {env}: {outcome.results[0]['error']}")
    save_outcome(outcome)
    return store.read_table(RESULTS_SCHEMA)
