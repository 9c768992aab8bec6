"""Finds WHERE rules that choose another target in failed episodes, and seldom elsewhere."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from glassrl.agents.common.rules import RuleList, compute_truth_table, learn_rules
from glassrl.agents.galois.generators.extraction import add_negations, get_kind_prefixes
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import WHERE
from glassrl.agents.galois.program.interpreter import TARGET, WHERE_RULE
from glassrl.agents.galois.program.trajectories import Trajectory
from glassrl.agents.galois.training.soft_hole import SoftHole


def generate_repairs(
    program: LogicProgram,
    hole: SoftHole,
    trajectories: Sequence[Trajectory],
    failures: Collection[Trajectory],
    rng: np.random.Generator,
) -> Iterator[LogicProgram]:
    """``program`` with one more rule, for an object that it did not choose in a failure."""
    if not failures:
        return
    rules, domain, config = program.holes[WHERE], program.domain, hole.training.generators
    choices = [
        _find_target_changes(program, trajectory.states.features)[: config.repair_decisions]
        for trajectory in trajectories
    ]
    features = np.concatenate(choices)
    episodes = np.repeat(np.arange(len(choices)), [len(rows) for rows in choices])
    traces = program.trace(features).astype(np.int64)
    rows, slots = np.nonzero(features[:, domain.slot_starts])
    fired = traces[rows, WHERE_RULE] % (len(rules) + 1)  # With no rule, the end of the list.
    is_alternative = (slots != traces[rows, TARGET]) & (fired >= len(rules.frozen_prefix))
    rows, slots, fired = rows[is_alternative], slots[is_alternative], fired[is_alternative]
    failed = np.array([trajectory in failures for trajectory in trajectories])[episodes[rows]]
    # A rule gains the fraction of failures that it changes, minus that of the other episodes.
    gains = np.where(failed, 1 / len(failures), -1 / max(len(choices) - len(failures), 1))
    literals = add_negations(hole.tests)
    truth = compute_truth_table(literals, domain.get_contexts(features, rows, slots))
    for _ in range(config.repair_count if failed.any() else 0):
        example = rng.choice(np.flatnonzero(failed))
        index = fired[example]
        below = np.flatnonzero(fired >= index)
        # Grouped by episode: only the first changed choice counts, since the rest would differ.
        new = learn_rules(
            literals,
            truth[:, below],
            gains[None, below],
            config.repair,
            groups=episodes[rows[below]],
            prefixes=get_kind_prefixes(hole, literals),
            required=[int(np.searchsorted(below, example))],
        )
        yield program.with_hole(WHERE, RuleList([*rules.rules[:index], *new, *rules.rules[index:]]))


def _find_target_changes(program: LogicProgram, features: np.ndarray) -> np.ndarray:
    """The rows of an episode in which the target or the rule that chose it changes."""
    chosen = program.trace(features)[:, TARGET : WHERE_RULE + 1]
    return features[np.diff(chosen, axis=0, prepend=-2).any(axis=1)]
