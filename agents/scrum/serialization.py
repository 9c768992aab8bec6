"""Stores untrained developers and languages, together called components, in a model's data."""

import json
from copy import deepcopy
from dataclasses import asdict, is_dataclass
from typing import Any

from glassrl.agents.scrum import developers, languages

# By stored name, which never changes. SB3 pickles any other class, as it does a custom policy.
STORED_CLASSES: dict[str, Any] = {
    "DummyDeveloper": developers.DummyDeveloper,
    "EditingDeveloper": developers.EditingDeveloper,
    "EvolutionDeveloper": developers.EvolutionDeveloper,
    "GeneticDeveloper": developers.GeneticDeveloper,
    "GradientDeveloper": developers.GradientDeveloper,
    "NeuralDeveloper": developers.NeuralDeveloper,
    "PlanningDeveloper": developers.PlanningDeveloper,
    "BFPlusPlus": languages.BFPlusPlus,
    "Formulas": languages.Formulas,
    "Rules": languages.Rules,
}


def serialize_component(component: Any) -> Any:
    """JSON data for a component of ours, and a copy of any other."""
    for name, cls in STORED_CLASSES.items():
        if type(component) is cls:
            return {"class": name, "parameters": asdict(component)}
    return deepcopy(component)


def create_component(serialized: Any) -> Any:
    if isinstance(serialized, dict):
        return STORED_CLASSES[serialized["class"]](**serialized["parameters"])
    return deepcopy(serialized)


def format_component(serialized: Any) -> str:
    """The class and the parameters of a component, as text that equal components share."""
    component = create_component(serialized)
    parameters = asdict(component) if is_dataclass(type(component)) else {}
    return f"{type(component).__name__}({json.dumps(parameters, default=lambda _: '...')})"
