"""GALOIS: learns logic programs that fill the holes of a sketch."""

from glassrl.agents.galois.config import Training
from glassrl.agents.galois.galois import GALOIS
from glassrl.agents.galois.policy import LogicPolicy
from glassrl.agents.galois.program import LogicProgram

__all__ = ["GALOIS", "LogicPolicy", "LogicProgram", "Training"]
