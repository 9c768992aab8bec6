"""Executes the jobs of a suite that its results directory does not contain yet."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pandas as pd

from glassrl.benchmarks.config.runs import FAILED, MISSED, OK, UNSUPPORTED, Outcome
from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.runner.display import ProgressDisplay
from glassrl.benchmarks.store.csv_table import Schema
from glassrl.benchmarks.store.directory import ResultStore
from glassrl.benchmarks.workers.pools import DaskPool, LocalPool
from glassrl.benchmarks.workers.process import JobError


@dataclass(frozen=True)
class Plan:
    """The jobs that one command selected: training runs or speed measurements.

    :param jobs: Each has a ``key``, ``steps``, a ``source`` job or None, and ``create_outcome``.
    :param get_group: The label of a job's or row's group, whose rows must share their settings.
    :param describe_change: How the settings of a row differ from those of a job in its group.
    :param submit: Takes the pool, a job, its source's program and a progress callback.
    """

    jobs: Sequence[Any]
    metadata: dict[str, Any]
    schema: Schema
    get_group: Callable[[Any], str]
    describe_change: Callable[[Any, Any], str | None]
    create_pool: Callable[[], LocalPool | DaskPool]
    submit: Callable[..., Future[Outcome]]


def resume_plan(plan: Plan, store: ResultStore, redo: bool, quiet: bool) -> pd.DataFrame:
    """Execute the unfinished jobs and their sources, and return the jobs' rows in order."""
    jobs = {job.key: job for job in _add_sources(plan.jobs)}
    store.check_suite_name(plan.metadata["name"])
    stale_keys = _find_stale_keys(plan, store.read_table(plan.schema), plan.jobs if redo else ())
    store.write_metadata(plan.metadata)
    if stale_keys:
        store.archive_records(stale_keys)
    # The program of each finished job, by key.
    programs = {
        key: rows.iloc[0].get("program", "")
        for key, rows in store.read_table(plan.schema).groupby(plan.schema.key_column)
        if key in jobs and rows.status.isin((OK, MISSED, UNSUPPORTED)).all()
    }
    if pending := {key: job for key, job in jobs.items() if key not in programs}:
        display = ProgressDisplay(len(jobs), len(programs), quiet)
        with closing(plan.create_pool()) as pool, display:
            for job, outcome in _execute_jobs(plan, pending, programs, pool, display):
                store.add_outcome(outcome, plan.schema)
                programs[job.key] = outcome.results[0].get("program", "")
                display.finish_job(job, outcome)
    rows, indices = store.read_table(plan.schema), {job.key: i for i, job in enumerate(plan.jobs)}
    order = rows[plan.schema.key_column].map(indices).dropna().sort_values(kind="stable")
    return rows.loc[order.index].reset_index(drop=True)


def _add_sources(jobs: Sequence[Any]) -> list[Any]:
    """``jobs``, each preceded by its chain of sources."""
    return [item for job in jobs if job for item in (*_add_sources([job.source]), job)]


def _find_stale_keys(plan: Plan, rows: pd.DataFrame, redo_jobs: Sequence[Any]) -> set[str]:
    """The keys of the rows to archive. Raises if a changed result is not in a group to redo."""
    jobs_by_group = {plan.get_group(job): job for job in _add_sources(plan.jobs)}
    redo_groups, redo_keys = set(map(plan.get_group, redo_jobs)), {job.key for job in redo_jobs}
    stale_keys, conflicts = set(), []
    for row in rows.itertuples():
        key, group = getattr(row, plan.schema.key_column), plan.get_group(row)
        if not key or group not in jobs_by_group:
            continue
        if (change := plan.describe_change(row, jobs_by_group[group])) or key in redo_keys:
            stale_keys.add(key)
        if change and row.status in (OK, MISSED) and group not in redo_groups:
            conflicts.append(f"{change} for {group}")
    if conflicts:
        raise UsageError(
            f"the directory contains results from {', '.join(dict.fromkeys(conflicts))}."
            " Choose another directory, or select these runs and add --redo to repeat them."
        )
    return stale_keys


def _execute_jobs(
    plan: Plan,
    pending: dict[str, Any],
    programs: dict[str, str],
    pool: Any,
    display: ProgressDisplay,
) -> Iterator[tuple[Any, Outcome]]:
    """Yield each job with its outcome. A job starts once its source is in ``programs``."""
    running: dict[Future, Any] = {}
    while pending or running:
        capacity = pool.get_capacity()
        for job in list(pending.values()):
            if len(running) >= capacity or (job.source and job.source.key not in programs):
                continue
            del pending[job.key]
            if (program := programs[job.source.key] if job.source else None) == "":
                reason = f"warm_start needs a program, but {job.source} produced none"
                yield job, job.create_outcome(FAILED, reason)
            else:
                running[plan.submit(pool, job, program, display.start_job(job))] = job
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            job = running.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                failure = error if isinstance(error, JobError) else JobError.from_exception(error)
                outcome = job.create_outcome(FAILED, *failure.args)
            yield job, outcome
