"""What every program parser shares: limits, quoting of names, and errors with a position."""

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches

MAX_PROGRAM_CHARACTERS = 200_000
#: A JSON string, which is how any name that isn't a plain word is written.
QUOTED_NAME = r'"(?:[^"\\\x00-\x1f]|\\["\\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z_0-9]*")


class ProgramError(ValueError):
    """Program text that can't be read or run. ``line`` and ``column`` count from 1."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(message if line is None else f"line {line}, column {column}: {message}")
        self.line, self.column = line, column


class StoredText(str):
    """Text that glassrl printed for a program that it had accepted. No size limit applies."""

    __slots__ = ()


def normalize_text(text: str) -> str:
    """Return ``text`` with plain line ends and no byte-order mark, or refuse it as too long."""
    if not isinstance(text, str):
        raise TypeError(f"Expected a program's text, got {type(text).__name__}.")
    if len(text) > MAX_PROGRAM_CHARACTERS and not isinstance(text, StoredText):
        raise ProgramError(
            f"the program has {len(text):,} characters; the limit is {MAX_PROGRAM_CHARACTERS:,}"
        )
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def format_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> str:
    """Report ``name`` as an unknown ``kind``, and suggest the closest of ``known``."""
    nearest = get_close_matches(name[:100], list(known), n=1, cutoff=0)
    return f"unknown {kind} {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else "")


def quote_name(name: str, keywords: Iterable[str] = ()) -> str:
    """Quote ``name`` unless it is an identifier that isn't in ``keywords``."""
    if _PLAIN_NAME.fullmatch(name) and name not in keywords:
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable())


def unquote_name(token: str) -> str:
    """Undo :func:`quote_name`."""
    return json.loads(token) if token.startswith('"') else token


def format_number(value: float) -> str:
    """The shortest text that reads back as exactly ``value``."""
    return repr(float(value) + 0.0).removesuffix(".0")


def round_significant(value: float, digits: int) -> float:
    """Round ``value`` to ``digits`` significant digits."""
    return float(f"{value:.{digits}g}")
