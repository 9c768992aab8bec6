"""The shared rule engine, on examples small enough to work out on paper."""

from functools import partial

import numpy as np
import pytest

from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.rules import (
    CoveringConfig,
    Literal,
    Rule,
    RuleList,
    ThresholdConfig,
    compute_truth_table,
    fit_thresholds,
    learn_rules,
)
from glassrl.agents.common.rules.mutation import Mutator
from glassrl.agents.common.rules.simplification import generate_deletions, simplify_greedily

A, B, C = Literal(0), Literal(1), Literal(2)
LITERALS = [A, B, A.negated(), B.negated()]
ROWS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


def learn(gains, config=None, **options):
    truth = compute_truth_table(LITERALS, ROWS)
    return list(
        learn_rules(LITERALS, truth, np.array(gains), config or CoveringConfig(), **options)
    )


def test_first_match_skips_masked_heads():
    rules = RuleList([Rule(0, (A, B)), Rule(1, (A,))])
    assert rules.first_match(ROWS).tolist() == [-1, -1, 1, 0]
    assert rules.first_match(ROWS, np.tile([False, True], (4, 1))).tolist() == [-1, -1, 1, 1]


def test_covering_adds_the_rule_with_the_highest_gain_first():
    # `not a` gains 2 - 0.1. Of the two rows left, `b` gains 1.5 - 0.1, and then the last gains 1.
    gains = [[1, 1, 1, -9], [-9, -9, -9, 1.5]]
    assert learn(gains) == [Rule(0, (A.negated(),)), Rule(1, (B,)), Rule(0)]


@pytest.mark.parametrize(("literal_cost", "expected"), [(0.4, [Rule(0, (A, B))]), (0.6, [])])
def test_covering_charges_for_each_literal(literal_cost, expected):
    assert learn([[-9, -9, -9, 1]], CoveringConfig(literal_cost=literal_cost)) == expected


def test_covering_starts_with_the_required_example():
    rules = learn([[1, 1, 1, -9], [-9, -9, -9, 1]], required=[3, 0, 1, 2])
    assert rules == [Rule(1, (A, B)), Rule(0)]


def test_covering_takes_the_first_match_in_a_group():
    # With no body a rule chooses rows 0 and 2, and gains -2. With `b` it chooses rows 1 and 3.
    assert learn([[-1, 1, -1, 1]], groups=np.array([0, 0, 1, 1])) == [Rule(0, (B,))]


def test_covering_leaves_masked_examples_to_later_rules():
    masks = np.array([[True, True, True, False], [True] * 4])
    assert learn([[1, 1, 1, -9], [-9, -9, -9, 1]], head_masks=masks) == [Rule(0), Rule(1)]


def test_deletions_keep_frozen_rules_and_the_given_features():
    frozen, last = Rule(0, (C,), frozen=True), Rule(1, (A, B))
    deletions = generate_deletions(RuleList([frozen, last]), kept_features=[0])
    assert list(map(list, deletions)) == [[frozen], [frozen, Rule(1, (A,))]]


def test_greedy_simplification_stops_at_a_minimal_equivalent_list():
    def is_equivalent(rules):
        return np.append(rules.heads, 0)[rules.first_match(ROWS)].tolist() == [0, 0, 1, 1]

    rules = RuleList([Rule(1, (A, B)), Rule(1, (A, B.negated())), Rule(0)])
    assert list(simplify_greedily(rules, generate_deletions, is_equivalent)) == [Rule(1, (A,))]


def test_mutation_makes_every_single_edit_below_the_frozen_rules():
    frozen, rule = Rule(0, (), frozen=True), Rule(1, (A, B))
    created, donor = Rule(2, (A, C)), Rule(3)
    mutator = Mutator([2], [C], [(A,)], [donor], np.random.default_rng(0))
    mutate = partial(mutator.mutate, RuleList([frozen, rule]))
    expected = [[created, rule], [rule, created], [donor, rule], [rule, donor], [rule]]
    expected += [[Rule(1, (A, B, C))], [Rule(1, (A, C))]]
    assert {mutate() for _ in range(200)} == {RuleList([frozen, *rules]) for rules in expected}


def test_thresholds_of_a_positive_a_signed_and_an_integer_feature():
    ramp = np.linspace(0, 1, 1_001)
    samples = np.c_[100 + 40 * ramp, 2 * ramp - 1, (3 * ramp).round()]
    features = Features(tuple("abc"), np.zeros(3), np.full(3, 3), np.array([False, False, True]))
    literals = fit_thresholds(samples, features, ThresholdConfig())
    values = [[each.value for each in literals if each.feature == index] for index in range(3)]
    assert values == [[110, 120, 130], [-0.3, 0, 0.3], [0, 1, 2]]
