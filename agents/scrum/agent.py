"""Instant Scrum as a Stable-Baselines3 algorithm."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv
lazy import pandas as pd  # Training never needs it.

from glassrl.agents.common.algorithm import ProgramAlgorithm
from glassrl.agents.common.collection.features import get_subspaces
from glassrl.agents.common.collection.interface import Interface, read_interface
from glassrl.agents.common.model import convert_to_text, get_named
from glassrl.agents.common.program import Program
from glassrl.agents.common.text import StoredText
from glassrl.agents.scrum.config import PRESETS, Settings
from glassrl.agents.scrum.developers import Developer
from glassrl.agents.scrum.languages import LANGUAGES, Language
from glassrl.agents.scrum.policy import ProgramPolicy
from glassrl.agents.scrum.search import ScrumSearch
from glassrl.agents.scrum.selection.base import ParetoEntry
from glassrl.agents.scrum.serialization import (
    create_component,
    format_component,
    serialize_component,
)
from glassrl.agents.scrum.teams import MEMBERS, TEAMS

# The layout or the meaning of the search's state depends on these settings.
FIXED_SETTINGS = ("racing", "turns_by_progress", "temperature")


class InstantScrum(ProgramAlgorithm):
    """A team of developers that writes a short program for a task.

    Paper: Liventsev, Härmä and Petković, "Neurogenetic Programming Framework for Explainable
    Reinforcement Learning" (2021). ``ProgramModel`` lists the remaining parameters.

    :param policy: ``"ProgramPolicy"``, or ``"MlpPolicy"`` or ``"MultiInputPolicy"`` for the same.
    :param env: An env, a VecEnv or a registered id.
    :param language: ``"formula"``, ``"rules"``, ``"bf++"`` or a ``Language``. By default rules
        for discrete actions on discrete observations or valuations, and otherwise formulas.
    :param team: ``"default"``, the paper's ``"small"``, ``"large"``, ``"genetic"`` or
        ``"neural"``, or a list of ``Developer`` objects and names from ``teams.MEMBERS``.
    :param preset: ``"paper"`` takes the paper's language, team and settings as the defaults.
    :param settings: A ``Settings`` to replace the preset's, or a dict of changes to them.
    :param initial_programs: The texts of programs that the team starts from.
    :param feature_names: A name for each number in the observation. Names are labels only.
    :param action_names: A name for each choice, or for each continuous component.
    """

    policy: ProgramPolicy
    search: ScrumSearch
    settings: dict[str, Any]
    policy_name = "ProgramPolicy"
    config_name = "settings"
    encoding = "features"
    preset_configs: ClassVar = {name: preset.settings for name, preset in PRESETS.items()}
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        (policy_name, "MlpPolicy", "MultiInputPolicy"), ProgramPolicy
    )

    def __init__(
        self,
        policy: str | type[ProgramPolicy],
        env: GymEnv | str | None,
        *,
        language: str | Language | None = None,
        team: str | Sequence[Developer | str] | None = None,
        preset: str = "default",
        settings: Settings | Mapping[str, Any] | None = None,
        initial_programs: Sequence[str | Program] = (),
        feature_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self._set_config(preset, settings)
        if isinstance(initial_programs, str):
            raise TypeError("initial_programs must be a list of program texts, not one str.")
        self.initial_programs = list(map(convert_to_text, initial_programs))
        self._arguments = language, team, feature_names, action_names
        super().__init__(policy, env, **kwargs)

    @property
    def codebase(self) -> pd.DataFrame:
        """Every program that has been tested, with its results, author, operator and parents."""
        return self.search.codebase.to_dataframe()

    @property
    def author(self) -> str | None:
        """The name of the developer who wrote the program, or ``"user"``."""
        return self.search.author

    def pareto_front(self) -> list[ParetoEntry]:
        """The best program of each size that beats all smaller ones, smallest first."""
        return self.search.get_pareto_front()

    def _create_interface(self, env: VecEnv, program_texts: Sequence[str]) -> dict[str, Any]:
        language, team, feature_names, action_names = self._arguments
        texts = [*program_texts, *self.initial_programs]
        interface = read_interface(env, self.encoding, feature_names, action_names, texts)
        preset = PRESETS[self.preset]
        if not language and interface.language_name in LANGUAGES:
            language = interface.language_name
        language = language or preset.language or _choose_language(interface, env.observation_space)
        if not isinstance(language, Language):
            language_class = get_named("language", language, LANGUAGES)
            language = language_class(**preset.language_options.get(language, {}))
        self.team = self._create_team(preset.team if team is None else team, language)
        return {**interface.data, "language": serialize_component(language)}

    def _create_team(self, team: Any, language: Language) -> list[Any]:
        """The developers of ``team``, serialized."""
        if isinstance(team, str):
            team = get_named("team", team, TEAMS)(language)
        if not isinstance(team, Sequence) or not team:
            raise ValueError(f"team must be a team's name or a list of developers, not {team!r}.")
        developers = [
            each if isinstance(each, Developer) else get_named("developer", each, MEMBERS)()
            for each in team
        ]
        return list(map(serialize_component, developers))

    def _create_search(self, rng: np.random.Generator) -> ScrumSearch:
        team = list(map(create_component, self.team))
        for text in self.initial_programs:
            self._read_program(text)
        texts = list(map(self._resolve_aliases, self.initial_programs))
        return ScrumSearch(self.policy.language, team, self._get_config(), texts, self.device, rng)

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {"team": self.team, "initial_programs": self.initial_programs}

    def _set_state(self, state: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
        super()._set_state(state, arguments)
        self.team = state["team"]
        self.initial_programs = list(map(StoredText, state["initial_programs"]))
        for key in state["settings"].keys() & FIXED_SETTINGS:
            self._check_unchanged(f"settings[{key!r}]", self.settings[key], state["settings"][key])

    def _check_fixed_arguments(self, arguments: Mapping[str, Any]) -> None:
        super()._check_fixed_arguments(arguments)
        language, team, *_ = self._arguments
        if texts := arguments.get("initial_programs"):
            self._check_unchanged("initial_programs", list(map(str, texts)), self.initial_programs)
        if isinstance(language, str):
            self._check_unchanged("language", language, self.policy.language.name)
        elif language is not None:
            languages = language, self.interface["language"]
            self._check_unchanged("language", *map(format_component, languages))
        if team is not None:
            teams = self._create_team(team, self.policy.language), self.team
            self._check_unchanged("team", *(list(map(format_component, team)) for team in teams))

    def _run_iterations(
        self, total_timesteps: int, callback: BaseCallback | None, log_interval: int | None
    ) -> bool:
        continue_training = super()._run_iterations(total_timesteps, callback, log_interval)
        if continue_training and self.settings["retest_programs"]:
            retest = self.search.create_retest()
            while continue_training and not retest.done:
                self.search.retest = retest
                continue_training = self._collect_steps(self.num_timesteps + 1, callback)
            self.search.finish_retest(retest)
        return continue_training


def _choose_language(interface: Interface, observation_space: spaces.Space) -> str:
    has_box = any(
        isinstance(part, spaces.Box) for part in get_subspaces(observation_space).values()
    )
    is_categorical = interface.vocabulary or not has_box
    return "rules" if interface.actions.discrete and is_categorical else "formula"
