"""Computes ``run_key``, the digest of everything that determines a run's results.

Results directories store these keys, so the hashed text is a file format. Its labels are literals
here and in key_labels.toml, and do not follow the names of glassrl's classes, fields or modules.
"""

import dataclasses
import hashlib
import inspect
import json
import tomllib
from pathlib import Path
from typing import Any

import cloudpickle
from gymnasium.envs.registration import EnvSpec

from glassrl.benchmarks.config.settings import Component, Threshold, WarmStart
lazy from glassrl.benchmarks.config.runs import Run

KEY_LENGTH = 12
_LABELS = tomllib.loads(Path(__file__).with_name("key_labels.toml").read_text(encoding="utf-8"))


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]


def compute_run_key(run: Run, seed: int | None) -> str:
    """The key of ``run`` with this ``seed``. With ``None``, the key that all its seeds share."""
    # Settings are labeled by their suite keys. Omitting defaults keeps old keys valid.
    defaults = type(run.settings).model_fields
    settings = {name: value for name, value in run.settings if value != defaults[name].default}
    fields = {
        "algo": run.algo,
        "task": run.task,
        "seed": seed,
        "algorithm": run.algorithm,
        "train_envs": run.train_envs,
        "scored_envs": run.scored_envs,
        "other_envs": run.other_envs,
        "settings": ["Settings", settings | {"animation": False, "save_model": False}],
        "source": run.source and compute_run_key(run.source, seed),
    }
    # The round trip converts mapping keys to strings, which can be sorted.
    data = json.loads(json.dumps(fields if run.source else ["Run", fields], default=_encode_object))
    return compute_digest(json.dumps(data, sort_keys=True))


def _encode_object(value: Any) -> Any:
    match value:
        case Component(factory, kwargs):
            return ["Component", {"factory": factory, "kwargs": kwargs}]
        case Threshold():
            ((measure, threshold),) = value.model_dump(exclude_none=True).items()
            return ["Threshold", {"measure": measure, "value": threshold}]
        case WarmStart():
            return ["WarmStart", dict(value)]
        case EnvSpec(entry_point=str(entry_point)) if entry_point.startswith("glassrl."):
            label = _LABELS["entry_points"].get(value.name.partition("-")[0], "")
            fields = _get_fields(value) | {"entry_point": f"glassrl.benchmarks.tasks.{label}"}
            return ["EnvSpec", fields]
    if inspect.isclass(value):
        if value.__module__.startswith("glassrl."):
            return f"glassrl.{_LABELS['class_prefixes'].get(value.__name__, '')}{value.__name__}"
        return f"{value.__module__}.{value.__qualname__}"
    if dataclasses.is_dataclass(value):
        return [type(value).__name__, _get_fields(value)]
    return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()


def _get_fields(instance: Any) -> dict[str, Any]:
    cls, fields = type(instance), dataclasses.fields(instance)
    values = {field.name: getattr(instance, field.name) for field in fields}
    if cls.__module__.startswith("glassrl."):
        for field in fields:
            default = field.default_factory() if callable(field.default_factory) else field.default
            is_required = field.name in _LABELS["required_fields"].get(cls.__name__, ())
            if not is_required and repr(values[field.name]) == repr(default):
                del values[field.name]
    return values
