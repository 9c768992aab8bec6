"""The developers that write programs."""

from glassrl.agents.scrum.developers.base import Developer, Exploration, Project, Proposal
from glassrl.agents.scrum.developers.dummy import DummyDeveloper
from glassrl.agents.scrum.developers.editor import EditingDeveloper
from glassrl.agents.scrum.developers.evolution import EvolutionDeveloper
from glassrl.agents.scrum.developers.genetic import GeneticDeveloper
from glassrl.agents.scrum.developers.gradient import GradientDeveloper
from glassrl.agents.scrum.developers.neural import NeuralDeveloper
from glassrl.agents.scrum.developers.planning import PlanningDeveloper

__all__ = [
    "Developer",
    "DummyDeveloper",
    "EditingDeveloper",
    "EvolutionDeveloper",
    "Exploration",
    "GeneticDeveloper",
    "GradientDeveloper",
    "NeuralDeveloper",
    "PlanningDeveloper",
    "Project",
    "Proposal",
]
