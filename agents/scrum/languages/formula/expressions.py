"""The expression nodes of which formulas consist. The compiler and the printer read nothing else.

Nodes are tuples, so they are immutable, hashable and totally ordered.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

CACHE_SIZE = 2**15


class Operator(IntEnum):
    """The operators from ``GREATER`` on give conditions, and the others numbers."""

    #: ``value`` times the operands, from left to right. With no operand, a constant. The first
    #: code exceeds every feature index, so that an ``Expression`` sorts after every ``Factor``.
    PRODUCT = 1_000_000
    #: The sum of ``PRODUCT`` operands, from left to right.
    SUM = auto()
    #: As a factor, divides the product so far by its operand.
    RECIPROCAL = auto()
    POWER = auto()
    MAX = auto()
    MIN = auto()
    ABS = auto()
    #: The second operand if the first holds, and otherwise the third.
    SELECT = auto()
    #: 1 if the operand holds, and otherwise 0.
    INDICATOR = auto()
    GREATER = auto()
    GREATER_EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    AND = auto()
    OR = auto()
    NOT = auto()


COMPARISONS = {
    ">": Operator.GREATER,
    ">=": Operator.GREATER_EQUAL,
    "<": Operator.LESS,
    "<=": Operator.LESS_EQUAL,
    "==": Operator.EQUAL,
    "!=": Operator.NOT_EQUAL,
}
ORDERINGS = (Operator.GREATER, Operator.GREATER_EQUAL, Operator.LESS, Operator.LESS_EQUAL)
FUNCTIONS = {"max": Operator.MAX, "min": Operator.MIN, "abs": Operator.ABS}


class Factor(NamedTuple):
    """``feature - value``, or if ``equal`` is set, 1 where ``feature == value`` and else 0."""

    feature: int
    value: float = 0.0
    equal: bool = False


class Expression(NamedTuple):
    """An operator applied to ``operands``. ``value`` is its numeric parameter, if it has one."""

    operator: Operator
    operands: tuple[Node, ...] = ()
    value: float = 0.0


type Node = Factor | Expression


class Term(NamedTuple):
    """``constant`` times ``factors``, added to an output.

    A factor that is a condition is a switch: where it is false the term adds nothing, even if
    another factor is infinite or NaN.
    """

    output: int
    factors: tuple[Node, ...]
    constant: float


def create_constant(value: float) -> Expression:
    return Expression(Operator.PRODUCT, (), float(value))


def create_feature(feature: int, offset: float = 0.0) -> Factor:
    """The factor ``x - offset``."""
    return Factor(int(feature), float(offset))


def create_hinge(feature: int, threshold: float, operator: Operator = Operator.MAX) -> Expression:
    """The factor ``max(x - threshold, 0)``, or with ``Operator.MIN`` the other side."""
    return Expression(operator, (create_feature(feature, threshold), create_constant(0)))


def create_condition(
    feature: int, threshold: float, operator: Operator = Operator.GREATER
) -> Expression:
    """The switch ``x > threshold``, or another comparison."""
    return Expression(operator, (create_feature(feature), create_constant(threshold)))


def restore_node(data: list) -> Node:
    """The node whose JSON form is ``data``."""
    if data[0] < Operator.PRODUCT:
        return Factor(*data)
    return Expression(Operator(data[0]), tuple(map(restore_node, data[1])), data[2])


def negate_condition(condition: Node) -> Node:
    if isinstance(condition, Expression) and condition.operator == Operator.NOT:
        return condition.operands[0]
    return Expression(Operator.NOT, (condition,))


def get_operator(node: Node) -> Operator | None:
    return node.operator if isinstance(node, Expression) else None


def get_constant(node: Node) -> float | None:
    """The value of ``node`` if it is a constant."""
    return node.value if isinstance(node, Expression) and not node.operands else None


def is_condition(node: Node) -> bool:
    return node[0] >= Operator.GREATER


def iterate_features(node: Node) -> Iterator[int]:
    if isinstance(node, Factor):
        yield node.feature
    else:
        for operand in node.operands:
            yield from iterate_features(operand)


def count_terms(node: Node) -> int:
    """The contribution to ``Formula.size`` of ``node`` on its own. The constant 0 has none."""
    if isinstance(node, Factor):
        return 1
    if not node.operands:
        return int(node.value != 0)
    match node.operator:
        case Operator.INDICATOR:
            return 1 + count_terms(node.operands[0])
        case Operator.SUM | Operator.MAX | Operator.MIN | Operator.SELECT:
            return sum(map(count_terms, node.operands))
        case Operator.AND | Operator.OR | Operator.NOT:
            return sum(map(count_terms, node.operands))
    return count_product_terms(node.operands)


def count_product_terms(factors: Iterable[Node]) -> int:
    """1 for a term or a comparison, plus each further term within its operands."""
    nested = (factor for factor in factors if isinstance(factor, Expression))
    return 1 + sum(max(count_terms(factor) - 1, 0) for factor in nested)


@lru_cache(CACHE_SIZE)
def split_switches(factors: tuple[Node, ...]) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """The conditions among ``factors``, and the rest."""
    switches = tuple(filter(is_condition, factors))
    return switches, tuple(factor for factor in factors if not is_condition(factor))


@lru_cache(CACHE_SIZE)
def canonicalize_factors(factors: tuple[Node, ...]) -> tuple[float, tuple[Node, ...]]:
    """Flatten nested products. Return the product of the constants, and the sorted factors."""
    multiplier, flattened = 1.0, list[Node]()
    for factor in factors:
        if isinstance(factor, Factor):
            flattened.append(factor)
        elif factor.operator == Operator.PRODUCT:
            inner_multiplier, inner_factors = canonicalize_factors(factor.operands)
            multiplier *= factor.value * inner_multiplier
            flattened += inner_factors
        elif factor.operator == Operator.RECIPROCAL and get_constant(factor.operands[0]):
            multiplier /= factor.operands[0].value
        elif not (is_condition(factor) and factor in flattened):
            flattened.append(factor)
    return multiplier, tuple(sorted(flattened))
