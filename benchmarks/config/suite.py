"""Reads and validates a suite, and expands it into runs."""

import dataclasses
import math
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from gymnasium.envs.registration import EnvSpec
from pydantic import Field, PlainValidator

from glassrl import baselines
from glassrl.benchmarks.config.module_digests import compute_module_digests
from glassrl.benchmarks.config.registry import ALGORITHMS, check_arguments, find_env, import_object
from glassrl.benchmarks.config.run_keys import compute_run_key
from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.config.settings import TUNED_BUDGET, Settings, SettingsLayer, merge_layers
from glassrl.benchmarks.config.validation import Number, OneOrMore
from glassrl.benchmarks.errors import UsageError, check_names, prefix_errors, select_labels

SUITES_DIRECTORY = Path(__file__).parents[1] / "suites"
MAX_SUITE_BYTES = 1_000_000

SuiteSource = str | Path | Mapping[str, Any]
Env = Annotated[EnvSpec, PlainValidator(find_env)]


class TaskConfig(SettingsLayer):
    env: OneOrMore[Env] = ()
    score_on: OneOrMore[Env] = ()
    evaluate_on: OneOrMore[Env] = ()
    paper: dict[str, OneOrMore[Number]] = Field(default_factory=dict)
    target: Number | None = None


class AlgorithmConfig(SettingsLayer):
    cls: Annotated[Any, PlainValidator(ALGORITHMS.find)] = Field(None, alias="class")
    tasks: OneOrMore[str] | None = None
    on: dict[str, SettingsLayer] = Field(default_factory=dict)


class SuiteHeader(SettingsLayer):
    name: str
    description: str = ""
    reference: str | None = None
    imports: OneOrMore[str] = ()


class SuiteConfig(SuiteHeader):
    tasks: dict[str, TaskConfig] = Field(default_factory=dict)
    algorithms: dict[str, AlgorithmConfig] = Field(default_factory=dict)


def read_suite(source: SuiteSource) -> dict[str, Any]:
    """The unvalidated contents of a built-in suite, a TOML file or a mapping, with a ``name``."""
    if isinstance(source, Mapping):
        return {"name": "suite", **source}
    path = Path(source)
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise UsageError(f"there is no file {path}.")
        check_names("suite", [path.name], [file.stem for file in SUITES_DIRECTORY.glob("*.toml")])
        path = SUITES_DIRECTORY / f"{source}.toml"
    elif (directory := str(path.resolve().parent)) not in sys.path:
        # A suite may name classes from modules in its own directory.
        sys.path.append(directory)
    if path.stat().st_size > MAX_SUITE_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_SUITE_BYTES:,} bytes.")
    try:
        return {"name": path.stem, **tomllib.loads(path.read_text(encoding="utf-8-sig"))}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from error


def create_single_run(
    algorithm: Any, env_id: str, seed: int, settings: Mapping[str, Any]
) -> tuple[Suite, Run]:
    """A suite of one algorithm on one env, and its only run."""
    cls = ALGORITHMS.find(algorithm)
    algorithms = {getattr(cls, "__name__", str(algorithm)): {"class": cls}}
    tasks: dict[str, Any] = {find_env(env_id).id: {}}
    suite = Suite({"name": "train", "algorithms": algorithms, "tasks": tasks}, settings)
    return suite, suite.expand_runs(seeds=[seed])[0]


class Suite:
    """Algorithms, tasks and seeds. The constructor raises :class:`UsageError` if any is invalid.

    :param source: A built-in suite's name, a TOML file's path, or the same contents as a mapping.
    :param overrides: Settings that override the suite's in every run.
    """

    def __init__(self, source: SuiteSource, overrides: Mapping[str, Any] | None = None) -> None:
        contents = read_suite(source)
        # The imports come first, since they may register the envs that the tasks name.
        header = {key: contents[key] for key in ("name", "imports") if key in contents}
        for module in SuiteHeader.parse(header).imports:
            with prefix_errors("imports"):
                import_object(module)
        self._config = config = SuiteConfig.parse(contents)
        self._overrides = SettingsLayer.parse(overrides or {})
        for section in ("algorithms", "tasks"):
            if not getattr(config, section):
                raise UsageError(f"the suite has no {section}. Add a table [{section}.NAME].")
        if config.reference is not None:
            with prefix_errors("reference"):
                check_names("algorithm", [config.reference], config.algorithms)
        self._classes, self._tasks = {}, {}
        for label, algorithm in config.algorithms.items():
            with prefix_errors(f"algorithms: {label}"):
                self._classes[label] = algorithm.cls or ALGORITHMS.find(label)
                check_names("task", [*(algorithm.tasks or ()), *algorithm.on], config.tasks)
        for label, task in config.tasks.items():
            with prefix_errors(f"tasks: {label}"):
                self._tasks[label] = self._resolve_task(label, task)
        self.expand_runs()

    def expand_runs(
        self, algorithms: Sequence[str] = (), tasks: Sequence[str] = (), seeds: Sequence[int] = ()
    ) -> list[Run]:
        """The selected runs, ordered so that all first seeds precede all second seeds.

        ``algorithms`` and ``tasks`` are labels or globs. ``seeds`` replaces the suite's seeds.
        """
        seed_layer = SettingsLayer.parse({"seeds": seeds} if seeds else {})
        indexed_runs = [
            (index, self._create_run(algo, task, seed))
            for task in select_labels("task", tasks, self._tasks)
            for algo in select_labels("algorithm", algorithms, self._classes)
            if (algorithm_tasks := self._config.algorithms[algo].tasks) is None
            or task in algorithm_tasks
            for index, seed in enumerate(
                merge_layers(*self._get_layers(algo, task), seed_layer).seeds
            )
        ]
        if not indexed_runs:
            raise UsageError("none of the selected algorithms runs on any of the selected tasks.")
        return [run for _, run in sorted(indexed_runs, key=lambda pair: pair[0])]

    def get_metadata(self) -> dict[str, Any]:
        """The JSON data that a report needs besides the results."""
        return self._config.model_dump(include={"name", "description", "reference"}) | {
            "algorithms": list(self._classes),
            "tasks": {label: self._get_task_metadata(task) for label, task in self._tasks.items()},
        }

    def _get_task_metadata(self, task: TaskConfig) -> dict[str, Any]:
        env_ids = [spec.id for spec in task.score_on + task.evaluate_on]
        return {
            "has_threshold": merge_layers(self._config, task, self._overrides).solved is not None,
            "scored": env_ids[: len(task.score_on)],
            "target": task.target,
            "paper": {
                algo: {
                    env_id: value
                    for env_id, value in zip(env_ids, returns, strict=False)
                    if math.isfinite(value)
                }
                for algo, returns in task.paper.items()
            },
        }

    def _resolve_task(self, label: str, task: TaskConfig) -> TaskConfig:
        """Fill in the default envs of ``task``, and remove duplicates."""
        train_envs = task.env or (find_env(label),)
        scored = {spec.id: spec for spec in task.score_on or train_envs}
        others = {spec.id: spec for spec in task.evaluate_on if spec.id not in scored}
        with prefix_errors("paper"):
            check_names("algorithm", task.paper, self._classes)
            for algo, returns in task.paper.items():
                if len(returns) not in (1, env_count := len(scored | others)):
                    raise UsageError(f"{algo} has {len(returns)} returns for {env_count} envs.")
        envs = {"score_on": (*scored.values(),), "evaluate_on": (*others.values(),)}
        return task.model_copy(update={"env": train_envs, **envs})

    def _get_layers(self, algo: str, task: str) -> list[SettingsLayer]:
        algorithm = self._config.algorithms[algo]
        pair = [algorithm.on[task]] if task in algorithm.on else []
        return [self._config, self._tasks[task], algorithm, *pair, self._overrides]

    def _create_run(self, algo: str, task: str, seed: int, dependents: tuple[str, ...] = ()) -> Run:
        """``dependents`` are the pairs whose warm starts lead to this one."""
        algorithm, config, source = self._classes[algo], self._tasks[task], None
        chain = (*dependents, f"{algo} on {task}")
        if chain[-1] in dependents:
            raise UsageError(f"warm_start has a circular dependency: {' -> '.join(chain)}.")
        with prefix_errors(chain[-1]):
            settings, hyperparameters = self._resolve_settings(algo, task)
            if (start := settings.warm_start) and not hasattr(algorithm, "warm_start"):
                raise UsageError("this algorithm has no warm_start method.")
            if start and start.program is None:
                check_names("algorithm", [start.algorithm or algo], self._classes)
                check_names("task", [start.task or task], self._tasks)
                source = self._create_run(start.algorithm or algo, start.task or task, seed, chain)
        envs = config.env, config.score_on, config.evaluate_on
        run = Run(algo, task, seed, algorithm, *envs, settings, source)
        return dataclasses.replace(
            run,
            key=compute_run_key(run, seed),
            settings_key=compute_run_key(run, None),
            module_digests=compute_module_digests(run, self._config.imports),
            hyperparameters=hyperparameters,
        )

    def _resolve_settings(self, algo: str, task: str) -> tuple[Settings, str]:
        """The merged settings, and for a comparator the source of its hyperparameters."""
        algorithm, envs = self._classes[algo], self._tasks[task].env
        layers, tuned = self._get_layers(algo, task), None
        budgets = [layer.steps for layer in layers if layer.steps not in (0, TUNED_BUDGET)]
        if algorithm in baselines.ALGORITHMS.values():
            tuned = baselines.comparator_settings(algorithm.__name__, envs[0].id)
            if merge_layers(*layers).tuned:
                names = ("kwargs", "n_envs", "normalize", "deterministic")
                defaults = {name: getattr(tuned, name) for name in names}
                layers.insert(0, SettingsLayer.model_construct(**defaults, steps=TUNED_BUDGET))
                budgets += [tuned.n_timesteps] if tuned.n_timesteps else []
        merged = merge_layers(*layers)
        steps = budgets[-1] if merged.steps == TUNED_BUDGET and budgets else merged.steps
        if steps in (0, TUNED_BUDGET):
            raise UsageError("there is no budget. Set `steps`.")
        if merged.stop_when_solved and not (merged.solved and merged.checkpoint_episodes):
            raise UsageError("stop_when_solved needs `solved`, and checkpoint_episodes above 0.")
        for name in {"env", "policy", "seed"} & set(merged.kwargs):
            raise UsageError(f"kwargs cannot contain {name!r}: the suite has a key for it.")
        check_arguments(algorithm, merged.kwargs)
        values: dict[str, Any] = dict(merged) | {
            "steps": steps,
            "n_envs": max(merged.n_envs, len(envs)),
        }
        settings = Settings.model_construct(**values)
        if tuned is None:
            return settings, ""
        is_tuned = all(
            values[key] == getattr(tuned, key) for key in ("kwargs", "n_envs", "normalize")
        )
        return settings, tuned.source if is_tuned else "custom"
