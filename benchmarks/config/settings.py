"""The settings of one run: their types, their defaults and how a suite's layers are merged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, Field, PlainValidator, StrictBool, model_validator

from glassrl.benchmarks.config import registry
from glassrl.benchmarks.config.validation import ConfigModel, Count, Number, OneOrMore, PositiveInt
from glassrl.benchmarks.errors import UsageError

TUNED_BUDGET = "tuned"
MAX_SEED = 2**31


@dataclass(frozen=True)
class Component:
    """The class or factory of a wrapper or callback, and its arguments."""

    factory: Callable[..., Any]
    kwargs: Mapping[str, Any]


class Threshold(ConfigModel):
    """A minimum ``reward`` or ``success_rate``, or a maximum ``gap`` to the optimal return."""

    reward: Number | None = None
    success_rate: Number | None = None
    gap: Number | None = None

    def is_met(self, reward: float, success_rate: float, optimal_reward: float) -> bool:
        ((measure, value),) = self.model_dump(exclude_none=True).items()
        if measure == "gap":
            return optimal_reward - reward <= value
        return (reward if measure == "reward" else success_rate) >= value

    @model_validator(mode="wrap")
    @classmethod
    def _check_one_measure(cls, value: Any, validate: Callable[[Any], Self]) -> Self:
        threshold = validate(value if isinstance(value, Mapping) else {"reward": value})
        if len(threshold.model_dump(exclude_none=True)) != 1:
            raise UsageError(f"expected exactly one of {', '.join(cls.model_fields)}.")
        return threshold


class WarmStart(ConfigModel):
    """An initial ``program``, or the ``algorithm`` and ``task`` of the run that learns it."""

    program: str | None = None
    algorithm: str | None = None
    task: str | None = None
    holes: OneOrMore[str] | None = None

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.program is None) == (self.algorithm is None and self.task is None):
            raise UsageError("expected either a program, or the algorithm and task of another run.")
        return self


def _resolve_imports(value: Any) -> Any:
    """Replace each table ``{import = "path"}`` in ``value`` with the object at that path."""
    if isinstance(value, dict) and set(value) == {"import"}:
        return registry.import_object(str(value["import"]))
    if isinstance(value, dict):
        return {key: _resolve_imports(item) for key, item in value.items()}
    return list(map(_resolve_imports, value)) if isinstance(value, list) else value


def _parse_component(classes: registry.ClassRegistry, value: Any) -> Component:
    table = value if isinstance(value, Mapping) else {"class": value}
    kwargs = {key: _resolve_imports(item) for key, item in table.items()}
    if "class" not in kwargs:
        raise UsageError(f'a {classes.kind} with arguments needs class = "Name".')
    factory = classes.find(kwargs.pop("class"))
    registry.check_arguments(factory, kwargs)
    return Component(factory, kwargs)


def _check_seeds(seeds: tuple[int, ...]) -> tuple[int, ...]:
    if not seeds or len(set(seeds)) < len(seeds) or max(seeds) > MAX_SEED:
        raise UsageError(f"expected different seeds from 0 to {MAX_SEED}, not {list(seeds)}.")
    return seeds


def _allow_tuned_budget(value: Any, validate: Callable[[Any], int]) -> Any:
    return value if value == TUNED_BUDGET else validate(value)


Argument = Annotated[Any, AfterValidator(_resolve_imports)]
Wrapper = Annotated[Component, PlainValidator(partial(_parse_component, registry.WRAPPERS))]
Callback = Annotated[Component, PlainValidator(partial(_parse_component, registry.CALLBACKS))]


class Settings(ConfigModel):
    """The settings of a run besides its algorithm, envs and seed. See docs/benchmarks.md."""

    steps: Annotated[PositiveInt, pydantic.WrapValidator(_allow_tuned_budget)] = 0
    n_envs: PositiveInt = 1
    policy: Argument = None
    kwargs: dict[str, Argument] = Field(default_factory=dict)
    env_kwargs: dict[str, Argument] = Field(default_factory=dict)
    normalize: StrictBool = False
    wrappers: OneOrMore[Wrapper] = ()
    auto_wrap: StrictBool = True
    train_wrappers: OneOrMore[Wrapper] = ()
    callbacks: OneOrMore[Callback] = ()
    warm_start: WarmStart | None = None
    solved: Threshold | None = None
    stop_when_solved: StrictBool = False
    eval_episodes: PositiveInt = 100
    eval_envs: PositiveInt = 25
    deterministic: StrictBool = True
    first_checkpoint: PositiveInt = 1000
    checkpoint_ratio: Annotated[Number, Field(gt=1, allow_inf_nan=False)] = 1.5
    checkpoint_episodes: Count = 20
    optimal: StrictBool = True
    animation: StrictBool = True
    save_model: StrictBool = True


class SettingsLayer(Settings):
    """The settings at one level of a suite, with the two that only its expansion uses."""

    seeds: Annotated[OneOrMore[Count], AfterValidator(_check_seeds)] = (0,)
    tuned: StrictBool = True


def merge_layers(*layers: SettingsLayer) -> SettingsLayer:
    """Later layers override earlier ones, except that arguments merge and components append."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.get_explicit_values().items():
            if name in ("kwargs", "env_kwargs"):
                merged[name] = merged.get(name, {}) | value
            elif name in ("wrappers", "train_wrappers", "callbacks"):
                merged[name] = merged.get(name, ()) + value
            elif name in SettingsLayer.model_fields:
                merged[name] = value
    return SettingsLayer.model_construct(**merged)
