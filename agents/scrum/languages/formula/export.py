"""A formula's kernel code as exported statements. They must match the kernels."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby

import numpy as np

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.export.writers import CodeWriter
from glassrl.agents.scrum.languages.formula import kernels
from glassrl.agents.scrum.languages.formula.compiler import ONE

INFIX_OPERATORS = {
    kernels.ADD: "+",
    kernels.GREATER: ">",
    kernels.GREATER_EQUAL: ">=",
    kernels.EQUAL: "==",
}


def write_outputs(code: CodeWriter, instructions: np.ndarray, output_count: int) -> None:
    """Write ``kernels.add_outputs``. Features and constants are inlined."""
    rows = [(*map(int, row[:-1]), row[-1]) for row in instructions.tolist()]
    registers: list[str] = []

    def format_product(value: float, *operands: int) -> str:
        return " * ".join([repr(value), *(registers[index] for index in operands if index != ONE)])

    for opcode, a, b, c, _, value in rows:
        if opcode == kernels.LOAD:
            registers.append(f"(x[{a}] - {value!r})" if value else f"x[{a}]")
        elif opcode == kernels.CONSTANT:
            registers.append(repr(value))
        elif opcode != kernels.ACCUMULATE:
            if opcode == kernels.MULTIPLY:
                expression = format_product(value, a, b)
            elif opcode == kernels.SELECT:
                expression = code.select(registers[c], registers[a], registers[b])
            elif opcode in INFIX_OPERATORS:
                expression = f"{registers[a]} {INFIX_OPERATORS[opcode]} {registers[b]}"
            else:
                function = code.divide if opcode == kernels.DIVIDE else code.power
                expression = function(registers[a], registers[b])
            registers.append(f"r{len(registers)}")
            code.declare(registers[-1], expression)
    code.declare_array("output", output_count)
    for switch, terms in groupby(rows[len(registers) :], key=lambda row: row[3]):
        with nullcontext() if switch == ONE else code.when(registers[switch]):
            for _, a, b, _, output, value in terms:
                code.statement(f"output[{output}] += {format_product(value, a, b)}")


def write_action(code: CodeWriter, actions: Actions, tie_order: Sequence[int]) -> None:
    """Write ``kernels.select_action``."""
    if actions.discrete:
        code.declare("best", -1, integer=True)
    for component, first in enumerate(actions.offsets[:-1]):
        target = f"action[{component}]"
        low, high = float(actions.low[component]), float(actions.high[component])
        if actions.discrete:
            code.assign("best", -1)
            for output in tie_order[first : actions.offsets[component + 1]]:
                is_better = code.any_of(["best < 0", f"output[{output}] > output[best]"])
                with code.when(code.all_of([code.is_valid_choice(output), is_better])):
                    code.assign("best", output)
            code.assign(target, f"{low} + (best - {first})")
            continue
        code.assign(target, float(actions.default[component]))  # NaN fails every test below.
        with code.when(f"output[{first}] >= {high}"):
            code.assign(target, high)
        with code.otherwise(f"output[{first}] <= {low}"):
            code.assign(target, low)
        with code.otherwise(f"output[{first}] > {low}"):
            code.assign(target, f"output[{first}]")
            if actions.integer:
                code.round_in_place(target)
