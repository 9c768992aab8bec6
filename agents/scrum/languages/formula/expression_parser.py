"""Parses expressions by recursive descent, with Python's precedence and order of evaluation."""

import math
from collections.abc import Callable, Mapping, Sequence

from glassrl.agents.common.text import format_unknown_name_error, unquote_name
from glassrl.agents.scrum.languages.formula.expressions import (
    COMPARISONS,
    FUNCTIONS,
    Expression,
    Factor,
    Node,
    Operator,
    create_condition,
    create_constant,
    get_constant,
)
from glassrl.agents.scrum.languages.formula.lexer import Token, TokenStream
from glassrl.wrappers.renamed_features import get_current_name

#: The terms of a sum, as ``PRODUCT`` nodes.
type Sum = list[Expression]


def get_name_index(token: Token, kind: str, indices: Mapping[str, int]) -> int:
    if (name := unquote_name(token.text)) not in indices:
        name = get_current_name(name, list(indices))
    if name not in indices:
        raise token.create_error(format_unknown_name_error(kind, name, indices))
    return indices[name]


def convert_to_node(terms: Sum) -> Node:
    """The simplest node that has the value of ``terms``."""
    match terms:
        case []:
            return create_constant(0)
        case [Expression(_, [node], 1.0)] if node[0] != Operator.RECIPROCAL:
            return node
        case [product]:
            return product
        case [Expression(_, [Factor(feature, 0.0, False)], 1.0), Expression(_, [], constant)]:
            return Factor(feature, -constant)
    return Expression(Operator.SUM, tuple(terms))


def convert_to_condition(terms: Sum) -> Node:
    """The condition that ``terms`` isn't 0."""
    match node := convert_to_node(terms):
        case Expression(Operator.INDICATOR, [condition]):
            return condition
        case Factor(feature, value, True):
            return create_condition(feature, value, Operator.EQUAL)
    return Expression(Operator.NOT_EQUAL, (node, create_constant(0)))


def convert_to_sum(node: Node) -> Sum:
    """One term with the value of ``node``, which for a condition is 1 or 0."""
    match node:
        case Expression(Operator.EQUAL, [Factor(feature, 0.0, False), Expression(_, [], value)]):
            node = Factor(feature, value, equal=True)
        case Expression(operator) if operator >= Operator.GREATER:
            node = Expression(Operator.INDICATOR, (node,))
    return [Expression(Operator.PRODUCT, (node,), 1.0)]


class ExpressionParser:
    """Reads expressions from ``tokens``. Line ends within an expression are ignored."""

    def __init__(self, tokens: TokenStream, feature_names: Sequence[str]) -> None:
        self._tokens = tokens
        self._feature_indices = {name: index for index, name in enumerate(feature_names)}
        #: The latest comparison, and the terms of its two sides.
        self.last_comparison: tuple[Node, Sum, Sum] | None = None

    def parse_expression(self, is_enclosed: bool = True) -> Sum:
        """:param is_enclosed: If False, an ``if`` that starts a line ends the expression."""
        tokens, if_true = self._tokens, self._parse_disjunction()
        if (not is_enclosed and tokens.peek().indent is not None) or not tokens.accept("if"):
            return if_true
        condition = self.parse_condition()
        tokens.expect("else")
        with tokens.nest():
            branches = map(convert_to_node, (if_true, self.parse_expression(is_enclosed)))
        return convert_to_sum(Expression(Operator.SELECT, (condition, *branches)))

    def parse_condition(self) -> Node:
        return convert_to_condition(self._parse_disjunction())

    def _parse_disjunction(self) -> Sum:
        return self._parse_logical(Operator.OR, self._parse_conjunction)

    def _parse_conjunction(self) -> Sum:
        return self._parse_logical(Operator.AND, self._parse_negation)

    def _parse_logical(self, operator: Operator, parse_operand: Callable[[], Sum]) -> Sum:
        operands = [parse_operand()]
        # Before "=", the word is the name of an action.
        while self._tokens.peek(1).text != "=" and self._tokens.accept(operator.name.lower()):
            operands.append(parse_operand())
        if len(operands) == 1:
            return operands[0]
        return convert_to_sum(Expression(operator, tuple(map(convert_to_condition, operands))))

    def _parse_negation(self) -> Sum:
        tokens = self._tokens
        is_feature = "not" in self._feature_indices and tokens.peek(1).text != "("
        if is_feature or not tokens.accept("not"):
            return self._parse_comparison()
        with tokens.nest():
            condition = convert_to_condition(self._parse_negation())
        return convert_to_sum(Expression(Operator.NOT, (condition,)))

    def _parse_comparison(self) -> Sum:
        left, comparisons = self._parse_sum(), list[Node]()
        while token := self._tokens.accept(*COMPARISONS):
            if comparisons and not isinstance(convert_to_node(left), Factor):
                raise token.create_error("only a feature may be in the middle of `a < x < b`")
            right = self._parse_sum()
            operands = convert_to_node(left), convert_to_node(right)
            comparisons.append(Expression(COMPARISONS[token.text], operands))
            self.last_comparison, left = (comparisons[-1], left, right), right
        if len(comparisons) > 1:
            return convert_to_sum(Expression(Operator.AND, tuple(comparisons)))
        return convert_to_sum(comparisons[0]) if comparisons else left

    def _parse_sum(self) -> Sum:
        terms = [self._parse_product()]
        while self._tokens.peek().text in ("+", "-"):
            terms.append(self._parse_product())
        return [term for term in terms if term.value]

    def _parse_product(self) -> Expression:
        """Leading numbers and all signs fold into the constant, which changes no rounding."""
        constant, factors = 1.0, list[Node]()
        token: Token | None = self._tokens.peek()
        is_divisor = False
        while token:
            constant *= self._parse_sign()
            node = self._parse_power()
            if is_divisor:
                factors.append(Expression(Operator.RECIPROCAL, (node,)))
            elif factors or get_constant(node) is None:
                factors.append(node)
            elif not math.isfinite(constant := constant * node.value):
                raise token.create_error("this product is too large")
            token = self._tokens.accept("*", "/")
            is_divisor = token is not None and token.text == "/"
        return Expression(Operator.PRODUCT, tuple(factors), constant)

    def _parse_sign(self) -> float:
        sign = 1.0
        while token := self._tokens.accept("+", "-"):
            sign = -sign if token.text == "-" else sign
        return sign

    def _parse_power(self) -> Node:
        base = self._parse_atom()
        if not self._tokens.accept("**"):
            return base
        with self._tokens.nest():
            sign, exponent = self._parse_sign(), self._parse_power()
        if get_constant(exponent) is not None:
            exponent = create_constant(sign * exponent.value + 0.0)
        elif sign < 0:
            exponent = Expression(Operator.PRODUCT, (exponent,), sign)
        return Expression(Operator.POWER, (base, exponent))

    def _parse_atom(self) -> Node:
        tokens, token = self._tokens, self._tokens.peek()
        if token.text == "(":
            return self._parse_arguments(is_call=False)[0]
        if token.kind == "number":
            if not math.isfinite(value := float(tokens.advance().text)):
                raise token.create_error("this number is too large")
            return create_constant(value)
        is_feature = token.text in self._feature_indices
        if token.kind != "name" or (token.text in ("if", "else") and not is_feature):
            raise tokens.create_syntax_error("a number, a feature or '('")
        tokens.advance()
        if tokens.peek().text != "(" or (is_feature and token.text not in FUNCTIONS):
            return Factor(get_name_index(token, "feature", self._feature_indices))
        if token.text not in FUNCTIONS:
            message = f"unknown function {token.text!r}; the functions are {', '.join(FUNCTIONS)}"
            raise token.create_error(message)
        arguments, is_unary = self._parse_arguments(is_call=True), token.text == "abs"
        if (len(arguments) == 1) != is_unary:
            expected = "one argument" if is_unary else "two or more arguments"
            raise token.create_error(f"{token.text} takes {expected}, not {len(arguments)}")
        return Expression(FUNCTIONS[token.text], arguments)

    def _parse_arguments(self, is_call: bool) -> tuple[Node, ...]:
        self._tokens.expect("(")
        with self._tokens.nest():
            arguments = [self.parse_expression()]
            while is_call and self._tokens.accept(","):
                arguments.append(self.parse_expression())
        self._tokens.expect(")")
        return tuple(map(convert_to_node, arguments))
