"""Formulas: a short sum of terms for each action, with switches."""

from glassrl.agents.scrum.languages.formula.compiler import evaluate_products
from glassrl.agents.scrum.languages.formula.expressions import (
    Term,
    create_condition,
    create_feature,
    create_hinge,
)
from glassrl.agents.scrum.languages.formula.language import Formulas

__all__ = [
    "Formulas",
    "Term",
    "create_condition",
    "create_feature",
    "create_hinge",
    "evaluate_products",
]
