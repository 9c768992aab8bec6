"""Both agents' base class: the public methods of a model, apart from learning and saving."""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import DTypeLike
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv
lazy from matplotlib.figure import Figure

from glassrl.agents.common.collection.interface import (
    check_observation_space,
    check_vocabulary,
    wrap_as_in_training,
)
from glassrl.agents.common.collection.rollout import Rollout
from glassrl.agents.common.collection.vec_stack import VecStack
from glassrl.agents.common.collection.window import GrowingWindow
from glassrl.agents.common.config import update_config
from glassrl.agents.common.export.source import export_policy
from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.common.program import Program, State
from glassrl.agents.common.search import Search
from glassrl.agents.common.selection.statistics import ReturnStatistics
from glassrl.agents.common.text import StoredText, format_unknown_name_error
from glassrl.wrappers.defaults import ObservationEncoding
from glassrl.wrappers.minigrid.versions import adapt_env_version
lazy from glassrl.agents.inspection.action_plot import plot_actions
lazy from glassrl.agents.inspection.visits import Visits, collect_visits
lazy from glassrl.agents.verification.result import VerificationResult
lazy from glassrl.agents.verification.verifier import verify_property

_DEFAULT_NAME = re.compile(r"\b(?:x\d+|action\d*(?:_\d+)?)(?=(?:_lag\d+)?\b)")


class ProgramModel(BaseAlgorithm):
    """An SB3 model whose policy is a program, which a ``Search`` improves.

    A subclass calls :meth:`_set_config` before this constructor, and defines
    :meth:`_create_interface` and :meth:`_create_search`.

    :param policy: The policy's name, or ``"MlpPolicy"`` or ``"MultiInputPolicy"`` for the same.
    :param env: An env, a VecEnv or a registered id.
    :param episode_window: The steps after which an episode is scored as it stands. By default
        the env ends episodes; if it seems never to, the window starts at 2,000 and grows.
    :param stats_window_size: The episodes over which logged returns are averaged.
    :param tensorboard_log: The directory for TensorBoard logs, if any.
    :param verbose: 1 prints progress.
    :param seed: Seeds the search, the env and the global generators, as in SB3.
    :param device: Where the search's small networks train. ``"auto"`` means the CPU.
    """

    policy: ReadablePolicy
    search: Search
    #: The result of `_create_interface`: all that a policy needs to read programs.
    interface: dict[str, Any]
    #: The policy's name in saved models.
    policy_name: ClassVar[str]
    #: The constructor's argument, and the attribute, that holds the search's hyperparameters.
    config_name: ClassVar[str]
    #: The default hyperparameters of each preset.
    preset_configs: ClassVar[Mapping[str, Any]]
    #: Which default wrapper a raw env gets.
    encoding: ClassVar[ObservationEncoding] = "atoms"
    #: For SB3's callbacks: programs are scored on undiscounted returns.
    gamma = 1.0

    def __init__(
        self,
        policy: str | type[ReadablePolicy],
        env: GymEnv | str | None,
        *,
        episode_window: int | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **unknown_arguments: Any,
    ) -> None:
        self._reject_arguments(unknown_arguments)
        if episode_window is not None and episode_window < 1:
            raise ValueError(f"episode_window must be at least 1, not {episode_window}.")
        # By name, SB3 would refuse "MlpPolicy" for a Dict observation.
        policy_class: Any = policy
        if isinstance(policy, str):
            policy_class = get_named("policy", policy, self.policy_aliases)
        super().__init__(
            policy_class,
            None if env is None else self._prepare_env(env),
            learning_rate=0.0,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device="cpu" if device == "auto" else device,
            support_multi_env=True,
            seed=None if seed is None else int(seed),
        )
        self.episode_window = episode_window and int(episode_window)
        self._growing_window = GrowingWindow()
        self._rollout: Rollout | None = None
        if _init_setup_model:
            self._initialize([])

    @abstractmethod
    def _create_interface(self, env: VecEnv, program_texts: Sequence[str]) -> dict[str, Any]:
        """The ``interface`` for ``env`` and the programs that the model starts from.

        It raises ``ValueError`` for an env that the agent can't learn.
        """

    @abstractmethod
    def _create_search(self, rng: np.random.Generator) -> Search:
        """An untrained search for ``self.policy``. There may be no env."""

    @property
    def program(self) -> Program:
        """The whole policy. Assign text or a program to replace it."""
        return self.policy.program

    @program.setter
    def program(self, program: Program | str) -> None:
        self.search.set_program(self._read_program(program))
        self.policy.program, self._rollout = self.search.best_program, None

    @property
    def score(self) -> ReturnStatistics:
        """The program's returns in training episodes that it played after it was chosen."""
        return self.search.score

    @classmethod
    def from_program(cls, text: str, env: GymEnv | str, **kwargs: Any) -> Self:
        """A model that runs the program ``text``, and can go on learning from it."""
        model = cls(cls.policy_name, env, _init_setup_model=False, **kwargs)
        model._initialize([convert_to_text(text)])
        model.program = text
        return model

    def predict(
        self,
        observation: Any,
        state: State | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, State | None]:
        """Run the program, among the choices for which ``action_masks`` is True."""
        options = {} if action_masks is None else {"action_masks": action_masks}
        return self.policy.predict(observation, state, episode_start, deterministic, **options)

    def explain(self, observation: Any, state: State | None = None) -> str:
        """Explain the program's action for one observation."""
        return self.policy.explain(observation, state)

    def export(
        self, path: str | Path, *, dtype: DTypeLike | None = None, symbol_prefix: str | None = None
    ) -> None:
        """Write the program as Python (``.py``), C99 (``.c``, and a ``.h``) or text (``.txt``).

        :param dtype: For C, ``"float64"`` (the default) or ``"float32"``.
        :param symbol_prefix: For C, the start of each exported name. By default ``"policy"``.
        """
        export_policy(self.policy, Path(path), dtype, symbol_prefix)

    def plot_actions(
        self,
        x: str | int,
        y: str | int,
        *,
        feature_values: Mapping[str, float] | None = None,
        observations: Any = None,
    ) -> Figure:
        """Draw the action over the features ``x`` and ``y``, with the visited states on top.

        :param feature_values: The values of other features. By default their visited medians.
        :param observations: A batch of visited observations. By default the program takes 2,000
            steps in the model's env, which ends the env's current episodes.
        """
        policy, visits = self.policy, None
        axis_features = [self._get_feature_index(feature) for feature in (x, y)]
        values = {self._get_feature_index(k): float(v) for k, v in (feature_values or {}).items()}
        if len({*axis_features, *values}) < len(values) + 2:
            raise ValueError("x, y and the keys of feature_values must be different features.")
        if not np.isfinite(list(values.values())).all():
            raise ValueError(f"feature_values must be finite, not {feature_values}.")
        if observations is not None:
            rows = policy.inputs.read_and_validate(observations)[0]
            visits = Visits(rows, self.program.act(rows, self.program.initial_state(len(rows))))
        elif self.env is not None:
            is_started, self._rollout, self._last_obs = self._last_obs is not None, None, None
            visits = collect_visits(policy, self.env)
            self._last_obs = cast(Any, self.env.reset()) if is_started else None
        return plot_actions(policy, axis_features, visits, values)

    def verify_property(
        self,
        claim: str | Sequence[str],
        assumptions: str | Sequence[str] = "",
        *,
        masked: bool | None = None,
        timeout: float = 10.0,
    ) -> VerificationResult:
        """Prove ``claim`` for one step of the program in real arithmetic, or refute it.

        :param claim: Conditions on features and actions, such as ``"torque <= 0"``.
        :param assumptions: Conditions that restrict the observations, separated by commas.
        :param masked: Whether the claim must also hold under every action mask. By default,
            whether the model's env has ``action_masks()``.
        :param timeout: The seconds after which the status is ``"unknown"``.
        """
        if not find_spec("z3"):
            raise ModuleNotFoundError("verify_property needs Z3: install glassrl's extra 'verify'.")
        if masked is None:
            has_method = self.env is not None and self.env.has_attr("action_masks")
            masked = has_method and self.policy.actions.discrete

        def list_texts(texts: Any) -> list[str]:
            is_sequence = isinstance(texts, list | tuple)
            return list(map(self._resolve_aliases, texts if is_sequence else [texts]))

        claim, assumptions = list_texts(claim), list_texts(assumptions or ())
        return verify_property(self.policy, claim, assumptions, masked, timeout)

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        vec_env = self._prepare_env(env)
        stack = VecStack(vec_env)
        check_vocabulary(vec_env, self.encoding, self.interface)
        super().set_env(vec_env, force_reset)
        self.policy.inputs.attach(stack)
        self._growing_window, self._rollout = GrowingWindow(), None
        self.search.notify_env_replaced()

    def _repr_html_(self) -> str:
        score, summary = self.score, f"size {self.program.size}, {self.num_timesteps:,} steps"
        if score.episodes:
            error = f" ± {score.standard_error:.2g}" if score.episodes > 1 else ""
            summary += f", return {score.mean:.4g}{error} over {score.episodes:,} episodes"
        return f"<p><b>{type(self).__name__}</b>: {summary}</p>{self.program._repr_html_()}"

    def _get_feature_index(self, feature: str | int) -> int:
        """The index of a feature that is given by name or by index."""
        names = self.policy.inputs.features.names
        if isinstance(feature, int | np.integer) and 0 <= feature < len(names):
            return int(feature)
        indices = {name: index for index, name in enumerate(names)}
        return get_named("feature", self.interface["aliases"].get(feature, feature), indices)

    def _set_config(self, preset: str, *changes: Any) -> None:
        """Store ``preset``, and as JSON data its hyperparameters after each of ``changes``."""
        config = get_named("preset", preset, self.preset_configs)
        for change in changes:
            config = update_config(config, change, self.config_name)
        self.preset = preset
        setattr(self, self.config_name, asdict(config))

    def _get_config(self) -> Any:
        changes = getattr(self, self.config_name)
        return update_config(self.preset_configs[self.preset], changes, self.config_name)

    def _initialize(self, program_texts: Sequence[str]) -> None:
        if self.env is None:
            raise ValueError(f"{type(self).__name__} needs an env. To open a model, use load().")
        self.interface = self._create_interface(self.env, program_texts)
        self._setup_model()

    def _setup_model(self) -> None:
        self.set_random_seed(self.seed)
        policy_class: Any = self.policy_class
        self.policy = policy_class(self.observation_space, self.action_space, self.interface)
        if self.env is not None:
            self.policy.inputs.attach(VecStack(self.env))
        self.search = self._create_search(np.random.default_rng(self.seed))
        self.policy.program = self.search.best_program

    def _prepare_env(self, env: GymEnv | str) -> VecEnv:
        """Make, wrap and vectorize ``env``. Once there is an interface, wrap it as in training."""
        if isinstance(env, str):
            env = gym.make(env)  # SB3 would ask for rendering, which slows some envs severalfold.
        if not isinstance(env, VecEnv):
            env = self._wrap_raw_env(env)
        check_observation_space(env)  # DummyVecEnv would fail without advice.
        vocabulary = vars(self).get("interface", {}).get("vocabulary")
        return adapt_env_version(self._wrap_env(env), vocabulary)

    def _wrap_raw_env(self, env: gym.Env) -> gym.Env:
        return wrap_as_in_training(env, self.encoding, vars(self).get("interface"))

    def _read_program(self, program: Program | str) -> Program:
        return self.policy.read_program(self._resolve_aliases(convert_to_text(program)))

    def _resolve_aliases(self, text: str) -> str:
        """Replace default names such as ``x0`` by those of a Gymnasium task."""
        aliases = self.interface["aliases"]
        if not aliases or not isinstance(text, str):
            return text
        return type(text)(_DEFAULT_NAME.sub(lambda match: aliases.get(match[0], match[0]), text))

    def _reject_arguments(self, arguments: dict[str, Any]) -> None:
        """Raise ``TypeError`` for ``arguments`` that no constructor takes, with the valid ones."""
        policy_kwargs = arguments.pop("policy_kwargs", None) or {}
        names = [*arguments, *(f"policy_kwargs[{key!r}]" for key in policy_kwargs)]
        if not names:
            return
        name, config = names[0], getattr(self, self.config_name)
        options = _get_keyword_names(type(self).__mro__[: type(self).__mro__.index(BaseAlgorithm)])
        if name in config:
            problem = f"takes {name} as {self.config_name}={{{name!r}: {arguments[name]!r}}}."
        elif name not in arguments or name in _get_keyword_names([A2C, DQN, PPO, SAC, TD3]):
            problem = (
                f"has no use for {', '.join(names)}: it learns a program, not a network. "
                f"Remove {'them' if names[1:] else 'it'}; the defaults need no tuning."
            )
        else:
            problem = f"got an {format_unknown_name_error('argument', name, options)}"
        raise TypeError(f"{type(self).__name__} {problem} Its options are {', '.join(options)}.")


def convert_to_text(program: Program | str) -> str:
    """The text of ``program``. That of a ``Program`` object has no size limit."""
    return StoredText(program) if isinstance(program, Program) else program


def get_named[Value](kind: str, name: Any, values: Mapping[str, Value]) -> Value:
    """``values[name]``, or a ``ValueError`` that suggests the nearest name of that ``kind``."""
    if not isinstance(name, str) or name not in values:
        raise ValueError(format_unknown_name_error(kind, str(name), values))
    return values[name]


def _get_keyword_names(classes: Collection[type]) -> list[str]:
    """The sorted names of the public, optional arguments of the constructors of ``classes``."""
    return sorted(
        {
            name
            for cls in classes
            for name, parameter in signature(cls).parameters.items()
            if parameter.default is not parameter.empty and not name.startswith("_")
        }
    )
