"""Parses claims: conditions in the syntax of formulas, or rules, about features and actions."""

import re
from collections.abc import Sequence

import numpy as np

from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.common.text import QUOTED_NAME, ProgramError, normalize_text
from glassrl.agents.scrum.languages.formula.compiler import evaluate_products
from glassrl.agents.scrum.languages.formula.expression_parser import (
    ExpressionParser,
    convert_to_condition,
    convert_to_node,
)
from glassrl.agents.scrum.languages.formula.expressions import (
    Expression,
    Factor,
    Node,
    Operator,
    create_constant,
    negate_condition,
)
from glassrl.agents.scrum.languages.formula.lexer import TokenStream

_TRUE = Expression(Operator.EQUAL, (create_constant(0), create_constant(0)))
_OBJECT_ATOM = re.compile(rf"{QUOTED_NAME}|#.*|\b(\w+)\((\w+)\)")


class ClaimParser:
    """Reads conditions on a row of *variables*: the features, the actions, then the mask.

    The name of a discrete action is 1 where it is chosen, and otherwise 0.
    """

    def __init__(self, policy: ReadablePolicy, has_masks: bool) -> None:
        features, actions = policy.inputs.features, policy.actions
        mask_names = [f"{name}_valid" for name in actions.names] if has_masks else []
        groups = {"feature": features.names, "action": actions.names, "mask": mask_names}
        self.names = [
            f"{kind}.{name}" if sum(name in other for other in groups.values()) > 1 else name
            for kind, names in groups.items()
            for name in names
        ]
        output_count = len(self.names) - len(features)
        self._is_binary = [*features.binary, *[actions.discrete] * output_count]
        self._actions, self._has_masks = actions, has_masks

    def parse(self, argument: str, texts: Sequence[str]) -> Node:
        """Read ``a, b``, which is a conjunction, or ``a :- b, c.``, which is an implication.

        :param argument: The name of the parameter that held ``texts``, for errors.
        :return: The condition that all of ``texts`` hold.
        """
        try:
            conditions = [condition for text in texts for condition in self._parse_text(text)]
        except ProgramError as error:
            raise ProgramError(f"{argument}, {str(error).split('. A line is')[0]}") from None
        if argument == "claim" and not conditions:
            raise ProgramError("claim is empty: expected a condition, such as 'action <= 1'")
        return Expression(Operator.AND, (_TRUE, *conditions))

    def compute_variables(
        self, features: np.ndarray, values: np.ndarray, action_masks: np.ndarray | None = None
    ) -> np.ndarray:
        """A row of variables for each row of ``features`` and of action ``values``."""
        actions = self._actions
        if actions.discrete:
            chosen = (actions.offsets[:-1] + values - actions.low).astype(int)
            values = np.zeros((len(features), len(actions.names)))
            np.put_along_axis(values, chosen, 1, axis=1)
        masks = np.broadcast_to(True if action_masks is None else action_masks, values.shape)
        return np.hstack([features, values, *[masks] * self._has_masks])

    def _parse_text(self, text: str) -> list[Node]:
        tokens = TokenStream(_OBJECT_ATOM.sub(self._rename_object_atom, normalize_text(text)))
        if tokens.peek().kind == "end":
            return []
        conditions = self._parse_conditions(tokens)
        if tokens.accept(":"):
            tokens.expect("-")
            head, body = (
                Expression(Operator.AND, tuple(part))
                for part in (conditions, self._parse_conditions(tokens))
            )
            conditions = [Expression(Operator.OR, (negate_condition(body), head))]
        tokens.accept(".")
        if tokens.peek().kind != "end":
            raise tokens.create_syntax_error("a comparison such as ==, or ',', 'and', 'or' or ':-'")
        return conditions

    def _parse_conditions(self, tokens: TokenStream) -> list[Node]:
        parser, conditions = ExpressionParser(tokens, self.names), list[Node]()
        while not conditions or tokens.accept(","):
            first, terms = tokens.peek(), parser.parse_expression()
            if not self._is_truth_value(convert_to_node(terms)):
                raise first.create_error("this is a number: compare it, as in 'x > 0' or 'x == 1'")
            conditions.append(convert_to_condition(terms))
        return conditions

    def _is_truth_value(self, node: Node) -> bool:
        if isinstance(node, Factor):
            return node.equal or (node.value == 0 and self._is_binary[node.feature])
        if node.operator == Operator.SELECT:
            return all(map(self._is_truth_value, node.operands[1:]))
        return node.operator == Operator.INDICATOR

    def _rename_object_atom(self, match: re.Match[str]) -> str:
        """Replace ``locked(door1)`` by the feature ``door1_locked``, and ``door(door1)`` too."""
        atom, slot = match.groups()
        if atom and slot == "X" and slot not in self.names:
            raise ProgramError(f"{match[0]} must name an object's slot, as in locked(door1)")
        if atom in (None, "abs", "not") or slot not in self.names:
            return match[0]
        if f"{slot}_{atom}" in self.names:
            return f" {slot}_{atom}"
        return slot if re.fullmatch(rf"{re.escape(atom)}\d+", slot) else match[0]


def evaluate_condition(condition: Node, variables: np.ndarray) -> np.ndarray:
    """Whether ``condition`` holds on each row of ``variables``."""
    return evaluate_products([[condition]], variables)[:, 0] != 0
