"""Hyperparameters as frozen, validated dataclasses that nested dicts can change."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Annotated, Any, dataclass_transform

import pydantic

from glassrl.agents.common.text import format_unknown_name_error

type Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]
type Probability = Annotated[float, pydantic.Field(gt=0, lt=1)]


@dataclass_transform(frozen_default=True)
def config_dataclass[Config](cls: type[Config]) -> type[Config]:
    """Make ``cls`` a frozen dataclass that raises ``ValueError`` for an invalid field value."""
    options = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
    return pydantic.dataclasses.dataclass(cls, frozen=True, config=options)  # type: ignore[return-value]


def update_config[Config](config: Config, changes: Any, name: str) -> Config:
    """A copy of ``config`` with ``changes`` applied.

    :param changes: None, an instance to use instead, or a dict by field name. The value for a
        field that is itself a config may be a dict too.
    :param name: The argument's name, for error messages.
    """
    if changes is None or isinstance(changes, type(config)):
        return changes or config
    if not isinstance(changes, Mapping):
        raise TypeError(f"{name} must be a dict or a {type(config).__name__}, not {changes!r}.")
    values = {field.name: getattr(config, field.name) for field in fields(config)}  # type: ignore[arg-type]
    for key, value in changes.items():
        if key not in values:
            message = format_unknown_name_error(f"key in {name}", str(key), values)
            raise ValueError(f"{message} The valid keys are {', '.join(values)}.")
        is_section = is_dataclass(values[key])
        values[key] = update_config(values[key], value, f"{name}[{key!r}]") if is_section else value
    return replace(config, **values)  # type: ignore[type-var]
