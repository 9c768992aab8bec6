"""The compiled BF++ machine.

A machine's whole memory is one row of integers: registers, then the tape, then the action stack,
which is a ring buffer. Code is rows of (token, index of the matching bracket).
"""

import numpy as np

from glassrl.wrappers.compilation import compiled

TOKENS = "><abcde^+-~01234@[]!.,"
RIGHT, LEFT, GO_FIRST, GO_LAST, GO_TO_VALUE, ADD, SUBTRACT, NEGATE = map(TOKENS.index, "><ae^+-~")
WRITE_FIRST, WRITE_LAST, RANDOM, OPEN, CLOSE, PUSH, QUEUE, PAUSE = map(TOKENS.index, "04@[]!.,")
POSITION, POINTER, BOTTOM, DEPTH, SEED, FAULT, TAPE = range(7)
FAULT_MESSAGES = (
    "",
    "runs too long in one step",
    "runs off the tape",
    "overflows the action stack",
)
NO_FAULT, TOKEN_LIMIT, TAPE_OVERRUN, STACK_OVERFLOW = range(len(FAULT_MESSAGES))
LEVEL_COUNT = 5
MAX_TOKENS_PER_STEP = 4_096
#: The tape has this many cells, plus one for each feature.
EXTRA_CELL_COUNT = 256
STACK_SIZE = 2_048
# Larger integer features are clipped, to leave room in a 32-bit cell.
MAX_INPUT = 1e9
# The generator behind `@`: Park and Miller's, which exported code can repeat exactly.
MULTIPLIER, MODULUS = 48_271, 2**31 - 1


def create_memory(machine_count: int, feature_count: int) -> np.ndarray:
    return np.zeros((machine_count, TAPE + EXTRA_CELL_COUNT + feature_count + STACK_SIZE), np.int32)


@compiled
def write_observation(features: np.ndarray, edges: np.ndarray, cells: np.ndarray) -> None:
    """Write bin numbers. A feature whose first edge is NaN is an integer, and has no bins."""
    for feature in range(len(features)):
        if np.isnan(edges[feature, 0]):
            cells[feature] = int(min(max(features[feature], -MAX_INPUT), MAX_INPUT))
        else:
            cells[feature] = 0
            for edge in edges[feature]:
                cells[feature] += features[feature] >= edge


@compiled
def execute_tokens(code: np.ndarray, memory: np.ndarray) -> int:
    """Run tokens until the step ends, and return the fault if there is one."""
    tape, stack = memory[TAPE:-STACK_SIZE], memory[-STACK_SIZE:]
    for _ in range(MAX_TOKENS_PER_STEP):
        position, pointer = memory[POSITION], memory[POINTER]
        if position == len(code):
            memory[POSITION] = 0
            return NO_FAULT
        token, value = code[position, 0], tape[pointer]
        if token == RIGHT:
            pointer += 1
        elif token == LEFT:
            pointer = max(pointer - 1, 0)
        elif token <= GO_LAST:
            pointer = token - GO_FIRST
        elif token == GO_TO_VALUE:
            pointer = value if value >= 0 else pointer
        elif token <= NEGATE:
            tape[pointer] = -value if token == NEGATE else value + (1 if token == ADD else -1)
        elif token <= WRITE_LAST:
            tape[pointer] = token - WRITE_FIRST
        elif token == RANDOM:
            memory[SEED] = (memory[SEED] + 1) * MULTIPLIER % MODULUS
            tape[pointer] = memory[SEED] % LEVEL_COUNT
        elif token <= CLOSE:
            if (value > 0) == (token == CLOSE):
                position = code[position, 1]
        elif token <= QUEUE:
            if memory[DEPTH] == STACK_SIZE:
                return STACK_OVERFLOW
            if token == QUEUE:
                memory[BOTTOM] = (memory[BOTTOM] - 1) % STACK_SIZE
            stack[(memory[BOTTOM] + memory[DEPTH] * (token == PUSH)) % STACK_SIZE] = value
            memory[DEPTH] += 1
        if pointer >= len(tape):
            return TAPE_OVERRUN
        memory[POSITION], memory[POINTER] = position + 1, pointer
        if token == PAUSE:
            return NO_FAULT
    return TOKEN_LIMIT


@compiled
def run_step(
    code: np.ndarray,
    edges: np.ndarray,
    decoding: np.ndarray,
    features: np.ndarray,
    memory: np.ndarray,
    values: np.ndarray,
) -> None:
    """Observe, run and act. ``decoding`` has a row (default, low, stride, levels) a component."""
    cells = memory[TAPE + memory[POINTER] : -STACK_SIZE]
    if not memory[FAULT] and len(cells) < len(features):
        memory[FAULT] = TAPE_OVERRUN
    if not memory[FAULT]:
        write_observation(features, edges, cells)
        memory[FAULT] = execute_tokens(code, memory)
    has_action = not memory[FAULT] and memory[DEPTH] >= len(values)
    memory[DEPTH] -= len(values) * has_action
    for component in range(len(values)):
        default, low, stride, levels = decoding[component]
        popped = memory[(memory[BOTTOM] + memory[DEPTH] + component) % STACK_SIZE - STACK_SIZE]
        values[component] = low + popped % int(levels) * stride if has_action else default


@compiled
def run_batch(
    code: np.ndarray,
    edges: np.ndarray,
    decoding: np.ndarray,
    features: np.ndarray,
    memories: np.ndarray,
) -> np.ndarray:
    """A step of each machine, or with a single machine, a step for each row of features."""
    values = np.empty((len(features), len(decoding)))
    for row in range(len(features)):
        run_step(code, edges, decoding, features[row], memories[row % len(memories)], values[row])
    return values


@compiled
def run_envs(
    codes: np.ndarray,
    lengths: np.ndarray,
    edges: np.ndarray,
    decoding: np.ndarray,
    memories: np.ndarray,
    features: np.ndarray,
    env_indices: np.ndarray,
    values: np.ndarray,
) -> None:
    for env_index in env_indices:
        code = codes[env_index, : lengths[env_index]]
        env_edges, memory = edges[env_index], memories[env_index]
        run_step(code, env_edges, decoding, features[env_index], memory, values[env_index])
