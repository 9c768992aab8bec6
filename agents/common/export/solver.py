"""Encodes a program for Z3, by symbolic execution of the statements that it exports to Python.

The statements are parsed and never run. They hold no name that a user chose, except in comments.
"""

import ast
import operator
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import z3

from glassrl.agents.common.export.symbolic import (
    Condition,
    Encoder,
    Real,
    Value,
    conjoin,
    create_constant,
    create_indicator,
    disjoin,
    get_constant,
    negate,
)
from glassrl.agents.common.export.writers import CodeWriter, PythonWriter

type Variables = dict[str, Value | list[Value]]

_RELATIONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS = {ast.Add: Encoder.add, ast.Sub: Encoder.subtract, ast.Mult: Encoder.multiply}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "divide": Encoder.divide,
    "power": Encoder.power,
    "round": Encoder.round,
}


def execute_symbolically(
    write_code: Callable[[CodeWriter], None],
    variables: Variables,
    encoder: Encoder,
    deadline: float,
) -> None:
    """Update ``variables`` with the effect of the statements that ``write_code`` emits.

    :param deadline: The ``time.monotonic()`` after which it raises ``TimeoutError``.
    """
    write_code(code := PythonWriter())
    statements = ast.parse("\n".join(code.body)).body
    _Executor(variables, encoder, deadline).execute_block(statements, True)


class _Executor:
    """Executes all branches in turn. An assignment takes effect where its ``guard`` holds."""

    def __init__(self, variables: Variables, encoder: Encoder, deadline: float) -> None:
        self._variables, self._encoder, self._deadline = variables, encoder, deadline
        self._has_returned: Condition = False

    def execute_block(self, statements: list[ast.stmt], guard: Condition) -> None:
        for statement in statements:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            if guard is not False:
                self._execute(statement, guard)

    def _execute(self, statement: ast.stmt, guard: Condition) -> None:
        encoder, is_reached = self._encoder, conjoin(guard, negate(self._has_returned))
        match statement:
            case ast.Assign([ast.Name(name)], ast.BinOp(ast.List([item]), ast.Mult(), size)):
                self._variables[name] = [self._evaluate(item)] * self._evaluate_index(size)
            case ast.Assign([target], value):
                array, key = self._locate(target)
                new = self._evaluate(value)
                is_declaration = isinstance(key, str) and key not in array
                array[key] = new if is_declaration else encoder.select(is_reached, new, array[key])
            case ast.AugAssign(target, ast.Add(), value):
                # One sum of conditional terms is easier to bound than nested conditional sums.
                array, key = self._locate(target)
                term = encoder.select(is_reached, self._evaluate(value), create_constant(0))
                array[key] = encoder.add(array[key], term)
            case ast.If():
                remaining: list[ast.stmt] = [statement]
                # A loop, since a chain of 1,000 rules would exceed the recursion limit.
                while len(remaining) == 1 and isinstance(branch := remaining[0], ast.If):
                    condition = self._evaluate_condition(branch.test)
                    self.execute_block(branch.body, conjoin(guard, condition))
                    remaining, guard = branch.orelse, conjoin(guard, negate(condition))
                self.execute_block(remaining, guard)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [stop]), body):
                for index in range(self._evaluate_index(stop)):
                    self._variables[name] = create_constant(index)
                    self.execute_block(body, guard)
            case ast.Return():
                self._has_returned = disjoin(self._has_returned, guard)
            case ast.Pass():
                pass
            case _:
                raise _create_unsupported_error(statement)

    def _locate(self, target: ast.expr) -> tuple[Any, str | int]:
        """The container that an assignment changes, and the key in it."""
        match target:
            case ast.Name(name):
                return self._variables, name
            case ast.Subscript(ast.Name(name), index) if name in self._variables:
                return self._variables[name], self._evaluate_index(index)
        raise _create_unsupported_error(target)

    def _evaluate_index(self, node: ast.expr) -> int:
        if (index := get_constant(self._evaluate(node))) is None:
            raise _create_unsupported_error(node)
        return int(index)

    def _evaluate_condition(self, node: ast.expr) -> Condition:
        match node:
            case ast.BoolOp(connective, operands):
                connect = conjoin if isinstance(connective, ast.And) else disjoin
                return connect(*map(self._evaluate_condition, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return negate(self._evaluate_condition(operand))
            case ast.Compare(left, [relation], [right]) if type(relation) in _RELATIONS:
                sides = self._evaluate(left), self._evaluate(right)
                return self._encoder.compare(_RELATIONS[type(relation)], *sides)
            case ast.Name(name) if isinstance(array := self._variables[name], list):
                return bool(array)
        return self._encoder.is_nonzero(self._evaluate(node))

    def _evaluate(self, node: ast.expr) -> Value:
        encoder, evaluate = self._encoder, self._evaluate
        match node:
            case ast.Constant(int() | float() as number):
                return create_constant(number)
            case ast.Name(name) if not isinstance(value := self._variables.get(name, []), list):
                return value
            case ast.Subscript(ast.Name(name), index) if isinstance(
                array := self._variables.get(name), list
            ) and isinstance(indices := evaluate(index), dict):
                return encoder.select_case(indices, lambda index: _get_item(array, index))
            case ast.UnaryOp(ast.USub(), operand):
                return encoder.multiply(create_constant(-1), evaluate(operand))
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
                return _OPERATORS[type(symbol)](encoder, evaluate(left), evaluate(right))
            case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
                return _FUNCTIONS[name](encoder, *map(evaluate, arguments))
            case ast.IfExp(test, if_true, if_false):
                condition = self._evaluate_condition(test)
                return encoder.select(condition, evaluate(if_true), evaluate(if_false))
            case ast.Compare(_, [relation]) if type(relation) in _RELATIONS:
                return create_indicator(self._evaluate_condition(node))
        raise _create_unsupported_error(node)


def _get_item(array: list[Value], index: Fraction) -> Value:
    """An index is out of range only on a path that isn't taken, such as after a ``return``."""
    if -len(array) <= index < len(array):
        return array[int(index)]
    return Real(z3.FreshReal(), undefined=True)


def _create_unsupported_error(node: ast.AST) -> ValueError:
    return ValueError(f"The solver can't encode the exported code {ast.unparse(node)[:80]!r}.")
