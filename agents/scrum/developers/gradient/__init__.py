"""The developer that learns a formula's constants from single steps."""

from glassrl.agents.scrum.developers.gradient.developer import GradientDeveloper

__all__ = ["GradientDeveloper"]
