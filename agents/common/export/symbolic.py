"""Real arithmetic on Z3 terms, with the operations that exported code uses.

A division by zero gives infinity or NaN, which no real number models. Such a value is
*undefined*, and each comparison with it has an unconstrained result. That includes every result
that IEEE 754 can give, so whatever holds of the encoding holds of the program.

Each bounded selection and product also gets a linear relaxation. It is implied by the exact
encoding, and lets the solver prove most bounds without enumerating branches.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import z3

#: The limit on the numerator and the denominator of an exponent that is encoded exactly.
MAX_EXPONENT_TERM = 32
#: The limit on the pairs of cases that one operation enumerates, unless an operand is constant.
MAX_CASE_PAIRS = 4

#: A Python bool where the result is known, so that constants fold without calls to Z3.
type Condition = bool | z3.BoolRef
#: A value with few possibilities: each one, and the condition under which it is taken.
type Cases = dict[Fraction, Condition]
type Bound = Fraction | float


class Real(NamedTuple):
    """``term``, which lies between ``low`` and ``high``, except where it is ``undefined``."""

    term: z3.ArithRef
    low: Bound = -math.inf
    high: Bound = math.inf
    undefined: Condition = False


type Value = Cases | Real


def convert_bound(bound: float) -> Bound:
    return convert_to_fraction(bound) if math.isfinite(bound) else float(bound)


def convert_to_fraction(number: float) -> Fraction:
    """The decimal that ``number`` prints as. The conversion preserves order and equality."""
    return Fraction(number if isinstance(number, int) else repr(float(number)))


def create_constant(number: float) -> Cases:
    return {convert_to_fraction(number): True}


def create_indicator(condition: Condition) -> Cases:
    """1 where ``condition`` holds, and 0 elsewhere."""
    return merge_cases([(Fraction(1), condition), (Fraction(0), negate(condition))])


def get_constant(value: Value) -> Fraction | None:
    return next(iter(value)) if isinstance(value, dict) and len(value) == 1 else None


def conjoin(*conditions: Condition) -> Condition:
    return _connect(z3.And, True, conditions)


def disjoin(*conditions: Condition) -> Condition:
    return _connect(z3.Or, False, conditions)


def negate(condition: Condition) -> Condition:
    return not condition if isinstance(condition, bool) else z3.Not(condition)


def is_within(term: z3.ArithRef, low: Bound, high: Bound) -> Condition:
    return conjoin(
        low == -math.inf or term >= z3.RealVal(low), high == math.inf or term <= z3.RealVal(high)
    )


def merge_cases(pairs: Iterable[tuple[Fraction, Condition]]) -> Cases:
    """The value that has each number where its condition holds. Exactly one must hold."""
    conditions = defaultdict(list)
    for number, condition in pairs:
        if condition is not False:
            conditions[number].append(condition)
    if len(conditions) == 1:
        return dict.fromkeys(conditions, True)
    return {number: disjoin(*options) for number, options in conditions.items()}


def convert_to_real(value: Value) -> Real:
    if isinstance(value, Real):
        return value
    *others, (last, _) = value.items()
    term = z3.RealVal(last)
    for number, condition in others:
        term = z3.If(condition, z3.RealVal(number), term)
    return Real(term, min(value), max(value))


class Encoder:
    """Builds values, and collects the ``constraints`` that define their auxiliary variables."""

    def __init__(self) -> None:
        self.constraints: list[Condition] = []
        #: The remaining definitions. Without them, ``constraints`` is a linear relaxation.
        self.nonlinear_constraints: list[Condition] = []
        #: For each comparison of real terms, its left side minus its right side.
        self.differences: list[z3.ArithRef] = []
        #: For each partial operation, the condition under which it is undefined.
        self.singularities: list[Condition] = []
        # For each condition ``left > right``, its operands.
        self._orderings: dict[z3.BoolRef, tuple[Real, Real]] = {}

    def create_variable(self, low: Bound, high: Bound, is_integer: bool = False) -> Real:
        """A new variable between ``low`` and ``high``, which may be infinite."""
        term = z3.ToReal(z3.FreshInt()) if is_integer else z3.FreshReal()
        return self._assert_bounds(Real(term, low, high))

    def is_nonzero(self, value: Value) -> Condition:
        return self.compare(operator.ne, value, create_constant(0))

    def compare(self, relation: Callable[[Any, Any], Any], left: Value, right: Value) -> Condition:
        if pairs := _enumerate_pairs(left, right):
            holding = [conjoin(*conditions) for a, b, *conditions in pairs if relation(a, b)]
            return len(holding) == len(pairs) or disjoin(*holding)
        left, right = convert_to_real(left), convert_to_real(right)
        self.differences.append(left.term - right.term)
        result = relation(left.term, right.term)
        if relation is operator.gt:
            self._orderings[result] = left, right
        undefined = disjoin(left.undefined, right.undefined)
        return result if undefined is False else z3.If(undefined, z3.FreshBool(), result)

    def select(self, condition: Condition, if_true: Value, if_false: Value) -> Value:
        if isinstance(condition, bool):
            return if_true if condition else if_false
        opposite = negate(condition)
        if isinstance(if_true, dict) and isinstance(if_false, dict):
            return merge_cases(
                (number, conjoin(guard, case))
                for guard, cases in ((condition, if_true), (opposite, if_false))
                for number, case in cases.items()
            )
        a, b = convert_to_real(if_true), convert_to_real(if_false)
        undefined = disjoin(conjoin(condition, a.undefined), conjoin(opposite, b.undefined))
        term, low, high = z3.If(condition, a.term, b.term), min(a.low, b.low), max(a.high, b.high)
        operands = [operand.term.get_id() for operand in self._orderings.get(condition, ())]
        if operands == [a.term.get_id(), b.term.get_id()]:
            low = max(a.low, b.low)
            self._relax_maximum(term, a, b)
        elif operands == [b.term.get_id(), a.term.get_id()]:
            high = min(a.high, b.high)
            self._relax_maximum(-term, _scale(a, Fraction(-1)), _scale(b, Fraction(-1)))
        return self._assert_bounds(Real(term, low, high, undefined))

    def add(self, left: Value, right: Value) -> Value:
        if pairs := _enumerate_pairs(left, right):
            return merge_cases((a + b, conjoin(*conditions)) for a, b, *conditions in pairs)
        x, y = convert_to_real(left), convert_to_real(right)
        undefined = disjoin(x.undefined, y.undefined)
        return Real(
            x.term + y.term, _add_bounds(x.low, y.low), _add_bounds(x.high, y.high), undefined
        )

    def subtract(self, left: Value, right: Value) -> Value:
        return self.add(left, self.multiply(create_constant(-1), right))

    def multiply(self, left: Value, right: Value) -> Value:
        if pairs := _enumerate_pairs(left, right):
            return merge_cases((a * b, conjoin(*conditions)) for a, b, *conditions in pairs)
        if isinstance(right, dict):
            left, right = right, left
        y = convert_to_real(right)
        if isinstance(left, dict):  # Each case is linear.
            return self.select_case(left, lambda number: _scale(y, number))
        x, term, undefined = left, z3.FreshReal(), disjoin(left.undefined, y.undefined)
        self.nonlinear_constraints.append(term == x.term * y.term)
        if is_square := x.term.eq(y.term):
            self.constraints.append(term >= 0)
        if not (_is_bounded(x) and _is_bounded(y)):
            return Real(term, undefined=undefined)
        # McCormick's envelope: (x - a) * (y - b) has a known sign at each corner (a, b).
        corners = list(product((x.low, x.high), (y.low, y.high)))
        for (a, b), sign in zip(corners, (1, -1, -1, 1), strict=True):
            plane = z3.RealVal(a) * y.term + z3.RealVal(b) * x.term - z3.RealVal(a * b)
            self.constraints.append(term >= plane if sign > 0 else term <= plane)
        products = [a * b for a, b in corners]
        low = max(min(products), Fraction(0)) if is_square else min(products)
        return Real(term, low, max(products), undefined)

    def divide(self, dividend: Value, divisor: Value) -> Value:
        if constant := get_constant(divisor):
            return self.multiply({1 / constant: True}, dividend)
        x, y = convert_to_real(dividend), convert_to_real(divisor)
        quotient = z3.FreshReal()
        return self._define_partial(quotient, quotient * y.term == x.term, y.term == 0, x, y)

    def power(self, base: Value, exponent: Value) -> Value:
        """Only a constant exponent that is a small fraction gives a defined result."""
        ratio, root, x = get_constant(exponent), z3.FreshReal(), convert_to_real(base)
        if not ratio or max(abs(ratio.numerator), ratio.denominator) > MAX_EXPONENT_TERM:
            return Real(root, undefined=True)
        if ratio < 0:
            return self.divide(create_constant(1), self.power(base, {-ratio: True}))
        if ratio.denominator == 1:
            return reduce(self.multiply, [base] * ratio.numerator)
        equation = z3.Product([root] * ratio.denominator) == z3.Product([x.term] * ratio.numerator)
        return self._define_partial(root, z3.And(root >= 0, equation), x.term < 0, x)

    def round(self, value: Value) -> Value:
        """Round to the nearest integer, and a half to the even one."""
        if isinstance(value, dict):
            return merge_cases((Fraction(round(number)), case) for number, case in value.items())
        integer = z3.FreshInt()
        error = 2 * (value.term - z3.ToReal(integer))
        is_nearest = z3.And(error > -1, error < 1)
        is_even_tie = z3.And(error >= -1, error <= 1, integer == 2 * z3.FreshInt())
        self.constraints.append(z3.Or(is_nearest, is_even_tie))
        self.differences += [error - 1, error + 1]
        return Real(z3.ToReal(integer), value.low - 1, value.high + 1, value.undefined)

    def select_case(self, cases: Cases, get_value: Callable[[Fraction], Value]) -> Value:
        """``get_value(number)``, for the number that ``cases`` takes."""
        *others, last = cases
        value = get_value(last)
        for number in others:
            value = self.select(cases[number], get_value(number), value)
        return value

    def _assert_bounds(self, value: Real) -> Real:
        self.constraints.append(is_within(value.term, value.low, value.high))
        return value

    def _relax_maximum(self, term: z3.ArithRef, a: Real, b: Real) -> None:
        """Assert the convex hull of ``term == max(a, b)``."""
        self.constraints += [term >= a.term, term >= b.term]
        if _is_bounded(a) and _is_bounded(b) and (low := a.low - b.high) < 0 < a.high - b.low:
            slope = z3.RealVal((a.high - b.low) / (a.high - b.low - low))
            self.constraints.append(term - b.term <= slope * (a.term - b.term - z3.RealVal(low)))

    def _define_partial(
        self, term: z3.ArithRef, definition: Condition, singularity: Condition, *operands: Real
    ) -> Real:
        self.nonlinear_constraints.append(disjoin(singularity, definition))
        self.singularities.append(singularity)
        return Real(term, undefined=disjoin(singularity, *(each.undefined for each in operands)))


def _connect(connective: Any, identity: bool, conditions: Iterable[Condition]) -> Condition:
    operands = [condition for condition in conditions if condition is not identity]
    if any(isinstance(condition, bool) for condition in operands):
        return not identity
    return connective(operands) if operands[1:] else operands[0] if operands else identity


def _enumerate_pairs(left: Value, right: Value) -> list[tuple]:
    """Two numbers and their two conditions for each pair of cases, or none if there are many."""
    if isinstance(left, Real) or isinstance(right, Real):
        return []
    if len(left) * len(right) > max(MAX_CASE_PAIRS, len(left), len(right)):
        return []
    return [(a, b, left[a], right[b]) for a, b in product(left, right)]


def _add_bounds(a: Bound, b: Bound) -> Bound:
    """Only infinity is a float. Adding a ``Fraction`` to it could overflow."""
    return a if isinstance(a, float) else b if isinstance(b, float) else a + b


def _is_bounded(value: Real) -> bool:
    return value.low > -math.inf and value.high < math.inf


def _scale(value: Real, factor: Fraction) -> Real:
    if factor == 1:
        return value
    low, high = sorted(bound * factor if factor else factor for bound in (value.low, value.high))
    return Real(z3.RealVal(factor) * value.term, low, high, value.undefined)
