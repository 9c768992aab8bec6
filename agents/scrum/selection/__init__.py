"""Which programs become parents, which are retested, and which one is the best."""

from glassrl.agents.scrum.selection.base import Candidate, Selection
from glassrl.agents.scrum.selection.quality import QualitySelection
from glassrl.agents.scrum.selection.racing import RacingSelection

__all__ = ["Candidate", "QualitySelection", "RacingSelection", "Selection"]
