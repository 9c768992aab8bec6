"""The interface through which a program emits its statements, and its Python implementation."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from types import MappingProxyType

import numpy as np

INDENT = "    "
#: The format string of each construct, in Python and in C.
SYNTAX = {
    "if": ("if {}:", "if ({}) {{"),
    "elif": ("elif {}:", "else if ({}) {{"),
    "else": ("else:", "else {{"),
    "while": ("while {}:", "while ({}) {{"),
    "for": ("for {} in range({}):", "for (long {0} = 0; {0} < {1}; {0}++) {{"),
    "statement": ("{}", "{};"),
    "used": ("", "(void){}"),
    "member": ("self.{}", "policy->{}"),
    "integer": ("{}", "long long {}"),
    "float": ("{}", "double {}"),
    "array": ("{} = [0.0] * {}", "double {}[{}] = {{0}}"),
    "float_table": ("{} = [{}]", "static const double {}[] = {{{}}};"),
    "integer_table": ("{} = [{}]", "static const long {}[] = {{{}}};"),
    "and": (" and ", " && "),
    "or": (" or ", " || "),
    "not": ("not ({})", "!({})"),
    "operand": ("{}", "({})"),
    "true": ("True", "1"),
    "false": ("False", "0"),
    "select": ("({1} if {0} else {2})", "({0} ? {1} : {2})"),
    "divide": ("divide({}, {})", "(({}) / (double)({}))"),
    "power": ("power({}, {})", "pow({}, {})"),
    "truncate": ("int({})", "(long long)({})"),
    "modulo": ("(({}) % {})", "((({0}) % {1} + {1}) % {1})"),
}


class CodeWriter(ABC):
    """Collects the body of an exported policy's ``act``.

    Expressions are strings in the syntax that both targets share: numbers, names, indexing,
    parentheses, ``+ - *`` and comparisons. The methods emit everything else.
    """

    syntax: Mapping[str, str]

    def __init__(self) -> None:
        self.body: list[str] = []
        self.tables: dict[str, str] = {}
        self.memories: dict[str, int] = {}
        #: The helper functions that the body calls.
        self.functions: set[str] = set()
        self._depth = 0

    def when(self, condition: str) -> AbstractContextManager[None]:
        """Open an ``if`` block."""
        return self._open_block("if", condition)

    def otherwise(self, condition: str | None = None) -> AbstractContextManager[None]:
        """Open an ``else`` block, or with a condition an ``else if`` block."""
        return self._open_block("else" if condition is None else "elif", condition)

    def repeat_while(self, condition: str) -> AbstractContextManager[None]:
        return self._open_block("while", condition)

    def count(self, variable: str, stop: int | str) -> AbstractContextManager[None]:
        """Open a loop in which ``variable`` runs from 0 to ``stop - 1``."""
        return self._open_block("for", variable, stop)

    def statement(self, text: str) -> None:
        self._add_line(self._format("statement", text))

    def assign(self, target: str, value: str | float) -> None:
        self.statement(f"{target} = {value}")

    def declare(self, name: str, value: str | float, integer: bool = False) -> None:
        """Declare a variable of the current block."""
        self.assign(self._format("integer" if integer else "float", name), value)

    def declare_array(self, name: str, size: int) -> None:
        """Declare an array of floats of the current block, all 0."""
        self.statement(self._format("array", name, size))

    def mark_as_used(self, variable: str) -> None:
        """Prevent a compiler's warning if the program never reads ``variable``."""
        if self.syntax["used"]:
            self.statement(self._format("used", variable))

    def leave_loop(self) -> None:
        self.statement("break")

    def finish(self) -> None:
        """Return with the current value of ``action``."""
        self.statement("return")

    def comment(self, text: str) -> None:
        for line in self.as_comment(text).split("\n"):
            self._add_line(line)

    def as_comment(self, text: str) -> str:
        """A comment, which no ``text`` can terminate."""
        return self._format_comment("".join(c if c.isprintable() else " " for c in text).rstrip())

    def memory(self, name: str, size: int) -> str:
        """Declare 64-bit integers that persist for an episode, initially 0. Return their name."""
        self.memories[name] = size
        return self._format("member", name)

    def table(self, name: str, values: np.ndarray) -> str:
        """Declare a constant one-dimensional array of integers or floats. Return its name."""
        values = np.asarray(values).ravel()
        integer = values.dtype.kind != "f"
        items = ", ".join(str(int(value)) if integer else repr(float(value)) for value in values)
        self.tables[name] = self._format(
            "integer_table" if integer else "float_table", name, items or 0
        )
        return name

    def all_of(self, conditions: Iterable[str]) -> str:
        return self.syntax["and"].join(conditions) or self.syntax["true"]

    def any_of(self, conditions: Iterable[str]) -> str:
        operands = [self._format("operand", condition) for condition in conditions]
        return f"({self.syntax['or'].join(operands) or self.syntax['false']})"

    def negate(self, condition: str) -> str:
        return self._format("not", condition)

    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return self._format("select", condition, if_true, if_false)

    def divide(self, dividend: str, divisor: str) -> str:
        """IEEE 754 division: a divisor of 0 gives infinity or NaN."""
        self.functions.add("divide")
        return self._format("divide", dividend, divisor)

    def power(self, base: str, exponent: str) -> str:
        """C's ``pow``, which gives infinity or NaN where Python's ``**`` would raise."""
        self.functions.add("power")
        return self._format("power", base, exponent)

    def truncate(self, value: str) -> str:
        """``value`` as an integer, rounded towards 0."""
        return self._format("truncate", value)

    def modulo(self, value: str, divisor: int | str) -> str:
        """The remainder of a floored division of integers."""
        return self._format("modulo", value, divisor)

    def is_valid_choice(self, output: int | str) -> str:
        """A condition: there is no action mask, or it is true at index ``output``."""
        return self.any_of([self.negate("action_mask"), f"action_mask[{output}]"])

    @abstractmethod
    def round_in_place(self, variable: str) -> None:
        """Round a finite float to the nearest integer, and a half to the even one."""

    @abstractmethod
    def _format_comment(self, text: str) -> str: ...

    @abstractmethod
    def _close_block(self, lines: list[str]) -> None: ...

    def _format(self, construct: str, *arguments: object) -> str:
        return self.syntax[construct].format(*arguments)

    def _add_line(self, text: str) -> None:
        self.body.append(INDENT * self._depth + text)

    @contextmanager
    def _open_block(self, construct: str, *arguments: object) -> Iterator[None]:
        self._add_line(self._format(construct, *arguments))
        start, self._depth = len(self.body), self._depth + 1
        yield
        self._depth -= 1
        self._close_block(self.body[start:])


class PythonWriter(CodeWriter):
    """Writes Python that needs no import."""

    syntax = MappingProxyType({construct: python for construct, (python, _) in SYNTAX.items()})

    def round_in_place(self, variable: str) -> None:
        self.assign(variable, f"round({variable})")

    def _format_comment(self, text: str) -> str:
        return f"# {text}".rstrip()

    def _close_block(self, lines: list[str]) -> None:
        if all(line.lstrip().startswith("#") for line in lines):
            self._add_line(f"{INDENT}pass")
