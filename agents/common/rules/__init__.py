"""The rule engine that both agents share: ordered rules, their text, and learning them."""

from glassrl.agents.common.rules.covering import CoveringConfig, learn_rules
from glassrl.agents.common.rules.notation import Notation
from glassrl.agents.common.rules.rule import Literal, Rule, RuleList, compute_truth_table
from glassrl.agents.common.rules.thresholds import ThresholdConfig, fit_thresholds

__all__ = [
    "CoveringConfig",
    "Literal",
    "Notation",
    "Rule",
    "RuleList",
    "ThresholdConfig",
    "compute_truth_table",
    "fit_thresholds",
    "learn_rules",
]
