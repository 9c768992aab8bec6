"""Which of a program's rules are used in given states."""

import numpy as np

from glassrl.agents.galois.program.domain import NO_COLUMN, WHAT, WHERE, Domain
from glassrl.agents.galois.program.interpreter import ACTING_RULE, TARGET, WHERE_RULE
from glassrl.agents.galois.program.logic_program import LogicProgram
from glassrl.agents.galois.program.trajectories import States


def count_firings(program: LogicProgram, states: States) -> np.ndarray:
    """For each rule, the number of ``states`` in which it fires."""
    fired = states.trace(program)[:, WHERE_RULE : ACTING_RULE + 1]
    return np.bincount(fired.ravel() + 1, minlength=program.size + 1)[1:]


def compute_effective_size(program: LogicProgram, states: States) -> int:
    """The rules that fire in ``states`` plus their literals. An implicit default rule adds 2."""
    counts = zip(program.rules, count_firings(program, states), strict=True)
    size = sum(1 + len(rule.body) for (_, rule), count in counts if count)
    return size + 2 * uses_implicit_default(program, states)


def find_implicit_defaults(
    domain: Domain, name: str, states: States, traces: np.ndarray
) -> np.ndarray:
    """In which states hole ``name`` falls back on an idle action that one of its heads names."""
    if name == WHERE or domain.actions[domain.idle] not in domain.sketch.holes[name].heads:
        return np.zeros(len(states), bool)
    is_default = (traces[:, ACTING_RULE] < 0) & (traces[:, TARGET] >= 0)
    if domain.arrived == NO_COLUMN:
        return is_default
    columns = domain.columns[traces[:, TARGET], domain.arrived]
    return is_default & ((states.features[np.arange(len(states)), columns] != 0) == (name == WHAT))


def uses_implicit_default(program: LogicProgram, states: States) -> bool:
    domain, traces = program.domain, states.trace(program)
    return any(find_implicit_defaults(domain, name, states, traces).any() for name in program.holes)
