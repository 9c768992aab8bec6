"""Logic programs: their domain, their interpreter and their exports."""

from glassrl.agents.galois.program.logic_program import LogicProgram

__all__ = ["LogicProgram"]
