"""Rewrites a program to be short and general, with the same actions on all stored trajectories."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from glassrl.agents.common.rules import (
    Rule,
    RuleList,
    compute_truth_table,
    learn_rules,
)
from glassrl.agents.common.rules.simplification import generate_deletions, simplify_greedily
from glassrl.agents.galois.generators.extraction import (
    add_negations,
    get_kind_prefixes,
)
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import HOW, WHERE
from glassrl.agents.galois.program.interpreter import ACTING_RULE, ACTION, TARGET, WHERE_RULE
from glassrl.agents.galois.program.trajectories import States
from glassrl.agents.galois.program.usage import (
    count_firings,
    find_implicit_defaults,
    uses_implicit_default,
)
from glassrl.agents.galois.training.soft_hole import SoftHole


def simplify_program(
    program: LogicProgram,
    holes: Mapping[str, SoftHole],
    episodes: Sequence[States],
    prefixes: Sequence[States] = (),
) -> LogicProgram:
    """A program with the same actions and targets as ``program`` in ``episodes``.

    Each hole is covered again backwards, starting from the decision nearest to an episode's end.
    Later subgoals so come first and earlier ones lose their redundant conditions, which lets a
    program skip the steps that a changed task no longer needs.

    :param prefixes: Further states in which it has to agree, far from an episode's end.
    """
    states = States.concatenate([*episodes, *prefixes])
    steps_to_end = np.concatenate(
        [np.arange(len(part))[::-1] for part in episodes]
        + [np.full(len(part), len(states)) for part in prefixes]
    )
    states = _deduplicate_states(program, holes, states[np.argsort(steps_to_end, kind="stable")])
    counts = zip(program.rules, count_firings(program, states), strict=True)
    program = LogicProgram.from_rules(
        program.domain, [pair for pair, n in counts if n or pair[1].frozen]
    )
    expected = states.trace(program)[:, : TARGET + 1]

    def compute_cost(candidate: LogicProgram) -> float:
        # Over 1, so that an explicit rule is preferred to an implicit default.
        return candidate.size + 1.5 * uses_implicit_default(candidate, states)

    def accept(name: str, rules: RuleList) -> bool:
        nonlocal program
        rewritten = program.with_hole(name, rules)
        is_equivalent = np.array_equal(states.trace(rewritten)[:, : TARGET + 1], expected)
        if is_accepted := is_equivalent and compute_cost(rewritten) <= compute_cost(program):
            program = rewritten
        return is_accepted

    generate = partial(_generate_shorter_lists, program.domain.kinds)
    for name, hole in holes.items():
        accept(name, _cover_again(program, hole, states))
        simplify_greedily(program.holes[name], generate, partial(accept, name))
    return program


def cover_choices(
    hole: SoftHole, states: States, targets: np.ndarray, actions: np.ndarray
) -> RuleList:
    """Rules for one hole that contradict none of these choices, in the order of ``states``.

    :param targets: For each state, the slot of X.
    :param actions: For each state, the action.
    """
    domain, masks = hole.domain, None
    if not len(states):
        return RuleList()
    if hole.name == WHERE:
        groups, slots = np.nonzero(states.features[:, domain.slot_starts])
        agrees = (slots == targets[groups])[None]
    else:
        groups, slots = np.arange(len(states)), targets
        agrees = domain.first_action + np.arange(len(domain.actions))[:, None] == actions
        masks = states.action_masks
    is_valid = np.ones_like(agrees) if masks is None else masks.T
    literals = add_negations(hole.tests)
    if hole.name == HOW:
        # Bearings exclude each other, so a positive literal says more than a negated one.
        literals = literals[::2] + literals[1::2]
    truth = compute_truth_table(literals, domain.get_contexts(states.features, groups, slots))
    keep = _find_distinct_groups(np.concatenate([truth, agrees, is_valid]), groups)
    truth, agrees, groups = truth[:, keep], agrees[:, keep], groups[keep]
    return learn_rules(
        literals,
        truth,
        np.where(agrees, 1.0, -1.0 - len(groups)),
        hole.training.generators.simplification,
        groups=groups,
        prefixes=get_kind_prefixes(hole, literals),
        required=np.flatnonzero(agrees.any(axis=0)).tolist(),
        head_masks=is_valid[:, keep],
    )


def _deduplicate_states(
    program: LogicProgram, holes: Mapping[str, SoftHole], states: States
) -> States:
    """Of states that no rule could tell apart, keep the first."""
    if program.domain.vocabulary:
        truth = states.features > 0
    else:
        literals = {literal for _, rule in program.rules for literal in rule.body}
        tests = [test for hole in holes.values() for test in hole.tests]
        truth = compute_truth_table([*tests, *literals], states.features).T
    if states.action_masks is not None:
        truth = np.c_[truth, states.action_masks]
    packed = np.ascontiguousarray(np.packbits(truth, axis=1))
    rows = packed.view(f"V{packed.shape[1]}").ravel()
    return states[np.sort(np.unique(rows, return_index=True)[1])]


def _cover_again(program: LogicProgram, hole: SoftHole, states: States) -> RuleList:
    """New rules for one hole that never contradict the program, in the order of ``states``."""
    kept, traces = program.holes[hole.name].frozen_prefix, states.trace(program)
    indices = [index for index, (name, _) in enumerate(program.rules) if name == hole.name]
    fired = traces[:, WHERE_RULE if hole.name == WHERE else ACTING_RULE]
    rows = np.isin(fired, indices[len(kept) :])
    rows |= find_implicit_defaults(program.domain, hole.name, states, traces)
    rules = cover_choices(hole, states[rows], traces[rows, TARGET], traces[rows, ACTION])
    return RuleList([*kept, *rules])


def _find_distinct_groups(table: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Which columns of ``table`` belong to a group that equals no earlier group."""
    packed = np.packbits(table.T, axis=1)
    edges = np.flatnonzero(np.diff(groups, prepend=-1, append=-1)).tolist()
    keep, seen = np.zeros(len(groups), bool), set()
    for start, stop in pairwise(edges):
        key = packed[start:stop].tobytes()
        keep[start:stop] = key not in seen
        seen.add(key)
    return keep


def _generate_shorter_lists(kinds: Sequence[int], rules: RuleList) -> Iterator[RuleList]:
    """One hole's rules without a rule or a literal, or with rules merged that differ in kind."""
    yield from generate_deletions(rules, kinds)
    general = {
        index: Rule(rule.head, tuple(test for test in rule.body if test.feature not in kinds))
        for index, rule in enumerate(rules)
        if index >= len(rules.frozen_prefix)
    }
    for index, rule in general.items():
        merged = [other for other in general if general[other] == rule]
        if rule.body and len(merged) > 1:
            yield RuleList(
                (rule if other == index else old)
                for other, old in enumerate(rules)
                if other == index or other not in merged
            )
