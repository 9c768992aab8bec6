"""Converts a model's data and interface from format 1. A search converts its own state."""

import json
from typing import Any

from glassrl.wrappers.defaults import has_decoded_taxi_features, identify_domain
from glassrl.wrappers.renamed_features import rename_lander_features

_LANDER_FEATURES = {"x", "y", "vx", "vy", "angle", "spin", "left_leg", "right_leg"}


def migrate_interface(interface: dict[str, Any]) -> dict[str, Any]:
    """Convert ``interface`` if it has format 1. A file of ``policy.save`` has no other version."""
    if "format_version" in interface:
        return interface
    inputs = interface["inputs"]
    is_decoded_taxi = inputs["table"] is None and has_decoded_taxi_features(inputs["features"])
    inputs = inputs | {"domain": identify_domain(interface["vocabulary"], is_decoded_taxi)}
    migrated: dict[str, Any] = interface | {"format_version": 2, "inputs": inputs, "aliases": {}}
    return _rename_features(migrated) if _is_lander(interface) else migrated


def migrate_model(model: dict[str, Any]) -> dict[str, Any]:
    """Convert the ``data`` and the ``parameters`` of a saved model."""
    data, parameters = model["data"], model["parameters"]
    if _is_lander(data["interface"]):
        search = parameters["search"]
        search["json"] = json.dumps(_rename_features(json.loads(search["json"])))
        if "initial_programs" in data:
            data["initial_programs"] = _rename_features(data["initial_programs"])
    data = data | {"interface": migrate_interface(data["interface"]), "growing_window": {}}
    return {"data": data, "parameters": parameters}


def _is_lander(interface: dict[str, Any]) -> bool:
    return _LANDER_FEATURES.issubset(interface["inputs"]["features"]["names"])


def _rename_features(node: Any) -> Any:
    """Rename LunarLander's legs in every string of nested data."""
    if isinstance(node, dict):
        return {_rename_features(key): _rename_features(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_rename_features(value) for value in node]
    return rename_lander_features(node) if isinstance(node, str) else node
