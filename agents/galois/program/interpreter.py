"""Runs the sketch's loop for one step, compiled."""

import numpy as np

from glassrl.agents.common.rules.matching import NO_RULE, RuleArrays, match_row
from glassrl.wrappers.compilation import compiled
from glassrl.wrappers.vocabulary import CLOSENESS, PRESENT

#: The columns of a trace. A missing slot or rule is -1.
ACTION, TARGET, WHERE_RULE, ACTING_RULE = range(4)


@compiled
def run_program(
    features: np.ndarray,
    action_masks: np.ndarray | None,
    first_action: int,
    columns: np.ndarray,
    slot_starts: np.ndarray,
    arrived: int,
    idle: int,
    first_how: int,
    first_what: int,
    rules: RuleArrays,
) -> np.ndarray:
    """A trace for each row of features. The rules of WHERE, HOW and WHAT are in one list.

    ``idle`` and the heads count from ``first_action``. A rule whose action is masked is skipped,
    and a masked idle action is replaced by the first valid one.
    """
    traces, heads = np.full((len(features), 4), -1.0), rules[3]
    for row in range(len(features)):
        traces[row, ACTION] = first_action + idle
        if action_masks is not None and not action_masks[row, idle]:
            traces[row, ACTION] = first_action + action_masks[row].argmax()
        target, where_rule, nearest = -1 if len(slot_starts) else 0, NO_RULE, -np.inf
        for slot, start in enumerate(slot_starts):
            if features[row, start + PRESENT] == 0:
                continue
            # A further object needs an earlier rule, and a nearer one at least the same rule.
            closeness = features[row, start + CLOSENESS]
            stop = first_how if target < 0 else where_rule + (closeness > nearest)
            rule = match_row(features, row, rules, 0, stop, None, columns[slot])
            if rule != NO_RULE:
                target, where_rule, nearest = slot, rule, closeness
        if target < 0:
            continue
        is_travelling = arrived >= 0 and features[row, columns[target, arrived]] == 0
        first, stop = (first_how, first_what) if is_travelling else (first_what, len(heads))
        rule = match_row(features, row, rules, first, stop, action_masks, columns[target])
        traces[row, TARGET], traces[row, WHERE_RULE] = target, where_rule
        if rule != NO_RULE:
            traces[row, ACTION], traces[row, ACTING_RULE] = first_action + heads[rule], rule
    return traces
