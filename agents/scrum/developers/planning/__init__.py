"""The developer that writes rules from observed transitions."""

from glassrl.agents.scrum.developers.planning.developer import PlanningDeveloper

__all__ = ["PlanningDeveloper"]
