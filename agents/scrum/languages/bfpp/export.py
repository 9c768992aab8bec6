"""The BF++ machine as exported code. It must match the kernels in ``machine``."""

import numpy as np

from glassrl.agents.common.export.writers import CodeWriter
from glassrl.agents.scrum.languages.bfpp import machine
from glassrl.agents.scrum.languages.bfpp.bins import Bins


class MachineWriter:
    """Writes the code that runs ``program``, which is rows of (token, matching bracket)."""

    def __init__(self, code: CodeWriter, program: np.ndarray, feature_count: int) -> None:
        self.code, self.program = code, program
        self.cell_count = machine.EXTRA_CELL_COUNT + feature_count
        self.position, self.pointer, self.bottom, self.depth, self.seed, self.faulted = (
            f"{code.memory(name, 1)}[0]"
            for name in ("position", "pointer", "bottom", "depth", "seed", "faulted")
        )
        self.tape = code.memory("tape", self.cell_count)
        self.stack = code.memory("stack", machine.STACK_SIZE)
        self.value = f"{self.tape}[{self.pointer}]"

    def write(self, bins: Bins, decoding: np.ndarray) -> None:
        code = self.code
        for component, default in enumerate(decoding[:, 0].tolist()):
            code.assign(f"action[{component}]", default)
        self._write_fault_check(
            code.any_of([self.faulted, f"{self.pointer} > {machine.EXTRA_CELL_COUNT}"])
        )
        for feature, edges in enumerate(bins.edges):
            self._write_observation(
                f"{self.tape}[{self.pointer} + {feature}]", f"x[{feature}]", edges
            )
        self._write_loop()
        with code.when(f"{self.depth} >= {len(decoding)}"):
            code.statement(f"{self.depth} -= {len(decoding)}")
            for component, (_, low, stride, levels) in enumerate(decoding.tolist()):
                level = code.modulo(
                    self._format_stack_item(f"{self.depth} + {component}"), int(levels)
                )
                code.assign(f"action[{component}]", f"{low} + {level} * {stride}")

    def _write_observation(self, cell: str, feature: str, edges: tuple[float, ...] | None) -> None:
        code, limit = self.code, machine.MAX_INPUT
        if edges is not None:
            code.assign(cell, " + ".join(["0", *(f"({feature} >= {edge!r})" for edge in edges)]))
            return
        with code.when(f"{feature} > {limit}"):
            code.assign(cell, int(limit))
        with code.otherwise(f"{feature} < {-limit}"):
            code.assign(cell, -int(limit))
        with code.otherwise():
            code.assign(cell, code.truncate(feature))

    def _write_loop(self) -> None:
        code = self.code
        tokens = code.table("TOKENS", self.program[:, 0])
        code.declare("executed", 0, integer=True)
        with code.repeat_while("1"):
            self._write_fault_check(f"executed == {machine.MAX_TOKENS_PER_STEP}")
            code.statement("executed += 1")
            with code.when(f"{self.position} == {len(self.program)}"):
                code.assign(self.position, 0)
                code.leave_loop()
            code.declare("token", f"{tokens}[{self.position}]", integer=True)
            code.statement(f"{self.position} += 1")
            for token in np.unique(self.program[:, 0]):
                with code.when(f"token == {token}"):
                    code.comment(machine.TOKENS[token])
                    self._write_token(machine.TOKENS[token])
            self._write_fault_check(f"{self.pointer} >= {self.cell_count}")

    def _write_token(self, token: str) -> None:
        code, pointer, value = self.code, self.pointer, self.value
        if token in "abcde":
            code.assign(pointer, "abcde".index(token))
        elif token in "><":
            code.statement(f"{pointer} += 1" if token == ">" else f"{pointer} -= {pointer} > 0")
        elif token == "^":
            with code.when(f"{value} >= 0"):
                code.assign(pointer, value)
        elif token in "+-~01234":
            changes = {"+": f"{value} + 1", "-": f"{value} - 1", "~": f"-{value}"}
            code.assign(value, changes.get(token, token))
        elif token == "@":
            code.assign(self.seed, f"({self.seed} + 1) * {machine.MULTIPLIER} % {machine.MODULUS}")
            code.assign(value, f"{self.seed} % {machine.LEVEL_COUNT}")
        elif token in "[]":
            bracket_matches = code.table("PARTNERS", self.program[:, 1])
            with code.when(f"{value} {'<=' if token == '[' else '>'} 0"):
                code.assign(self.position, f"{bracket_matches}[{self.position} - 1] + 1")
        elif token in "!.":
            self._write_fault_check(f"{self.depth} == {machine.STACK_SIZE}")
            if token == ".":
                code.assign(self.bottom, code.modulo(f"{self.bottom} - 1", machine.STACK_SIZE))
            code.assign(self._format_stack_item(self.depth if token == "!" else "0"), value)
            code.statement(f"{self.depth} += 1")
        else:
            code.leave_loop()

    def _format_stack_item(self, depth: str) -> str:
        return f"{self.stack}[({self.bottom} + {depth}) % {machine.STACK_SIZE}]"

    def _write_fault_check(self, condition: str) -> None:
        with self.code.when(condition):
            self.code.assign(self.faulted, 1)
            self.code.finish()
