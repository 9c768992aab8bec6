"""Resolves the names in ``InstantScrum(team=...)`` to configured developers."""

from collections.abc import Callable

from glassrl.agents.scrum.developers import (
    Developer,
    DummyDeveloper,
    EditingDeveloper,
    EvolutionDeveloper,
    GeneticDeveloper,
    GradientDeveloper,
    NeuralDeveloper,
    PlanningDeveloper,
)
from glassrl.agents.scrum.developers.operators import ALL_OPERATORS
from glassrl.agents.scrum.languages import Formulas, Language, Rules

STEP_LEARNER_PRIORITY = 30.0
NUDGE_PRIORITY = 4.0
# Shuffling wrecks a program, and pruning mostly gives it back unchanged.
USEFUL_OPERATORS = tuple(
    name for name in ALL_OPERATORS if name not in ("shuffle", "prune", "rescale")
)
TUNING_OPERATORS = ("nudge", "rescale")
LARGE_NETWORKS = ((10,), (50,), (256,), (10, 10), (50, 50), (256, 256))

#: Developers with the settings that suit racing.
MEMBERS: dict[str, Callable[[], Developer]] = {
    "gradient": lambda: GradientDeveloper(STEP_LEARNER_PRIORITY),
    "evolution": lambda: EvolutionDeveloper(priority=3.0),
    "planning": lambda: PlanningDeveloper(STEP_LEARNER_PRIORITY),
    "genetic": lambda: GeneticDeveloper(epsilon=1.0, operators=USEFUL_OPERATORS, from_scratch=0.1),
    "nudging": lambda: GeneticDeveloper(
        epsilon=1.0, operators=TUNING_OPERATORS, priority=NUDGE_PRIORITY
    ),
    "neural": lambda: NeuralDeveloper((50,), "lstm", 32, 1e-2, 0.05, 10, ranked=True, priority=0.3),
    "editor": EditingDeveloper,
    "dummy": lambda: DummyDeveloper(priority=0.1),
}


def default_team(language: Language) -> list[Developer]:
    names = ["genetic", "neural", "editor"]
    if isinstance(language, Formulas):
        names = ["gradient", "evolution", "genetic", "nudging"]
    elif isinstance(language, Rules):
        names = ["planning", "genetic"]
    return [MEMBERS[name]() for name in names]


# All but the first are from section 4.1 of the paper.
TEAMS: dict[str, Callable[[Language], list[Developer]]] = {
    "default": default_team,
    "small": lambda _: [NeuralDeveloper(), GeneticDeveloper(), DummyDeveloper()],
    "large": lambda _: [
        *map(NeuralDeveloper, LARGE_NETWORKS),
        *(GeneticDeveloper(p_ind=1 / n) for n in (3, 6, 12)),
        DummyDeveloper(),
    ],
    "genetic": lambda _: [GeneticDeveloper(), DummyDeveloper()],
    "neural": lambda _: [NeuralDeveloper(), DummyDeveloper()],
}
