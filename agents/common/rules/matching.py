"""Compiled matching of rules, given as ``RuleList.arrays``."""

import numpy as np

from glassrl.wrappers.compilation import compiled

NO_RULE = -1
#: Where each body starts among the literals, each literal's feature and interval, and the heads.
type RuleArrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@compiled
def match_row(
    rows: np.ndarray,
    row: int,
    rules: RuleArrays,
    first: int,
    stop: int,
    head_masks: np.ndarray | None,
    columns: np.ndarray | None,
) -> int:
    """The first rule from ``first`` up to ``stop`` that holds on ``rows[row]``, or ``NO_RULE``.

    :param head_masks: ``(n_rows, n_heads)``. A rule whose head is False there is skipped.
    :param columns: For each feature that rules test, its column, or -1 for the constant 0.
    """
    starts, features, intervals, heads = rules
    for rule in range(first, stop):
        if head_masks is not None and not head_masks[row, heads[rule]]:
            continue
        for literal in range(starts[rule], starts[rule + 1]):
            column = features[literal] if columns is None else columns[features[literal]]
            value = rows[row, column] if column >= 0 else 0.0
            is_inside = intervals[literal, 0] <= value <= intervals[literal, 1]
            if is_inside == (intervals[literal, 2] != 0):
                break
        else:
            return rule
    return NO_RULE


@compiled
def match_rows(rows: np.ndarray, rules: RuleArrays, head_masks: np.ndarray | None) -> np.ndarray:
    fired = np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        fired[row] = match_row(rows, row, rules, 0, len(rules[3]), head_masks, None)
    return fired
