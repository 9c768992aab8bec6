"""Every program that has been tested, and its results (sections 3.1 and 3.3 of the paper)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pandas as pd  # Training never needs it.

NO_PARENT = -1
#: The authors of programs that no developer wrote.
USER, CONSTANT = "user", "constant"
#: A row's results are from the present env, from a replaced one, or from one known to differ.
CURRENT, UNCONFIRMED, OBSOLETE = range(3)
COLUMNS = np.dtype(
    [
        ("size", np.int32),
        ("tests", np.int32),
        ("reward", np.float64),
        ("log_quality", np.float64),
        ("author", np.int32),
        ("operator", np.int32),
        ("parent1", np.int32),
        ("parent2", np.int32),
        ("status", np.int8),
    ]
)


def update_mean_reward(previous: float, tests: int, total_reward: float) -> float:
    """Equation 6: R after one more test, from R over the ``tests`` before it."""
    return previous * (tests / (tests + 1)) + total_reward / (tests + 1) if tests else total_reward


def update_log_quality(previous: float, tests: int, total_reward: float) -> float:
    """Equation 7: log Q after one more test. Q itself would overflow from returns of 710."""
    if not tests:
        return total_reward
    return float(np.logaddexp(previous + math.log(tests), total_reward)) - math.log(tests + 1)


class Codebase:
    """Programs by number, each with its R, its Q, its author and its parents.

    :param temperature: Returns are divided by this in Q. Equation 7 has 1.
    """

    def __init__(self, temperature: float = 1.0) -> None:
        self.temperature = temperature
        self.sources: list[str] = []
        self._numbers: dict[str, int] = {}
        self._labels: list[str] = []
        self._rows = np.zeros(0, COLUMNS)

    def __len__(self) -> int:
        return len(self.sources)

    def find(self, source: str) -> int | None:
        return self._numbers.get(source)

    def add(
        self, source: str, size: int, author: str, operator: str = "", parents: Sequence[int] = ()
    ) -> int:
        """The number of a program. The first to write it stays its author."""
        if source not in self._numbers:
            if len(self) == len(self._rows):
                self._rows = np.resize(self._rows, 2 * len(self) + 1)
            first, second = (*parents, NO_PARENT, NO_PARENT)[:2]
            origin = self._encode_label(author), self._encode_label(operator), first, second
            self._rows[len(self)] = (size, 0, -np.inf, -np.inf, *origin, CURRENT)
            self._numbers[source] = len(self)
            self.sources.append(source)
        return self._numbers[source]

    def record(self, number: int, total_reward: float) -> None:
        """Add a test's return. A fault, given as minus infinity, ranks a program last for good."""
        row = self._rows[number]
        tests = 0 if row["status"] == OBSOLETE else int(row["tests"])
        reward = update_mean_reward(float(row["reward"]), tests, total_reward)
        scaled_reward = total_reward / self.temperature
        quality = update_log_quality(float(row["log_quality"]), tests, scaled_reward)
        row["log_quality"] = quality if reward > -np.inf else -np.inf
        row["tests"], row["reward"], row["status"] = tests + 1, reward, CURRENT

    def mark_stale(self, status: int) -> None:
        """Stop counting all results. A program's next test replaces its ``OBSOLETE`` ones."""
        self._rows["status"] = np.maximum(self._rows["status"], status)

    def is_stale(self, number: int) -> bool:
        return bool(self._rows["status"][number] != CURRENT)

    def tests(self, number: int) -> int:
        """The program's tests on the env as it is now."""
        return 0 if self.is_stale(number) else int(self._rows["tests"][number])

    def reward(self, number: int) -> float:
        return float(self._rows["reward"][number])

    def author(self, number: int) -> str:
        return self._labels[self._rows["author"][number]]

    def get_log_quality(self, number: int) -> float:
        return float(self._rows["log_quality"][number])

    def has_faulted(self, number: int) -> bool:
        return self.reward(number) == -np.inf and self.tests(number) > 0

    def list_untested(self, author: str) -> list[int]:
        """The numbers of ``author``'s programs that have finished no test on any env."""
        numbers = np.flatnonzero(self._rows["tests"][: len(self)] == 0).tolist()
        return [number for number in numbers if self.author(number) == author]

    def get_current_column(self, name: str) -> np.ndarray:
        """``reward`` or ``log_quality``, with minus infinity for each stale result."""
        rows = self._rows[: len(self)]
        return np.where(rows["status"] == CURRENT, rows[name], -np.inf)

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each program, indexed by its number. ``reward`` is R."""
        table = pd.DataFrame(self._rows[: len(self)]).drop(columns="status")
        table.insert(0, "program", self.sources)
        for column in ("author", "operator"):
            table[column] = pd.Categorical.from_codes(table[column], self._labels)
        for column in ("parent1", "parent2"):
            table[column] = table[column].astype("Int32").mask(table[column] == NO_PARENT)
        return table

    def get_state(self) -> dict[str, Any]:
        columns = {name: self._rows[name][: len(self)] for name in COLUMNS.names or ()}
        return {"sources": self.sources, "labels": self._labels, "columns": columns}

    def set_state(self, state: dict[str, Any]) -> None:
        self.sources, self._labels = state["sources"], state["labels"]
        self._numbers = {source: number for number, source in enumerate(self.sources)}
        self._rows = np.zeros(len(self), COLUMNS)
        for name, column in state["columns"].items():
            self._rows[name] = column

    def _encode_label(self, label: str) -> int:
        if label not in self._labels:
            self._labels.append(label)
        return self._labels.index(label)
