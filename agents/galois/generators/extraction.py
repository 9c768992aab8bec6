"""Turns a hole's clause weights into a short list of crisp rules."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from glassrl.agents.common.rules import Literal, Rule, RuleList, learn_rules
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import WHAT, WHERE
from glassrl.agents.galois.training.soft_hole import Choice, SoftHole


def add_negations(tests: Sequence[Literal]) -> list[Literal]:
    """Each test, followed by its negation."""
    return [literal for test in tests for literal in (test, test.negated())]


def get_kind_prefixes(hole: SoftHole, literals: Sequence[Literal]) -> list[tuple[int, ...]]:
    """A learned rule about X starts with its kind, so it never applies to an unseen kind."""
    kinds = hole.domain.kinds
    return [(literals.index(test),) for test in hole.tests if test.feature in kinds] or [()]


def extract_rules(hole: SoftHole) -> RuleList:
    """Rules that make the choices that the hole now favours, in its latest situations.

    An action without effect only slows a stochastic policy, but stalls a deterministic one, so
    each choice is weighted by how often it has had an effect.
    """
    if not hole.recent:
        return RuleList()
    config = hole.training.generators
    try_counts: Counter[Choice] = Counter()
    no_op_counts: Counter[Choice] = Counter()
    for decision in hole.recent:
        choice = decision.choices[decision.chosen]
        try_counts[choice] += 1
        no_op_counts[choice] += not decision.has_effect
    choice_sets = Counter(decision.choices for decision in hole.recent)
    hole.get_truths([choice for choice_set in choice_sets for choice in choice_set])
    situations, gains, groups, masks = [], [], [], []
    for group, (choice_set, count) in enumerate(choice_sets.items()):
        effects = [
            1 - no_op_counts[choice] / (try_counts[choice] + config.effect_prior)
            for choice in choice_set
        ]
        weights = np.multiply(hole.get_truths(choice_set), effects)
        choice_gains = count * (1 - config.strictness * (1 - weights / weights.max()))
        if hole.name == WHERE:
            situations += [situation for situation, _ in choice_set]
            gains += choice_gains[:, None].tolist()
            groups += [group] * len(choice_set)
        else:
            situations.append(choice_set[0][0])
            by_head = dict(
                zip((head for _, head in choice_set), choice_gains.tolist(), strict=True)
            )
            gains.append([by_head.get(head, 0.0) for head in range(len(hole.heads))])
            masks.append([head in by_head for head in range(len(hole.heads))])
            groups.append(group)
    tests = hole.decode_situations(situations)[:, : len(hole.tests)].T
    truth = np.stack([tests, ~tests], axis=1).reshape(-1, len(situations))
    literals = add_negations(hole.tests)
    rules = learn_rules(
        literals,
        truth,
        np.array(gains).T,
        config.extraction,
        groups=np.array(groups),
        prefixes=get_kind_prefixes(hole, literals),
        head_masks=np.array(masks).T if masks else None,
    )
    return RuleList(Rule(hole.actions[rule.head], rule.body) for rule in rules)


def extract_program(best: LogicProgram, holes: Mapping[str, SoftHole]) -> LogicProgram:
    """Each hole's extracted rules, below the frozen rules of ``best``."""
    rules = {n: RuleList([*best.holes[n].frozen_prefix, *extract_rules(holes[n])]) for n in holes}
    return LogicProgram(best.domain, rules)


def generate_constants(best: LogicProgram, hole: SoftHole) -> list[LogicProgram]:
    """Programs that ignore the observation, starting with the action that ``hole`` chose most.

    If actions have been masked, each program falls back on the others in the same order.
    """
    chosen = Counter(decision.head for decision in hole.recent)
    offered = Counter(head for decision in hole.recent for _, head in decision.choices)
    heads = sorted(offered, key=lambda head: -chosen[head] / offered[head])
    rules, frozen = [Rule(hole.actions[head]) for head in heads], best.holes[WHAT].frozen_prefix
    fallbacks = rules if any(count < len(hole.recent) for count in offered.values()) else []
    lists = (RuleList([*frozen, *dict.fromkeys([rule, *fallbacks])]) for rule in rules)
    return [best.with_hole(WHAT, rule_list) for rule_list in lists]
