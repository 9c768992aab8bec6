"""Splits a formula's text into tokens."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from glassrl.agents.common.text import QUOTED_NAME, ProgramError, StoredText, normalize_text

#: The limit on parentheses, calls, powers, conditional expressions and blocks within one another.
MAX_NESTING_DEPTH = 20
FORMS = (
    "A line is `action = sum`, `action += sum`, `if condition:`, `a if condition else b` or "
    "`argmax(a: sum, b: sum, ...)`, and a sum is like `0.5 - 2*x**2 + max(y - 3, 0)/z`."
)
_MINUS_SIGNS = "\N{MINUS SIGN}\N{EN DASH}\N{NON-BREAKING HYPHEN}"
_ASCII_SYMBOLS = str.maketrans(
    dict.fromkeys(_MINUS_SIGNS, "-")
    | dict.fromkeys("\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}\N{DOT OPERATOR}", "*")
    | {"÷": "/", "≥": ">=", "≤": "<=", "≠": "!="}
)
_TOKEN = re.compile(
    rf"(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+{_MINUS_SIGNS}]?[0-9]+)?)"
    rf"|(?P<name>[^\W\d]\w*|{QUOTED_NAME})|(?P<comment>#.*)"
    rf"|(?P<symbol>\*\*|[-+<>=!{_MINUS_SIGNS}]=|\S)"
)


class Token(NamedTuple):
    """``kind`` is number, name, symbol or end. Only a line's first token has an ``indent``."""

    kind: str
    text: str
    line: int
    column: int
    indent: str | None

    def create_error(self, message: str) -> ProgramError:
        return ProgramError(message, self.line, self.column)


class TokenStream:
    """The tokens of a text, and the parser's position and nesting depth in them."""

    def __init__(self, text: str) -> None:
        self._tokens: list[Token] = []
        for line_number, line in enumerate(normalize_text(text).split("\n"), 1):
            for index, match in enumerate(_TOKEN.finditer(line)):
                if (kind := str(match.lastgroup)) != "comment":
                    word = match[0] if kind == "name" else match[0].translate(_ASCII_SYMBOLS)
                    indent = None if index else line[: match.start()]
                    self._tokens.append(Token(kind, word, line_number, match.start() + 1, indent))
        last = self._tokens[-1] if self._tokens else Token("end", "", 1, 1, "")
        self._tokens += [Token("end", "", last.line, last.column + len(last.text), "")] * 2
        self._index = self._depth = 0
        self._is_limited = not isinstance(text, StoredText)

    def peek(self, offset: int = 0) -> Token:
        return self._tokens[self._index + offset]

    def accept(self, *texts: str) -> Token | None:
        """Consume the next token if it is one of ``texts``."""
        return self.advance() if self.peek().text in texts else None

    def expect(self, text: str) -> Token:
        if self.peek().text != text:
            raise self.create_syntax_error(repr(text))
        return self.advance()

    def advance(self) -> Token:
        self._index += 1
        return self._tokens[self._index - 1]

    @contextmanager
    def nest(self) -> Iterator[None]:
        self._depth += 1
        self.check_depth(self._depth)
        yield
        self._depth -= 1

    def check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING_DEPTH and self._is_limited:
            raise self.peek().create_error(f"the limit on nesting is {MAX_NESTING_DEPTH} levels")

    def create_syntax_error(self, expected: str) -> ProgramError:
        previous, token = self.peek(-1), self.peek()
        ends_operand = previous.kind in ("number", "name") or previous.text == ")"
        starts_operand = token.kind in ("number", "name") or token.text == "("
        is_keyword = {previous.text, token.text} & {"if", "else", "elif"}
        if token.kind == "end":
            problem = f"the text ends too soon: expected {expected}"
        elif ends_operand and starts_operand and token.indent is None and not is_keyword:
            pair = f"{previous.text[:40]!r} and {token.text[:40]!r}"
            problem = f"expected an operator such as * between {pair}"
        else:
            hint = "** for a power" if token.text == "^" else expected
            problem = f"unexpected {token.text[:40]!r}: expected {hint}"
        return token.create_error(f"{problem}. {FORMS}")
