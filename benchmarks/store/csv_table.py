"""Reads and edits a results CSV file, preserving the rows and columns that a user added."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from glassrl.agents.common.persistence.storage import write_file_atomically
from glassrl.benchmarks.config.runs import STATUSES
from glassrl.benchmarks.errors import UsageError

# A spreadsheet reads a cell with this prefix as a formula or a number, unless an apostrophe comes
# first. A leading apostrophe and outer whitespace are escaped too, for an exact round trip.
_NEEDS_APOSTROPHE = re.compile(r"[\s=+\-@'.,\d]|.*\s\Z", re.DOTALL)
MAX_CELL_LENGTH = 2**31 - 1


@dataclass(frozen=True)
class Schema:
    """``dtypes`` maps each column to "str", "float" or "Int64", pandas' nullable integer."""

    file_name: str
    key_column: str
    dtypes: Mapping[str, str]


class CsvTable:
    """The cells of one file, as text. A row with neither a key nor a status is the user's own."""

    def __init__(self, directory: Path, schema: Schema) -> None:
        self._path, self._schema = directory / schema.file_name, schema
        rows = self._read_rows() if self._path.exists() else [list(schema.dtypes)]
        headers = (i for i, row in enumerate(rows) if schema.key_column in _normalize_header(row))
        if (header_index := next(headers, None)) is None:
            raise UsageError(
                f"{self._path} has no column {schema.key_column!r}. It must be comma-separated."
            )
        *self._title_rows, header = rows[: header_index + 1]
        header += [""] * (max(map(len, rows[header_index:])) - len(header))
        header += [name for name in schema.dtypes if name not in _normalize_header(header)]
        self._header = header
        self._indices = {name: _normalize_header(header).index(name) for name in schema.dtypes}
        self._rows = [row + [""] * (len(header) - len(row)) for row in rows[header_index + 1 :]]

    def to_frame(self, user_columns: bool = False) -> pd.DataFrame:
        """The records, typed. Missing text is empty, and missing numbers are NA."""
        records = [
            (number, row)
            for number, row in enumerate(self._rows, len(self._title_rows) + 2)
            if self._get_cell(row, self._schema.key_column)
            or self._get_cell(row, "status") in STATUSES
        ]
        columns = {
            name: pd.Series([self._parse_cell(*record, name) for record in records], dtype=dtype)
            for name, dtype in self._schema.dtypes.items()
        }
        for index, name in enumerate(self._header if user_columns else ()):
            if name and name not in columns and index not in self._indices.values():
                columns[name] = pd.Series([row[index] for _, row in records], dtype="str")
        return pd.DataFrame(columns)

    def replace_records(self, key: str, records: Iterable[Mapping[str, Any]]) -> None:
        """Replace the rows that have ``key``. The new rows inherit the cells of user columns."""
        previous = {self._get_cell(row, "env_id"): row for row in self._remove_rows([key])}
        for record in records:
            row = list(previous.get(record.get("env_id", ""), [""] * len(self._header)))
            for name, dtype in self._schema.dtypes.items():
                row[self._indices[name]] = _format_cell(record.get(name), dtype)
            self._rows.append(row)
        self._write_rows(self._path, self._rows)

    def move_records(self, keys: Collection[str], directory: Path) -> None:
        """Move the rows that have one of ``keys`` to a new file in ``directory``."""
        self._write_rows(directory / self._path.name, self._remove_rows(keys))
        self._write_rows(self._path, self._rows)

    def _remove_rows(self, keys: Collection[str]) -> list[list[str]]:
        rows, self._rows, removed = self._rows, [], list[list[str]]()
        for row in rows:
            key = self._get_cell(row, self._schema.key_column)
            (removed if key and key in keys else self._rows).append(row)
        return removed

    def _get_cell(self, row: list[str], name: str) -> str:
        cell = row[self._indices[name]].lstrip() if name in self._indices else ""
        text = cell[1:] if cell.startswith("'") else cell.rstrip()
        return text.lower() if name == "status" else text

    def _parse_cell(self, row_number: int, row: list[str], name: str) -> Any:
        cell, dtype = self._get_cell(row, name), self._schema.dtypes[name]
        if dtype == "str":
            if name != "status" or cell in ("", *STATUSES):
                return cell
            expected = f"one of {', '.join(STATUSES)}"
        else:
            with suppress(ValueError):
                number = float(cell) if cell else None
                if number is None or dtype == "float" or number.is_integer():
                    return number
            expected = "a number" if dtype == "float" else "an integer"
        raise UsageError(
            f"{self._path}, row {row_number}: {name} must be {expected}, not {cell!r}."
        )

    def _read_rows(self) -> list[list[str]]:
        csv.field_size_limit(MAX_CELL_LENGTH)
        try:
            with self._path.open(encoding="utf-8-sig", newline="") as file:
                return list(csv.reader(file, strict=True))
        except (UnicodeDecodeError, csv.Error) as error:
            raise UsageError(f"{self._path} is not comma-separated UTF-8: {error}") from error

    def _write_rows(self, path: Path, rows: list[list[str]]) -> None:
        csv.writer(text := io.StringIO()).writerows([*self._title_rows, self._header, *rows])
        write_file_atomically(path, text.getvalue().encode())


def _normalize_header(row: list[str]) -> list[str]:
    return [name.strip().lower() for name in row]


def _format_cell(value: Any, dtype: str) -> str:
    if pd.isna(value):
        return ""
    if dtype == "str":
        return f"'{value}" if _NEEDS_APOSTROPHE.match(str(value)) else str(value)
    return str(int(value) if dtype == "Int64" else float(value))
