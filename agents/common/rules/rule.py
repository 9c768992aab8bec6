"""Rules over a row of numbered features, and ordered lists of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from glassrl.agents.common.export.writers import CodeWriter
from glassrl.agents.common.rules.matching import NO_RULE, match_row, match_rows
from glassrl.agents.common.text import format_number
from glassrl.wrappers.compilation import compiled

_OPPOSITES = {"==": "!=", "!=": "==", "<=": ">", ">": "<=", ">=": "<", "<": ">="}


class Literal(NamedTuple):
    """Compares a feature with a number. An atom is true when it isn't 0, which is the default."""

    feature: int
    comparison: str = "!="
    value: float = 0.0

    def negated(self) -> Literal:
        return self._replace(comparison=_OPPOSITES[self.comparison])

    def interval(self) -> tuple[float, float, bool]:
        """A closed interval, and whether the literal holds outside it and not inside."""
        outside = self.comparison in ("!=", ">", "<")
        inner = _OPPOSITES[self.comparison] if outside else self.comparison
        low = -math.inf if inner == "<=" else self.value
        high = math.inf if inner == ">=" else self.value
        return low, high, outside

    def as_code(self, feature: str) -> str:
        """The test in Python or C, given an expression for the feature."""
        value = format_number(self.value) if abs(self.value) < 2**31 else repr(float(self.value))
        return f"{feature} {self.comparison} {value}"


class Rule(NamedTuple):
    """``head`` follows when the whole ``body`` holds. Training never changes a frozen rule."""

    head: int
    body: tuple[Literal, ...] = ()
    frozen: bool = False


class RuleList:
    """Immutable rules, of which the first that holds wins."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules = tuple(rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleList) and self.rules == other.rules

    def __hash__(self) -> int:
        return hash(self.rules)

    def __repr__(self) -> str:
        return f"RuleList({list(self.rules)})"

    @property
    def frozen_prefix(self) -> tuple[Rule, ...]:
        """The rules up to the last frozen one. No rule is inserted above or among them."""
        indices = [index for index, rule in enumerate(self) if rule.frozen]
        return self.rules[: max(indices, default=-1) + 1]

    def replace_rule(self, index: int, *rules: Rule) -> RuleList:
        """This list with ``rules``, or nothing, in place of the rule at ``index``."""
        return RuleList([*self.rules[:index], *rules, *self.rules[index + 1 :]])

    @cached_property
    def heads(self) -> np.ndarray:
        return np.array([rule.head for rule in self], np.int64)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For kernels: where each body starts, then each literal's feature and its interval."""
        literals = [literal for rule in self for literal in rule.body]
        starts = np.cumsum([0, *(len(rule.body) for rule in self)], dtype=np.int64)
        return starts, *_literal_arrays(literals)

    def first_match(self, rows: np.ndarray, head_masks: np.ndarray | None = None) -> np.ndarray:
        """For each row of features, the index of the rule that fires, or ``NO_RULE``.

        :param head_masks: ``(n_rows, n_heads)``. A rule whose head is False there is skipped.
        """
        return match_rows(rows, (*self.arrays, self.heads), head_masks)

    def write_code(
        self,
        code: CodeWriter,
        conclude: Callable[[int], None],
        feature: Callable[[int], str] = "x[{}]".format,
        first_output: int | None = None,
    ) -> None:
        """Write an if-else chain, in which ``conclude(head)`` writes what each rule does.

        :param first_output: The index of head 0 in the action mask, if masks apply.
        """
        for index, rule in enumerate(self):
            tests = [literal.as_code(feature(literal.feature)) for literal in rule.body]
            if first_output is not None:
                tests.append(code.is_valid_choice(first_output + rule.head))
            with code.otherwise(code.all_of(tests)) if index else code.when(code.all_of(tests)):
                conclude(rule.head)


def compute_truth_table(literals: Sequence[Literal], rows: np.ndarray) -> np.ndarray:
    """Whether each literal holds on each row of features: ``(n_literals, n_rows)``."""
    features, intervals = _literal_arrays(literals)
    values = rows.T[features]
    low, high, outside = intervals.T[..., None]
    return ((low <= values) & (values <= high)) != outside.astype(bool)


def _literal_arrays(literals: Sequence[Literal]) -> tuple[np.ndarray, np.ndarray]:
    features = np.array([literal.feature for literal in literals], np.int64)
    intervals = np.array([literal.interval() for literal in literals], np.float64)
    return features, intervals.reshape(-1, 3)


@compiled
def decide_each(
    rows: np.ndarray,
    env_indices: np.ndarray,
    lengths: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    intervals: np.ndarray,
    heads: np.ndarray,
    head_masks: np.ndarray | None,
    low: float,
    values: np.ndarray,
    component: int,
) -> None:
    """Run each sub-env's list, as padded ``RuleList.arrays``, and write ``low + head``.

    ``heads`` has an entry for each of a sub-env's rules, and then the default head. A masked
    default is replaced by the first valid head.
    """
    for index in env_indices:
        count = lengths[index] - 1
        rules = starts[index], features[index], intervals[index], heads[index]
        rule = match_row(rows, index, rules, 0, count, head_masks, None)
        head = heads[index, count if rule == NO_RULE else rule]
        if head_masks is not None and not head_masks[index, head]:
            head = head_masks[index].argmax()
        values[index, component] = low + head
