"""Saving and loading of a model."""

import io
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from stable_baselines3.common.save_util import save_to_zip_file
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from glassrl.agents.common.collection.interface import check_vocabulary
from glassrl.agents.common.collection.window import GrowingWindow
from glassrl.agents.common.model import ProgramModel
from glassrl.agents.common.persistence import format1
from glassrl.agents.common.persistence.migration import migrate
from glassrl.agents.common.persistence.storage import (
    FORMAT_VERSION,
    PathOrFile,
    read_archive,
    write_file_atomically,
)


class PersistentModel(ProgramModel):
    """Saves its own state under explicit keys. SB3's and users' attributes keep their names."""

    def save(
        self,
        path: PathOrFile,
        exclude: Iterable[str] | None = None,
        include: Iterable[str] | None = None,
    ) -> None:
        """Save the program and the whole state of the search."""
        excluded = {*(exclude or ()), *self._excluded_save_params()} - set(include or ())
        attributes = {name: value for name, value in vars(self).items() if name not in excluded}
        archive = io.BytesIO()
        save_to_zip_file(archive, attributes | self._get_state(), self.get_parameters())
        if isinstance(path, str | Path):
            path = Path(path if Path(path).suffix else f"{path}.zip")
            write_file_atomically(path, archive.getvalue())
        else:
            path.write(archive.getvalue())

    @classmethod
    def load(
        cls,
        path: PathOrFile,
        env: GymEnv | str | None = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Load a saved model. With ``env`` it can continue training, on any number of sub-envs.

        :param kwargs: Arguments of the constructor. One that the learned state depends on is
            refused unless it has the saved value.
        """
        data, parameters = cls._read_model(
            path, custom_objects=custom_objects, print_system_info=print_system_info
        )
        try:
            model = cls(
                data["policy_class"], None, device=device, _init_setup_model=False, **kwargs
            )
            model._set_state(data, kwargs)
        except KeyError as error:
            raise ValueError(
                f"{path} has no readable {error}. Pass a replacement in custom_objects."
            ) from error
        overridden = {*kwargs, *(f"_{name}" for name in kwargs)}
        for name in data.keys() - model._get_state().keys() - overridden:
            vars(model)[name] = data[name]
        if model.ep_info_buffer is not None and model.ep_success_buffer is not None:
            model.ep_info_buffer = deque(model.ep_info_buffer, model._stats_window_size)
            model.ep_success_buffer = deque(model.ep_success_buffer, model._stats_window_size)
        if env is not None:
            model._restore_env(env, force_reset)
        model._setup_model()
        model._check_fixed_arguments(kwargs)
        model._load_parameters(parameters)
        if env is not None:
            model.search.notify_env_replaced()
        return model

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        """Copy another model's program and search state. After an error, the model is unchanged."""
        parameters = load_path_or_dict
        if not isinstance(parameters, dict):
            parameters = self._read_model(load_path_or_dict)[1]
        previous_parameters, self._rollout = self.get_parameters(), None
        try:
            self._load_parameters(parameters, exact_match)
        except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
            self._load_parameters(previous_parameters)
            raise ValueError(
                "Cannot load parameters: they must come from a model with the same spaces, names "
                f"and options. {error}"
            ) from error

    def _load_parameters(self, parameters: dict[str, Any], exact_match: bool = True) -> None:
        super().set_parameters(parameters, exact_match)

    def _get_state(self) -> dict[str, Any]:
        """The model's own state, apart from the policy's and the search's."""
        has_own_policy = self.policy_class is self.policy_aliases[self.policy_name]
        return {
            "format_version": FORMAT_VERSION,
            "agent": self.policy_name,
            "policy_class": self.policy_name if has_own_policy else self.policy_class,
            "interface": self.interface,
            "preset": self.preset,
            self.config_name: getattr(self, self.config_name),
            "episode_window": self.episode_window,
            "growing_window": asdict(self._growing_window),
        }

    def _set_state(self, state: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
        """Undo :meth:`_get_state`, and apply the ``arguments`` of ``load``."""
        self.interface, name = state["interface"], self.config_name
        self.observation_space, self.action_space = (
            state["observation_space"],
            state["action_space"],
        )
        self._check_unchanged("preset", arguments.get("preset"), state["preset"])
        self._set_config(state["preset"], state[name], arguments.get(name))
        self._growing_window = GrowingWindow(**state["growing_window"])
        if "episode_window" not in arguments:
            self.episode_window = state["episode_window"]

    def _check_fixed_arguments(self, arguments: Mapping[str, Any]) -> None:
        """Raise ``ValueError`` if ``arguments`` of ``load`` differ from what can't be changed."""
        for name, saved in (
            ("feature_names", self.policy.inputs.frame_names),
            ("action_names", self.interface["action_names"]),
        ):
            if arguments.get(name) is not None:
                self._check_unchanged(name, list(arguments[name]), list(saved))

    def _check_unchanged(self, name: str, requested: Any, saved: Any) -> None:
        if requested is not None and requested != saved:
            raise ValueError(
                f"load() can't change {name} from {saved!r} to {requested!r}, since the learned "
                f"state depends on it. Use {type(self).__name__}.from_program() for a new model."
            )

    def _restore_env(self, env: GymEnv | str, force_reset: bool) -> None:
        self.env = self._prepare_env(env)
        check_for_correct_spaces(self.env, self.observation_space, self.action_space)
        check_vocabulary(self.env, self.encoding, self.interface)
        self._vec_normalize_env = unwrap_vec_normalize(self.env)
        if force_reset or self.n_envs != self.env.num_envs:
            self._last_obs = None
        self.n_envs = self.env.num_envs

    @classmethod
    def _read_model(cls, path: PathOrFile, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The data and the parameters of a saved model, in the current format."""
        data, parameters = read_archive(path, **options)
        if data["agent"] != cls.policy_name:
            raise ValueError(f"{path} holds a {data['agent']}, which {cls.__name__} can't load.")
        if "interface" not in data:
            raise ValueError(f"{path} has no readable 'interface'. Is its Language importable?")
        model = {"data": data, "parameters": parameters}
        model = migrate(model, data["format_version"], {1: format1.migrate_model})
        return model["data"], model["parameters"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "search"], []

    def _excluded_save_params(self) -> list[str]:
        unsaved = "search", "_arguments", "_growing_window", "_rollout"
        return [*super()._excluded_save_params(), *unsaved]
