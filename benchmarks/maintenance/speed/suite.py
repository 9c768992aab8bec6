"""Validates a speed suite, and expands it into measurements."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from glassrl.benchmarks.config.registry import ALGORITHMS, find_env
from glassrl.benchmarks.config.run_keys import compute_digest
from glassrl.benchmarks.config.runs import MISSED, OK, Outcome, Row, get_versions
from glassrl.benchmarks.config.validation import ConfigModel, OneOf, OneOrMore, PositiveInt
from glassrl.benchmarks.errors import UsageError, check_names, prefix_errors, select_labels
from glassrl.benchmarks.maintenance.speed import growth, rates
from glassrl.benchmarks.maintenance.speed.timing import Case, Comparison
from glassrl.benchmarks.runner.resume import Plan
from glassrl.benchmarks.store.directory import SPEED_SCHEMA
from glassrl.benchmarks.workers.pools import LocalPool


class Probe(NamedTuple):
    measure: Callable[[Case], dict[str, Comparison]]
    comparisons: tuple[str, ...]
    needs_new_process: bool = False


PROBES = {
    "learn": Probe(rates.measure_learn, ("bare", "PPO")),
    "wrapper": Probe(rates.measure_wrapper, ("bare",)),
    "predict": Probe(rates.measure_predict, ("PPO",)),
    "startup": Probe(growth.measure_startup, ("PPO",)),
    "long_run": Probe(growth.measure_long_run, ("rate", "memory"), needs_new_process=True),
    "features": Probe(growth.measure_feature_scaling, ("time", "memory"), needs_new_process=True),
}
# Probes send no heartbeats, which would distort their timings, so this limits a whole probe.
PROBE_TIMEOUT_SECONDS = 7200
_TARGET_PATTERN = re.compile(r"at (least|most) (\d+(?:\.\d+)?)")
# The keys that may be lists, with their formats in a label. Each combination is one case.
_LABEL_FORMATS = {
    "algorithm": "{}",
    "language": "{}",
    "env": "{}",
    "n_envs": "n_envs={}",
    "view": "{} view",
    "batch": "batch of {}",
    "cache": "{} cache",
    "features": "{} features",
}


def _check_target(target: str) -> str:
    if not _TARGET_PATTERN.fullmatch(target):
        raise UsageError(f'expected "at least N" or "at most N", not {target!r}.')
    return target


class EffortConfig(ConfigModel):
    steps: PositiveInt = Case.steps
    repeats: PositiveInt = Case.repeats


class ProbeConfig(EffortConfig):
    probe: Annotated[str, OneOf("probe", tuple(PROBES))]
    env: OneOrMore[Annotated[str, AfterValidator(lambda env_id: find_env(env_id).id)]]
    what: str = ""
    targets: dict[str, Annotated[str, AfterValidator(_check_target)]] = Field(default_factory=dict)
    algorithm: OneOrMore[Any] = ()
    language: OneOrMore[str] = ()
    n_envs: OneOrMore[PositiveInt] = ()
    view: OneOrMore[Annotated[str, OneOf("view", ("full", "partial"))]] = ()
    batch: OneOrMore[PositiveInt] = ()
    cache: OneOrMore[Annotated[str, OneOf("cache", growth.CACHES)]] = ()
    features: OneOrMore[Annotated[PositiveInt, Field(ge=growth.FEATURE_FACTOR)]] = ()


class SpeedSuiteConfig(ConfigModel):
    name: str
    description: str = ""
    speed: dict[str, ProbeConfig]


@dataclass(frozen=True)
class Measurement:
    task: str
    what: str
    label: str
    probe: str
    case: Case
    # As a job of a Plan, a measurement has no dependency and reports no progress.
    source = None
    steps = 1

    def __str__(self) -> str:
        return f"{self.what}, {self.label}"

    @property
    def key(self) -> str:
        """Results directories store this key, so the hashed text is a file format."""
        case = ", ".join(f"{name}={value!r}" for name, value in vars(self.case).items())
        return compute_digest(
            f"Measurement(task={self.task!r}, what={self.what!r}, label={self.label!r},"
            f" probe={self.probe!r}, case=Case({case}))"
        )

    def create_row(self, status: str) -> Row:
        labels = {"what": self.what, "case": self.label, "task": self.task, "key": self.key}
        return labels | {"status": status, "versions": get_versions()}

    def create_outcome(self, status: str, reason: str, details: str = "") -> Outcome:
        return Outcome([self.create_row(status) | {"error": reason}])

    def measure(self, progress: Any) -> Outcome:
        rows = []
        for name, comparison in PROBES[self.probe].measure(self.case).items():
            target = self.case.targets.get(name, "")
            status = OK if meets_target(comparison.figure, target) else MISSED
            rows.append(self.create_row(status) | comparison._asdict() | {"target": target})
        return Outcome(rows)


def create_speed_plan(
    contents: Mapping[str, Any], tasks: Sequence[str] = (), overrides: Any = None
) -> Plan:
    """The cases of the selected ``tasks``. ``overrides`` may set ``steps`` and ``repeats``."""
    config = SpeedSuiteConfig.parse(contents)
    effort = EffortConfig.parse(overrides or {}).get_explicit_values()
    measurements = {
        measurement.key: measurement
        for task in select_labels("task", tasks, config.speed)
        for measurement in _expand_entry(task, config.speed[task].model_copy(update=effort))
    }
    return Plan(
        list(measurements.values()),
        config.model_dump(exclude={"speed"}) | {"tasks": {task: {} for task in config.speed}},
        SPEED_SCHEMA,
        get_group=lambda job_or_row: job_or_row.task,
        describe_change=lambda row, job: None if row.key in measurements else "other settings",
        create_pool=lambda: LocalPool(1, PROBE_TIMEOUT_SECONDS),
        submit=_submit_measurement,
    )


def _submit_measurement(pool: LocalPool, job: Measurement, program: None, progress: Any) -> Future:
    if PROBES[job.probe].needs_new_process:
        pool.stop_idle_workers()
    return pool.submit(job.measure, progress)


def meets_target(value: float, target: str) -> bool:
    """Whether ``value`` is "at least N" or "at most N". An empty ``target`` is always met."""
    if not (match := _TARGET_PATTERN.fullmatch(target)):
        return True
    return value >= float(match[2]) if match[1] == "least" else value <= float(match[2])


def _expand_entry(task: str, entry: ProbeConfig) -> Iterator[Measurement]:
    with prefix_errors(f"speed: {task}"):
        check_names("target", entry.targets, PROBES[entry.probe].comparisons)
        for algorithm in entry.algorithm:
            ALGORITHMS.find(algorithm)
    axes = {name: getattr(entry, name) for name in _LABEL_FORMATS if name in entry.model_fields_set}
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        label = ", ".join(_LABEL_FORMATS[name].format(value) for name, value in point.items())
        case = Case(steps=entry.steps, repeats=entry.repeats, targets=entry.targets, **point)
        yield Measurement(task, entry.what or task, label, entry.probe, case)
