"""A BF++ program: its code, its bins and its text."""

import warnings
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.export.writers import CodeWriter
from glassrl.agents.common.program import Program, State
from glassrl.agents.common.text import ProgramError, format_number, quote_name
from glassrl.agents.scrum.actors import CodeBuffer, Interpreter
from glassrl.agents.scrum.languages.bfpp import machine
from glassrl.agents.scrum.languages.bfpp.bins import Bins
from glassrl.agents.scrum.languages.bfpp.export import MachineWriter

TOKEN_DESCRIPTIONS = {
    ">": "move right",
    "<": "move left",
    **{token: f"go to cell {cell}" for cell, token in enumerate("abcde")},
    "^": "go to the cell that the value names",
    "+": "add 1",
    "-": "subtract 1",
    "~": "negate",
    **{token: f"write {token}" for token in "01234"},
    "@": "write a random number from 0 to 4",
    "[": "while the value is above 0:",
    "]": "end of the loop",
    "!": "put the value on top of the action stack",
    ".": "put the value at the bottom of the action stack",
    ",": "end this step, and go on from here in the next",
}


def match_brackets(tokens: str) -> tuple[list[int], int | None]:
    """The index of each bracket's match, and the index of an unmatched bracket, if any."""
    bracket_matches, open_indices = [0] * len(tokens), []
    for index, token in enumerate(tokens):
        if token == "[":
            open_indices.append(index)
        elif token == "]":
            if not open_indices:
                return bracket_matches, index
            bracket_matches[index] = open_indices.pop()
            bracket_matches[bracket_matches[index]] = index
    return bracket_matches, open_indices[-1] if open_indices else None


class BFProgram(Program):
    """Tokens, and the bins that quantize their features.

    :param positions: For a program that a user has typed, each token's line and column. A fault in
        it is an error. Any other program finishes the episode on default actions, with a warning.
    """

    def __init__(
        self,
        tokens: str,
        bins: Bins,
        names: Sequence[str],
        actions: Actions,
        positions: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        self.tokens, self.bins, self.names, self.actions = tokens, bins, names, actions
        self._token_positions = positions
        self._bracket_matches, unmatched = match_brackets(tokens)
        self.is_valid = bool(tokens) and unmatched is None

    @property
    def size(self) -> int:
        return len(self.tokens)

    @cached_property
    def code(self) -> np.ndarray:
        return np.column_stack(
            [list(map(machine.TOKENS.index, self.tokens)), self._bracket_matches]
        )

    def __str__(self) -> str:
        lines = [
            f"bins {quote_name(name)}: {' '.join(map(format_number, edges))}"
            for name, edges in zip(self.names, self.bins.edges, strict=True)
            if edges is not None
        ]
        return "\n".join([self.tokens, *lines])

    def listing(self) -> str:
        """The same program with a token a line, and what each does. It reads back as well."""
        lines, depth = [], 0
        for token in self.tokens:
            depth -= token == "]"
            lines.append(f"{'  ' * depth + token:12} # {TOKEN_DESCRIPTIONS[token]}")
            depth += token == "["
        return "\n".join([*lines, *str(self).split("\n")[1:]])

    def initial_state(self, n: int) -> State:
        return (machine.create_memory(n, len(self.names)),)

    def act(self, features: np.ndarray, state: State | None) -> np.ndarray:
        assert state is not None
        values = self.run(features, state[0])
        faults = state[0][:, machine.FAULT]
        if faults.any():
            fault = self.create_fault_error(state[0][faults.argmax()])
            if self._token_positions is not None:
                raise fault
            warnings.warn(
                f"{fault}, and takes default actions until the episode ends", stacklevel=4
            )
        return values

    def run(self, features: np.ndarray, memories: np.ndarray) -> np.ndarray:
        bins, decoded = self.bins.array, get_decoding(self.actions)
        return machine.run_batch(self.code, bins, decoded, features, memories)

    def create_fault_error(self, memory: np.ndarray) -> ProgramError:
        index = min(int(memory[machine.POSITION]), self.size - 1)
        position = (1, index + 1) if self._token_positions is None else self._token_positions[index]
        message = machine.FAULT_MESSAGES[memory[machine.FAULT]]
        return ProgramError(f"the program {message}", *position)

    def explain(self, features: np.ndarray, state: State | None) -> str:
        assert state is not None
        memory, cells = state[0][0], np.zeros(len(features), np.int32)
        start, pointer = memory[machine.POSITION], memory[machine.POINTER]
        machine.write_observation(features, self.bins.array, cells)
        values = self.act(features[None], state)[0]
        lines = [
            f"cell {pointer + index} = {cells[index]}  from {quote_name(name)} = {value:.4g}"
            for index, (name, value) in enumerate(zip(self.names, features, strict=True))
        ]
        lines.append(f"ran {self.tokens[start : memory[machine.POSITION] or None] or 'nothing'}")
        lines.append(f"{memory[machine.DEPTH]} values stay on the action stack")
        return "\n".join([*lines, f"-> {self.actions.format_values(values)}"])

    def write_code(self, code: CodeWriter) -> None:
        MachineWriter(code, self.code, len(self.names)).write(self.bins, get_decoding(self.actions))


class BFInterpreter(Interpreter):
    """Runs a BF++ machine in each sub-env."""

    def __init__(self, n_envs: int, feature_count: int, actions: Actions) -> None:
        super().__init__(n_envs)
        self._codes = CodeBuffer(n_envs, (2,), np.int64)
        self._edges = np.zeros((n_envs, feature_count, machine.LEVEL_COUNT - 1))
        self._memories = machine.create_memory(n_envs, feature_count)
        self._decoding = get_decoding(actions)
        self._programs: dict[int, BFProgram] = {}

    def load(self, env_index: int, program: Program) -> None:
        assert isinstance(program, BFProgram)
        self._codes.load(env_index, program.code)
        self._programs[env_index], self._edges[env_index] = program, program.bins.array
        self._memories[env_index] = 0

    def act(self, features: np.ndarray, env_indices: np.ndarray, values: np.ndarray) -> None:
        machines = self._edges, self._decoding, self._memories
        codes = self._codes.rows, self._codes.lengths
        machine.run_envs(*codes, *machines, features, env_indices, values)

    def fault(self, env_index: int) -> ProgramError | None:
        memory = self._memories[env_index]
        return (
            self._programs[env_index].create_fault_error(memory) if memory[machine.FAULT] else None
        )


@cache
def get_decoding(actions: Actions) -> np.ndarray:
    """A row (default, low, stride, level count) for each component of the action."""
    span, ones = actions.high - actions.low, np.ones(len(actions))
    if actions.integer:  # The machine's cells have 32 bits.
        return np.column_stack([actions.default, actions.low, ones, np.minimum(span + 1, 2**31)])
    stride = span / (machine.LEVEL_COUNT - 1)
    return np.column_stack([actions.default, actions.low, stride, ones * machine.LEVEL_COUNT])
