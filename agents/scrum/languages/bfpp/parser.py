"""Reads the text of a BF++ program."""

import math
import re
from collections.abc import Sequence

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.text import (
    QUOTED_NAME,
    ProgramError,
    format_unknown_name_error,
    normalize_text,
    unquote_name,
)
from glassrl.agents.scrum.languages.bfpp.bins import Bins
from glassrl.agents.scrum.languages.bfpp.machine import LEVEL_COUNT, TOKENS
from glassrl.agents.scrum.languages.bfpp.program import BFProgram, match_brackets
from glassrl.wrappers.renamed_features import get_current_name

_BINS = re.compile(rf"\s*bins\s*(?P<name>\w+|{QUOTED_NAME})\s*:(?P<edges>[^#]*)")


def parse_bfpp(text: str, bins: Bins, names: Sequence[str], actions: Actions) -> BFProgram:
    """A feature that has no ``bins`` line keeps its edges from ``bins``."""
    edges, features = list(bins.edges), {name: index for index, name in enumerate(names)}
    tokens, positions = [], []
    for row, line in enumerate(normalize_text(text).split("\n"), 1):
        if match := _BINS.match(line):
            name = get_current_name(unquote_name(match["name"]), names)
            column = match.start("name") + 1
            if name not in features:
                raise ProgramError(format_unknown_name_error("feature", name, names), row, column)
            edges[features[name]] = _parse_edges(match["edges"], row, match.start("edges") + 1)
            continue
        for column, token in enumerate(line.partition("#")[0], 1):
            if token in TOKENS:
                tokens.append(token)
                positions.append((row, column))
            elif not token.isspace():
                forms = f"A line has tokens from {TOKENS} or is like `bins x: -1 0 1`."
                raise ProgramError(f"unexpected {token!r}. {forms}", row, column)
    if not tokens:
        raise ProgramError("the program has no tokens", 1, 1)
    code = "".join(tokens)
    if (unmatched := match_brackets(code)[1]) is not None:
        raise ProgramError(f"this {code[unmatched]!r} has no partner", *positions[unmatched])
    return BFProgram(code, Bins(tuple(edges)), names, actions, positions)


def _parse_edges(text: str, row: int, column: int) -> tuple[float, ...]:
    try:
        edges = [float(word) for word in text.replace(", ", " ").split()]
    except ValueError:
        edges = []
    if (
        not 0 < len(edges) < LEVEL_COUNT
        or edges != sorted(edges)
        or not all(map(math.isfinite, edges))
    ):
        raise ProgramError(f"expected 1 to {LEVEL_COUNT - 1} numbers in rising order", row, column)
    return tuple(edges)
