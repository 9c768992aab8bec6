"""Removes BF++ tokens that have no effect (equation 18 of the paper)."""

import re

from glassrl.agents.scrum.languages.bfpp.program import match_brackets

# `<>` isn't here, since it moves the pointer from cell 0, nor is `@`, which advances the generator.
_NO_OP = re.compile(r"\+-|-\+|~~|><|[-+~0-4](?=[0-4@])|[<>a-e^](?=[a-e])")
# A loop that starts where the value can't be above 0.
_DEAD_LOOP = re.compile(r"(?<=[0\]])\[")


def prune(tokens: str) -> str:
    """Remove no-ops and dead loops. Actions are equal in any episode without a fault."""
    if match_brackets(tokens)[1] is not None:
        return tokens
    while (pruned := _remove_dead_loop(_NO_OP.sub("", tokens))) and pruned != tokens:
        tokens = pruned
    return tokens


def _remove_dead_loop(tokens: str) -> str:
    if (loop := _DEAD_LOOP.search(tokens)) is None:
        return tokens
    return tokens[: loop.start()] + tokens[match_brackets(tokens)[0][loop.start()] + 1 :]
