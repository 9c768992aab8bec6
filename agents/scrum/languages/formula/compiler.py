"""Defines what expressions mean, by lowering them to the instructions of ``kernels``.

Training, ``predict``, ``explain``, the gradient's basis and the exports all use this code. Each
distinct node is computed once per step, before any term and whichever switches hold, so a node
with state would see every step.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain

import numpy as np

from glassrl.agents.scrum.languages.formula import kernels
from glassrl.agents.scrum.languages.formula.expressions import (
    Expression,
    Factor,
    Node,
    Operator,
    Term,
    create_constant,
    get_constant,
    split_switches,
)

#: The register that holds 1.
ONE = 0
#: An integer exponent up to this magnitude is computed by multiplication, without ``pow``.
MAX_EXPANDED_EXPONENT = 16


def compile_terms(terms: Iterable[Term]) -> np.ndarray:
    """The kernel code that adds each term to its output, in the order given."""
    compiler, accumulations = _Compiler(), []
    for output, factors, constant in terms:
        switches, factors = split_switches(factors)
        switch = compiler.lower_conjunction(switches) if switches else ONE
        value, a, b = compiler.lower_product(constant, factors)
        accumulations.append((kernels.ACCUMULATE, a, b, switch, output, value))
    numbers = chain.from_iterable(compiler.rows + accumulations)
    return np.fromiter(numbers, float).reshape(-1, kernels.ROW_WIDTH)


def evaluate_products(products: Sequence[Sequence[Node]], states: np.ndarray) -> np.ndarray:
    """The value of each product of factors on each state: ``(n_states, len(products))``.

    A condition counts as 1 or 0, and an empty product as 1.
    """
    terms = [Term(column, tuple(factors), 1.0) for column, factors in enumerate(products)]
    states = np.ascontiguousarray(states, float)
    return kernels.compute_outputs(compile_terms(terms), len(terms), states)


class _Compiler:
    """Emits instructions. Each method returns the register of its result."""

    def __init__(self) -> None:
        self.rows: list[tuple[float, ...]] = [(kernels.CONSTANT, 0, 0, 0, 0, 1.0)]
        self._registers: dict[Node, int] = {create_constant(1): ONE}

    def lower(self, node: Node) -> int:
        if (register := self._registers.get(node)) is None:
            if isinstance(node, Expression):
                register = self._lower_expression(node)
            elif node.equal:
                feature = self.lower(Factor(node.feature))
                register = self._emit(kernels.EQUAL, feature, self._lower_constant(node.value))
            else:
                register = self._emit(kernels.LOAD, node.feature, value=node.value)
            self._registers[node] = register
        return register

    def lower_conjunction(self, conditions: tuple[Node, ...]) -> int:
        return self.lower(Expression(Operator.AND, conditions) if conditions[1:] else conditions[0])

    def lower_product(self, value: float, factors: tuple[Node, ...]) -> tuple[float, int, int]:
        """Return ``(value, a, b)`` such that ``value * a * b`` is the left-to-right product."""
        a = b = ONE
        for factor in factors:
            if isinstance(factor, Expression) and factor.operator == Operator.RECIPROCAL:
                dividend, divisor = self._multiply(a, b, value), self.lower(factor.operands[0])
                value, a, b = 1.0, self._emit(kernels.DIVIDE, dividend, divisor), ONE
            elif a == ONE:
                a = self.lower(factor)
            elif b == ONE:
                b = self.lower(factor)
            else:
                value, a, b = 1.0, self._multiply(a, b, value), self.lower(factor)
        return value, a, b

    def _lower_expression(self, node: Expression) -> int:
        if not node.operands:
            return self._emit(kernels.CONSTANT, value=node.value)
        if node.operator == Operator.PRODUCT:
            value, a, b = self.lower_product(node.value, node.operands)
            return self._multiply(a, b, value)
        if node.operator == Operator.POWER:
            return self._lower_power(*node.operands)
        operands = list(map(self.lower, node.operands))
        a, b, emit = operands[0], operands[-1], self._emit
        match node.operator:
            case Operator.SUM:
                return reduce(lambda a, b: emit(kernels.ADD, a, b), operands)
            case Operator.MAX:
                return reduce(lambda a, b: self._select_if_greater(b, a, b, a), operands)
            case Operator.MIN:
                return reduce(lambda a, b: self._select_if_greater(a, b, b, a), operands)
            case Operator.ABS:
                negated = self._multiply(a, ONE, -1.0)
                return self._select_if_greater(negated, a, negated, a)
            case Operator.SELECT:
                return emit(kernels.SELECT, operands[1], operands[2], operands[0])
            case Operator.INDICATOR:
                return a
            case Operator.GREATER:
                return emit(kernels.GREATER, a, b)
            case Operator.GREATER_EQUAL:
                return emit(kernels.GREATER_EQUAL, a, b)
            case Operator.LESS:
                return emit(kernels.GREATER, b, a)
            case Operator.LESS_EQUAL:
                return emit(kernels.GREATER_EQUAL, b, a)
            case Operator.EQUAL:
                return emit(kernels.EQUAL, a, b)
            case Operator.NOT_EQUAL:
                return emit(kernels.EQUAL, emit(kernels.EQUAL, a, b), self._lower_constant(0))
            case Operator.AND:
                return reduce(self._multiply, operands)
            case Operator.OR:
                return reduce(lambda a, b: emit(kernels.SELECT, ONE, b, a), operands)
            case Operator.NOT:
                return emit(kernels.EQUAL, a, self._lower_constant(0))
        raise ValueError(f"{node.operator.name} is valid only as a factor of a product.")

    def _lower_power(self, base: Node, exponent: Node) -> int:
        power = get_constant(exponent)
        if power is None or power % 1 or abs(power) > MAX_EXPANDED_EXPONENT:
            return self._emit(kernels.POWER, self.lower(base), self.lower(exponent))
        product = self.lower(Expression(Operator.PRODUCT, (base,) * int(abs(power)), 1.0))
        return product if power >= 0 else self._emit(kernels.DIVIDE, ONE, product)

    def _lower_constant(self, value: float) -> int:
        return self.lower(create_constant(value))

    def _select_if_greater(self, left: int, right: int, if_true: int, if_false: int) -> int:
        is_greater = self._emit(kernels.GREATER, left, right)
        return self._emit(kernels.SELECT, if_true, if_false, is_greater)

    def _multiply(self, a: int, b: int, value: float = 1.0) -> int:
        return a if value == 1 and b == ONE else self._emit(kernels.MULTIPLY, a, b, value=value)

    def _emit(self, opcode: int, a: int = ONE, b: int = ONE, c: int = ONE, value: float = 0) -> int:
        self.rows.append((opcode, a, b, c, 0, value))
        return len(self.rows) - 1
