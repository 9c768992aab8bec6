"""A results directory: CSV files, the suite's metadata, and a subdirectory for each run."""

import json
from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from glassrl.agents.common.persistence.storage import write_file_atomically
from glassrl.benchmarks.config.runs import Outcome, Row, create_slug
from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.store.csv_table import CsvTable, Schema

METADATA_FILE = "suite.json"
_RESULT_DTYPES = {
    **dict.fromkeys(("algo", "task", "train_env_id", "env_id"), "str"),
    "seed": "Int64",
    "status": "str",
    **dict.fromkeys(("mean_reward", "std_reward", "success_rate", "optimal_reward"), "float"),
    "mean_length": "float",
    **dict.fromkeys(("eval_episodes", "n_timesteps"), "Int64"),
    **dict.fromkeys(("train_seconds", "wall_seconds"), "float"),
    "solved_timesteps": "Int64",
    **dict.fromkeys(("solved_seconds", "predict_us"), "float"),
    "program_size": "Int64",
    **dict.fromkeys(("program", "program_author", "error", "run_key", "versions"), "str"),
    **dict.fromkeys(("settings_key", "module_digests", "hyperparameters"), "str"),
}
_CURVE_KEYS = (
    *("algo", "task", "env_id", "seed", "n_timesteps", "train_seconds"),
    *("mean_reward", "std_reward", "success_rate", "program_size", "run_key"),
)
_SPEED_DTYPES = {
    **dict.fromkeys(("what", "case", "unit", "versus"), "str"),
    **dict.fromkeys(("ours", "other", "figure"), "float"),
    **dict.fromkeys(("target", "status", "error", "task", "key", "versions"), "str"),
}
RESULTS_SCHEMA = Schema("results.csv", "run_key", _RESULT_DTYPES)
CURVES_SCHEMA = Schema("curves.csv", "run_key", {key: _RESULT_DTYPES[key] for key in _CURVE_KEYS})
SPEED_SCHEMA = Schema("speed.csv", "key", _SPEED_DTYPES)


def read_results(folder: str | Path) -> pd.DataFrame:
    """The rows of results.csv, with text unescaped, and any columns that the user added."""
    if not Path(folder, RESULTS_SCHEMA.file_name).is_file():
        raise UsageError(f"{folder} has no {RESULTS_SCHEMA.file_name}.")
    return CsvTable(Path(folder), RESULTS_SCHEMA).to_frame(user_columns=True)


def read_curves(folder: str | Path) -> pd.DataFrame:
    """The rows of curves.csv: one for each checkpoint and scored env."""
    curves = ResultStore(folder).read_table(CURVES_SCHEMA)
    return curves[curves.run_key.isin(read_results(folder).run_key)].reset_index(drop=True)


class ResultStore:
    """Reads and writes one results directory. Safe for concurrent processes."""

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)

    def read_table(self, schema: Schema) -> pd.DataFrame:
        return CsvTable(self.directory, schema).to_frame()

    def read_metadata(self) -> dict[str, Any]:
        """The suite's name, task order, thresholds and published returns, for reports."""
        path = self.directory / METADATA_FILE
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}

    def write_metadata(self, metadata: Mapping[str, Any]) -> None:
        with self.lock():
            text = json.dumps(metadata, indent=1) + "\n"
            write_file_atomically(self.directory / METADATA_FILE, text.encode())

    def get_run_directory(self, row: Row) -> Path:
        name = create_slug(row["algo"], row["task"], row["seed"], row["run_key"])
        return self.directory / "runs" / name

    def is_empty(self) -> bool:
        if self.directory.exists() and not self.directory.is_dir():
            raise UsageError(f"{self.directory} is a file, not a directory.")
        return all(path.name.startswith(".") for path in self.directory.glob("*"))

    def check_suite_name(self, name: str) -> None:
        """Raise :class:`UsageError` unless the directory is empty or belongs to suite ``name``."""
        stored_name = self.read_metadata().get("name")
        if not self.is_empty() and stored_name != name:
            contents = f"the results of the suite {stored_name!r}" if stored_name else "other files"
            raise UsageError(f"{self.directory} contains {contents}. Choose another directory.")

    def add_outcome(
        self, outcome: Outcome, schema: Schema = RESULTS_SCHEMA, files_directory: Path | None = None
    ) -> None:
        """Replace any earlier attempt at the job. Its result rows commit it, so they come last."""
        row, tables = outcome.results[0], [(schema, outcome.results)]
        if schema is RESULTS_SCHEMA:
            tables.insert(0, (CURVES_SCHEMA, outcome.curves))
            files_directory = files_directory or self.get_run_directory(row)
            (files_directory / "error.txt").unlink(missing_ok=True)
            for name, content in outcome.files.items():
                write_file_atomically(files_directory / name, content)
        with self.lock():
            for table, records in tables:
                CsvTable(self.directory, table).replace_records(row[schema.key_column], records)

    def archive_records(self, keys: Collection[str]) -> Path:
        """Move the rows and files that have these ``keys`` to a new directory in ``replaced``."""
        archive = self.directory / "replaced" / datetime.now().strftime("%Y%m%d-%H%M%S-%f")
        with self.lock():
            results = self.read_table(RESULTS_SCHEMA)
            for schema in (RESULTS_SCHEMA, CURVES_SCHEMA, SPEED_SCHEMA):
                if (self.directory / schema.file_name).exists():
                    CsvTable(self.directory, schema).move_records(keys, archive)
            for row in results[results.run_key.isin(keys)].to_dict("records"):
                if (run_directory := self.get_run_directory(row)).exists():
                    (archive / "runs").mkdir(exist_ok=True)
                    run_directory.move_into(archive / "runs")
        return archive

    def lock(self) -> FileLock:
        self.directory.mkdir(parents=True, exist_ok=True)
        return FileLock(self.directory / ".lock")
