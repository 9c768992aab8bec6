"""The writer of C99, in double or single precision, and the identifiers that it exports."""

import re
import textwrap
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from glassrl.agents.common.export.writers import INDENT, SYNTAX, CodeWriter

#: C99 guarantees 4,095 characters in a line.
LINE_WIDTH = 100
MAX_PREFIX_LENGTH = 40
MAX_CONSTANT_NAME_LENGTH = 40
DEFAULT_PREFIX = "policy"
_PREFIX = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")
_FLOAT_LITERAL = re.compile(
    r"(?P<before>[<>]=? )?(?<![\w.])"
    r"(?P<value>-?(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+))"
    r"(?![\w.])(?=(?P<after> [<>]=? )?)"
)
#: The rounding direction of ``t`` that preserves ``x OP t`` for every float32 ``x``.
_ROUNDING_DIRECTIONS = {"> ": -1, "<= ": -1, "< ": 1, ">= ": 1}
_ROUNDING_DIRECTIONS |= {" < ": -1, " >= ": -1, " > ": 1, " <= ": 1}  # For ``t OP x``.


class CWriter(CodeWriter):
    """Writes C99 that allocates nothing and calls no library function but ``pow``.

    :param dtype: ``"float64"`` or ``"float32"``.
    :param symbol_prefix: The start of each identifier at file scope.
    """

    def __init__(self, dtype: DTypeLike = "float64", symbol_prefix: str = DEFAULT_PREFIX) -> None:
        super().__init__()
        if dtype not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")
        if not _PREFIX.fullmatch(str(symbol_prefix)) or len(symbol_prefix) > MAX_PREFIX_LENGTH:
            raise ValueError(
                f"symbol_prefix must be at most {MAX_PREFIX_LENGTH} ASCII letters, digits and "
                f"single inner underscores, starting with a letter, not {symbol_prefix!r}."
            )
        self.prefix, self.is_single_precision = symbol_prefix, np.dtype(dtype) == np.float32
        self.float_type = "float" if self.is_single_precision else "double"
        #: From this magnitude on, every value of ``float_type`` is an integer.
        self.integer_threshold = 2.0 ** np.finfo(np.dtype(dtype)).nmant
        self.syntax = {key: c.replace("double", self.float_type) for key, (_, c) in SYNTAX.items()}
        if self.is_single_precision:
            # libgcc converts a float to a 64-bit integer by way of a double.
            self.syntax |= {"integer": "long {}", "truncate": "(long)({})", "power": "powf({}, {})"}

    @property
    def state_type(self) -> str:
        """The name of the struct that holds an episode's memory."""
        words = [word[0].upper() + word[1:] for word in self.prefix.split("_")]
        return "".join(words).removesuffix("Policy") + "Policy"

    def table(self, name: str, values: np.ndarray) -> str:
        return super().table(f"{self.prefix}_table_{name.lower()}", values)

    def round_in_place(self, variable: str) -> None:
        limit = self.integer_threshold
        with self.when(f"{variable} > -{limit} && {variable} < {limit}"):
            self.declare("whole", self.truncate(variable), integer=True)
            self.declare("rest", f"{variable} - ({self.float_type})whole")
            self.declare("distance", "rest < 0 ? -rest : rest")
            with self.when("distance > 0.5 || (distance == 0.5 && whole % 2)"):
                self.statement("whole += rest > 0 ? 1 : -1")
            self.assign(variable, f"({self.float_type})whole")

    def as_comment(self, text: str) -> str:
        parts = textwrap.wrap(text, LINE_WIDTH, subsequent_indent=2 * INDENT)
        return "\n".join(map(super().as_comment, parts or [""]))

    def format_code(self, text: str) -> str:
        """Convert the float literals of a line of code to ``float_type``, and wrap the line."""
        if text.lstrip().startswith("/*"):
            return text
        if self.is_single_precision:
            text = _FLOAT_LITERAL.sub(_convert_to_float32, text)
        indent = " " * (len(text) - len(text.lstrip())) + 2 * INDENT
        return textwrap.fill(
            text,
            LINE_WIDTH,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )

    def _format_comment(self, text: str) -> str:
        escaped = text.replace("*/", "* /").replace("/*", "/ *").replace("??", "? ? ")
        return f"/* {escaped} */"

    def _close_block(self, lines: list[str]) -> None:
        self._add_line("}")


def create_constant_names(names: Iterable[str]) -> list[str]:
    """A distinct upper-case identifier suffix for each of ``names``."""
    identifiers: dict[str, None] = {}
    for index, name in enumerate(names):
        words = re.findall(r"[A-Za-z0-9]+", name[:MAX_CONSTANT_NAME_LENGTH])
        identifier = "_".join(words).upper() or str(index)
        while identifier in identifiers:
            identifier += f"_{index}"
        identifiers[identifier] = None
    return list(identifiers)


def _convert_to_float32(match: re.Match[str]) -> str:
    value = float(match["value"])
    if abs(value) > float(np.finfo(np.float32).max):
        raise ValueError(f"The constant {value:g} overflows float32. Use dtype='float64'.")
    rounded = np.float32(value)
    direction = _ROUNDING_DIRECTIONS.get(match["before"] or match["after"], 0)
    if direction * (value - float(rounded)) > 0:
        rounded = np.nextafter(rounded, np.float32(direction * np.inf))
    return f"{match['before'] or ''}{rounded!s}f"
