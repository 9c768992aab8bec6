"""The compiled interpreter of formulas.

Code is rows of (opcode, a, b, c, output, value). Row ``i`` writes register ``i``, and ``a``, ``b``
and ``c`` are earlier registers. Arithmetic follows IEEE 754, and never raises.

``layout`` has a row (first output, choices, low, high, integer) for each component of the action;
a component that isn't discrete has 0 choices. ``tie_order`` lists each component's outputs, the
winner of a tie first. It and ``action_masks`` may be None, for which numba compiles a version
without them.
"""

import numpy as np

from glassrl.wrappers.compilation import compiled

ACCUMULATE, LOAD, CONSTANT, MULTIPLY, ADD, DIVIDE, POWER = range(7)
GREATER, GREATER_EQUAL, EQUAL, SELECT = range(7, 11)
ROW_WIDTH = 6


@compiled
def add_outputs(
    code: np.ndarray, features: np.ndarray, registers: np.ndarray, outputs: np.ndarray
) -> None:
    """Run ``code`` on one row of features. ``registers`` is scratch space, one for each row."""
    for row in range(len(code)):
        opcode, value = code[row, 0], code[row, 5]
        # numba checks a signed index for wraparound, and an unsigned one not.
        a, b, c = np.uint32(code[row, 1]), np.uint32(code[row, 2]), np.uint32(code[row, 3])
        if opcode == ACCUMULATE:
            if registers[c]:
                outputs[np.uint32(code[row, 4])] += value * registers[a] * registers[b]
        elif opcode == LOAD:
            registers[row] = features[a] - value
        elif opcode == CONSTANT:
            registers[row] = value
        elif opcode == MULTIPLY:
            registers[row] = value * registers[a] * registers[b]
        elif opcode == ADD:
            registers[row] = registers[a] + registers[b]
        elif opcode == DIVIDE:
            registers[row] = np.divide(registers[a], registers[b])
        elif opcode == POWER:
            registers[row] = np.power(registers[a], registers[b])
        elif opcode == GREATER:
            registers[row] = registers[a] > registers[b]
        elif opcode == GREATER_EQUAL:
            registers[row] = registers[a] >= registers[b]
        elif opcode == EQUAL:
            registers[row] = registers[a] == registers[b]
        else:
            registers[row] = registers[a] if registers[c] else registers[b]


@compiled
def select_action(
    outputs: np.ndarray,
    layout: np.ndarray,
    tie_order: np.ndarray | None,
    action_masks: np.ndarray | None,
    row: int,
    values: np.ndarray,
) -> None:
    """Write ``values[row]``: each component's best valid choice, or its clipped output."""
    for component in range(len(layout)):
        first, choice_count = int(layout[component, 0]), int(layout[component, 1])
        low, high = layout[component, 2], layout[component, 3]
        if choice_count:
            best = -1
            for rank in range(first, first + choice_count):
                output = rank if tie_order is None else tie_order[rank]
                valid = True if action_masks is None else action_masks[row, output]
                if valid and (best < 0 or outputs[output] > outputs[best]):
                    best = output
            values[row, component] = low + max(best - first, 0)
        else:
            value = min(max(0.0 if np.isnan(outputs[first]) else outputs[first], low), high)
            values[row, component] = np.rint(value) + 0.0 if layout[component, 4] else value


@compiled
def add_batch_outputs(code: np.ndarray, features: np.ndarray, outputs: np.ndarray) -> None:
    registers = np.empty(len(code))
    for row in range(len(features)):
        add_outputs(code, features[row], registers, outputs[row])


def compute_outputs(code: np.ndarray, output_count: int, features: np.ndarray) -> np.ndarray:
    """The outputs ``(n, output_count)`` for features ``(n, n_features)``."""
    outputs = np.zeros((len(features), output_count))  # NumPy allocates faster than numba.
    add_batch_outputs(code, features, outputs)
    return outputs


@compiled
def run_batch(
    code: np.ndarray,
    layout: np.ndarray,
    tie_order: np.ndarray,
    features: np.ndarray,
    action_masks: np.ndarray | None,
) -> np.ndarray:
    values, registers = np.empty((len(features), len(layout))), np.empty(len(code))
    outputs = np.empty(len(tie_order))
    for row in range(len(features)):
        outputs[:] = 0.0
        add_outputs(code, features[row], registers, outputs)
        select_action(outputs, layout, tie_order, action_masks, row, values)
    return values


@compiled
def run_envs(
    codes: np.ndarray,
    lengths: np.ndarray,
    layout: np.ndarray,
    tie_orders: np.ndarray,
    features: np.ndarray,
    env_indices: np.ndarray,
    values: np.ndarray,
    action_masks: np.ndarray | None,
) -> None:
    scratch = np.empty(codes.shape[1] + tie_orders.shape[1])
    registers, outputs = scratch[: codes.shape[1]], scratch[codes.shape[1] :]
    for env_index in env_indices:
        outputs[:] = 0.0
        add_outputs(codes[env_index, : lengths[env_index]], features[env_index], registers, outputs)
        select_action(outputs, layout, tie_orders[env_index], action_masks, env_index, values)


@compiled
def run_with_noise(
    code: np.ndarray,
    layout: np.ndarray,
    noise: np.ndarray,
    first_row: int,
    features: np.ndarray,
    env_indices: np.ndarray,
    values: np.ndarray,
    action_masks: np.ndarray | None,
) -> None:
    """Consume a row of ``noise`` for each sub-env, as the initial value of its outputs."""
    registers = np.empty(len(code))
    for index, env_index in enumerate(env_indices):
        outputs = noise[first_row + index]
        add_outputs(code, features[env_index], registers, outputs)
        select_action(outputs, layout, None, action_masks, env_index, values)
