"""The developer that tunes formulas by an evolution strategy."""

from glassrl.agents.scrum.developers.evolution.developer import EvolutionDeveloper

__all__ = ["EvolutionDeveloper"]
