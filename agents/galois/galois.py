"""The GALOIS agent."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from glassrl.agents.common.algorithm import ProgramAlgorithm
from glassrl.agents.common.collection.interface import read_interface
from glassrl.agents.common.model import get_named
from glassrl.agents.common.text import format_unknown_name_error
from glassrl.agents.galois.config import PRESETS, Training
from glassrl.agents.galois.policy import LogicPolicy
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.search import LogicSearch
from glassrl.wrappers import Hole, Sketch, Vocabulary
from glassrl.wrappers.defaults import add_reward_shaping, warn_without_reward_shaping


class GALOIS(ProgramAlgorithm):
    """Learns a logic program that fills the WHERE, HOW and WHAT holes of a sketch.

    Paper: Cao et al., "GALOIS: Boosting Deep Reinforcement Learning via Generalizable Logic
    Synthesis", NeurIPS 2022.

    >>> model = GALOIS("MlpPolicy", "MiniGrid-DoorKey-8x8-v0", seed=0).learn(20_000)
    >>> print(model.program)  # doctest: +SKIP

    :param policy: ``"LogicPolicy"``, or ``"MlpPolicy"`` or ``"MultiInputPolicy"`` for the same.
    :param env: An env with Discrete actions. Raw MiniGrid and Taxi get their vocabularies; for any
        other env without one, thresholds are fitted.
    :param preset: ``"default"``; ``"paper"``, the paper's method with the least change that makes
        it learn; or ``"paper-literal"``.
    :param training: A :class:`Training`, or a dict of the preset's settings to change.
    :param sketch: A sketch to use in place of the vocabulary's.
    :param feature_names: Names for the observation's numbers, if the env has no vocabulary.
    :param action_names: Names for the actions, if the env has no vocabulary.
    :param kwargs: As for every agent: ``seed``, ``verbose``, ``tensorboard_log``, ``device``,
        ``stats_window_size`` and ``episode_window``.
    """

    policy_name = "LogicPolicy"
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        (policy_name, "MlpPolicy", "MultiInputPolicy"), LogicPolicy
    )
    policy: LogicPolicy
    search: LogicSearch
    config_name = "training"
    preset_configs = PRESETS
    training: dict[str, Any]

    def __init__(
        self,
        policy: str | type[LogicPolicy],
        env: GymEnv | str | None,
        *,
        preset: str = "default",
        training: Training | Mapping[str, Any] | None = None,
        sketch: Sketch | None = None,
        feature_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self._set_config(preset, training)
        self._arguments = sketch, feature_names, action_names
        super().__init__(policy, env, **kwargs)

    @property
    def gamma(self) -> float:  # type: ignore[override]
        """The discount of the policy gradient."""
        return self.training["gamma"]

    @property
    def sketch(self) -> Sketch:
        """The sketch whose holes the program fills."""
        return self.policy.domain.sketch

    @property
    def author(self) -> str | None:
        """The generator that wrote the program, ``"user"`` or ``"warm_start"``. None at first."""
        return self.search.selector.author

    def warm_start(
        self, source: GALOIS | LogicProgram | str, holes: Sequence[str] | None = None
    ) -> Self:
        """Start from the rules of another model, of a program, or of a program's text.

        The rules are run at once, and training changes those that fail in this env.

        :param holes: The holes to take; by default, all for which the source has rules.
        """
        source = source.policy.program if isinstance(source, GALOIS) else source
        holes = [holes] if isinstance(holes, str) else holes
        for name in holes or ():
            get_named("hole", name, self.sketch.holes)
        if isinstance(source, LogicProgram):
            # A hole that isn't taken may name atoms or actions that this env lacks.
            taken = {k: rules for k, rules in source.holes.items() if holes is None or k in holes}
            source = source.domain.notation.format(taken)
        program = self.policy.parse(self._resolve_aliases(source))
        if holes is None:
            holes = [name for name, rules in program.holes.items() if rules]
        self.search.take_holes(program, list(holes))
        self.policy.program, self._rollout = self.search.best_program, None
        return self

    def _wrap_raw_env(self, env: gym.Env) -> gym.Env:
        env = super()._wrap_raw_env(env)
        return env if self.preset == "default" else add_reward_shaping(env)

    def _create_interface(self, env: VecEnv, program_texts: Sequence[str]) -> dict[str, Any]:
        space = env.action_space
        if not isinstance(space, gym.spaces.Discrete):
            raise ValueError(
                f"GALOIS's rules choose among Discrete actions, and this env's are {space}. "
                "Use glassrl.agents.InstantScrum, which takes any action space."
            )
        sketch, feature_names, action_names = self._arguments
        interface = read_interface(env, self.encoding, feature_names, action_names, program_texts)
        if vocabulary := interface.vocabulary:
            if feature_names is not None or action_names is not None:
                raise ValueError(
                    f"The {vocabulary.name!r} vocabulary names this env's features and actions: "
                    "leave out feature_names and action_names."
                )
            sketch = sketch or self._get_preset_sketch(vocabulary, env)
            vocabulary.check_sketch(sketch)
        else:
            sketch = _create_threshold_sketch(
                sketch, interface.features.names, interface.actions.names
            )
        return interface.data | {
            "first_action": int(space.start),
            "sketch": json.loads(json.dumps(asdict(sketch))),
        }

    def _get_preset_sketch(self, vocabulary: Vocabulary, env: VecEnv) -> Sketch:
        if self.preset == "default":
            return vocabulary.sketches["default"]
        warn_without_reward_shaping(env, vocabulary)
        return vocabulary.sketches.get("paper", vocabulary.sketches["default"])

    def _create_search(self, rng: np.random.Generator) -> LogicSearch:
        policy, training = self.policy, self._get_config()
        return LogicSearch(policy.domain, policy.inputs.features, training, rng, self.device)

    def _check_fixed_arguments(self, arguments: Mapping[str, Any]) -> None:
        super()._check_fixed_arguments(arguments)
        self._check_unchanged("sketch", arguments.get("sketch"), self.sketch)


def _create_threshold_sketch(
    sketch: Sketch | None, features: Sequence[str], actions: Sequence[str]
) -> Sketch:
    """The one-hole sketch for an env with no vocabulary, whose atoms are features' thresholds."""
    sketch = sketch or Sketch(what=Hole(actions, features))
    if sketch.where:
        raise ValueError("A WHERE hole needs objects: give the env a vocabulary that has kinds.")
    for kind, used, known in (
        ("action", sketch.what.heads, actions),
        ("feature", sketch.what.atoms, features),
    ):
        for name in set(used) - set(known):
            raise ValueError(f"The sketch has an {format_unknown_name_error(kind, name, known)}")
    return sketch
