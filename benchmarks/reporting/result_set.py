"""Loads and merges results directories, in their suites' order."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from glassrl.benchmarks.config.runs import FAILED, UNSUPPORTED
from glassrl.benchmarks.errors import UsageError, select_labels
from glassrl.benchmarks.store import directory
from glassrl.benchmarks.store.directory import ResultStore


@dataclass(frozen=True)
class ResultSet:
    """``results`` has the columns of results.csv, and these from the suite's metadata:

    ``paper``, ``target``, ``has_threshold`` (the task sets ``solved``), ``scored`` (the env is in
    ``score_on``, not a transfer env) and ``files`` (the run's directory).
    """

    title: str
    description: str
    reference: str | None
    algorithms: list[str]
    results: pd.DataFrame
    curves: pd.DataFrame
    speed: pd.DataFrame

    @classmethod
    def load(cls, directories: Sequence[str | Path]) -> Self:
        if not directories:
            raise UsageError("expected at least one results directory.")
        stores = list(map(ResultStore, directories))
        suites = [{"name": store.directory.name} | store.read_metadata() for store in stores]
        names = [suite["name"] for suite in suites]
        results, curves, speeds, algorithms = [], [], [], []
        trained_pairs: set[tuple[str, str]] = set()
        for store, suite in zip(stores, suites, strict=True):
            if not any((store.directory / name).is_file() for name in ("results.csv", "speed.csv")):
                raise UsageError(f"{store.directory} has no results.csv.")
            rows = _annotate_results(store, suite)
            # Relabel the algorithms that an earlier directory also trained on the same env.
            suffix = suite["name"] if names.count(suite["name"]) == 1 else store.directory
            pairs = set(zip(rows.algo, rows.train_env_id, strict=True))
            labels = {algo: f"{algo} ({suffix})" for algo, _ in pairs & trained_pairs}
            trained_pairs |= pairs
            results.append(rows := _separate_settings(rows.replace({"algo": labels})))
            points = store.read_table(directory.CURVES_SCHEMA)
            points["algo"] = points.run_key.map(dict(zip(rows.run_key, rows.algo, strict=True)))
            curves.append(points.dropna(subset="algo"))
            speeds.append(_sort_by_task(store.read_table(directory.SPEED_SCHEMA), suite))
            algorithms += [labels.get(algo, algo) for algo in suite.get("algorithms", ())]
        frames = [pd.concat(parts, ignore_index=True) for parts in (results, curves, speeds)]
        description = " ".join(suite.get("description", "") for suite in suites).strip()
        reference = next(filter(None, (suite.get("reference") for suite in suites)), None)
        algorithms = list(dict.fromkeys([*algorithms, *frames[0].algo]))
        return cls(", ".join(names), description, reference, algorithms, *frames)

    @property
    def finished(self) -> pd.DataFrame:
        """The rows that have scores."""
        return self.results[~self.results.status.isin((FAILED, UNSUPPORTED))]

    @property
    def main(self) -> pd.DataFrame:
        """The finished rows, excluding transfer envs."""
        return self.finished[self.finished.scored]

    def group_by_algorithm(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """``rows`` by algorithm, in the suites' order."""
        return {algo: rows[rows.algo == algo] for algo in self.algorithms if algo in set(rows.algo)}

    def filter_rows(self, column: str, patterns: Sequence[str]) -> Self:
        """The rows whose ``column`` equals or matches one of ``patterns``."""
        labels = select_labels(column, patterns, list(self.results[column].unique()))
        results, curves = (rows[rows[column].isin(labels)] for rows in (self.results, self.curves))
        return dataclasses.replace(self, results=results, curves=curves)


def _annotate_results(store: ResultStore, metadata: dict[str, Any]) -> pd.DataFrame:
    """A directory's results with the metadata columns, sorted by task."""
    results = _sort_by_task(store.read_table(directory.RESULTS_SCHEMA), metadata)
    has_run_directories, extra = (store.directory / "runs").is_dir(), []
    for row in results.itertuples():
        task = metadata.get("tasks", {}).get(row.task, {})
        scored = row.env_id in task.get("scored", row.train_env_id.split("+"))
        paper = task.get("paper", {}).get(row.algo, {}).get(row.env_id)
        files = store.get_run_directory(row._asdict()) if has_run_directories else store.directory
        has_threshold = task.get("has_threshold") or pd.notna(row.solved_timesteps)
        extra.append((paper, task.get("target") if scored else None, has_threshold, scored, files))
    dtypes = {"paper": float, "target": float, "has_threshold": bool, "scored": bool, "files": "O"}
    return results.join(pd.DataFrame(extra, results.index, list(dtypes)).astype(dtypes))


def _sort_by_task(rows: pd.DataFrame, metadata: dict[str, Any]) -> pd.DataFrame:
    tasks = list(dict.fromkeys([*metadata.get("tasks", ()), *rows.task]))
    return rows.sort_values("task", key=lambda labels: labels.map(tasks.index), kind="stable")


def _separate_settings(rows: pd.DataFrame) -> pd.DataFrame:
    """Relabel an algorithm whose seeds on one task differ in settings, so as not to pool them."""
    keys = rows.settings_key.where(rows.settings_key != "")
    is_mixed = keys.groupby([rows.algo, rows.task]).transform("nunique") > 1
    return rows.assign(algo=rows.algo.mask(is_mixed, rows.algo + " (" + rows.settings_key + ")"))
