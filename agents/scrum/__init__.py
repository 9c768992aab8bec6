"""Instant Scrum: a team of developers that writes programs together."""

from glassrl.agents.scrum.agent import InstantScrum
from glassrl.agents.scrum.callbacks import StopOnPlateau, StopOnTimeLimit
from glassrl.agents.scrum.config import Settings

__all__ = ["InstantScrum", "Settings", "StopOnPlateau", "StopOnTimeLimit"]
