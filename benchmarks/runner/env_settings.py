"""Saves the settings that define a run's env beside its model, so that ``run`` can apply them."""

import base64
import json
import pickle
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle

from glassrl.benchmarks.config.registry import WRAPPERS
from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.errors import UsageError

ENV_SETTINGS_FILE = "env_settings.json"
_PICKLE_TAG = ":pickle:"


def dump_env_settings(run: Run) -> dict[str, bytes]:
    """The file for the run's directory, by name. A run with the default env needs none."""
    settings = run.settings
    if not (settings.env_kwargs or settings.wrappers) and settings.auto_wrap:
        return {}
    wrappers = [
        {"class": WRAPPERS.get_short_name(wrapper.factory) or wrapper.factory, **wrapper.kwargs}
        for wrapper in settings.wrappers
    ]
    data = {
        "env_ids": [spec.id for spec in run.train_envs + run.eval_envs],
        "env_kwargs": _encode_values(settings.env_kwargs),
        "wrappers": list(map(_encode_values, wrappers)),
        "auto_wrap": settings.auto_wrap,
    }
    return {ENV_SETTINGS_FILE: json.dumps(data, indent=1).encode()}


def load_env_settings(
    directory: Path, env_id: str, overrides: Mapping[str, Any], allow_code: bool
) -> dict[str, Any]:
    """``overrides`` on top of the settings saved in ``directory``.

    Saved ``env_kwargs`` apply only to the envs of that run. Unless ``allow_code`` is true, a value
    that would be unpickled or imported is refused.
    """
    path = directory / ENV_SETTINGS_FILE
    if not path.is_file():
        return dict(overrides)

    def decode_values(values: Mapping[str, Any]) -> dict[str, Any]:
        has_code = any(f'"{tag}":' in json.dumps(values) for tag in (_PICKLE_TAG, "import"))
        if not allow_code and (has_code or not values.get("class", "name").isidentifier()):
            raise UsageError(
                f"{path} contains Python objects, which are not loaded for program text. Run the"
                " saved model, or set `wrappers` and `env_kwargs` as in training."
            )
        return {
            name: pickle.loads(base64.b64decode(value[_PICKLE_TAG]))
            if isinstance(value, dict) and _PICKLE_TAG in value
            else value
            for name, value in values.items()
        }

    saved = json.loads(path.read_text(encoding="utf-8-sig"))
    settings = {"auto_wrap": saved["auto_wrap"], **overrides}
    if "wrappers" not in settings:
        settings["wrappers"] = list(map(decode_values, saved["wrappers"]))
    if env_id in saved["env_ids"] and isinstance(given := overrides.get("env_kwargs", {}), Mapping):
        inherited = {
            name: value for name, value in saved["env_kwargs"].items() if name not in given
        }
        settings["env_kwargs"] = {**decode_values(inherited), **given}
    return settings


def _encode_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keep each value that JSON represents exactly, and pickle the others."""

    def encode_value(value: Any) -> Any:
        with suppress(TypeError, ValueError):
            if json.loads(json.dumps(value)) == value:
                return value
        return {_PICKLE_TAG: base64.b64encode(cloudpickle.dumps(value)).decode()}

    return {name: encode_value(value) for name, value in values.items()}
