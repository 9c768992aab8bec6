"""BF++, the paper's language: a Brainfuck with observations and actions."""

from glassrl.agents.scrum.languages.bfpp.language import BFPlusPlus

__all__ = ["BFPlusPlus"]
