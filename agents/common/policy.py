"""The SB3 policy that runs a program."""

import json
import warnings
from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike
from stable_baselines3.common.policies import BasePolicy

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.collection.inputs import InputAdapter
from glassrl.agents.common.export.header import ProgramHeader
from glassrl.agents.common.program import Program, State
from glassrl.agents.common.text import StoredText
from glassrl.wrappers.vocabulary import Vocabulary

MAX_CALLS_WITHOUT_STATE = 3


class ReadablePolicy(BasePolicy):
    """Runs ``program``, and nothing else. A subclass defines how its text is parsed.

    :param interface: Plain data: ``inputs`` (from :meth:`InputAdapter.to_data`), ``action_names``,
        and whatever else the subclass needs to read programs.
    """

    program: Program
    #: The name of the program's language in an exported ``.txt`` file.
    language_name: str

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, interface: dict[str, Any]
    ) -> None:
        super().__init__(observation_space, action_space)
        self.interface = interface
        self.inputs = InputAdapter(observation_space, interface["inputs"])
        self.actions = Actions(action_space, interface["action_names"])
        # In a list, since setting an attribute of a torch module is slow.
        self._calls_without_state = [0]

    @abstractmethod
    def parse(self, text: str) -> Program:
        """Read a program, or raise ``ProgramError``."""

    def restore(self, text: str) -> Program:
        """Parse the text that a saved model holds."""
        return self.parse(StoredText(text))

    def read_program(self, text: str) -> Program:
        """Parse a user's text, or refuse it if it was exported from another kind of model."""
        ProgramHeader.parse(text).check_against(self._get_header())
        return self.parse(text)

    def get_exported_header(self) -> ProgramHeader:
        """The header of a ``.txt`` export.

        It omits a vocabulary's names: they mean the same in every env, whatever their order.
        """
        header = self._get_header()
        if self.interface.get("vocabulary"):
            vocabulary = Vocabulary.from_data(self.interface["vocabulary"])
            if header.features == tuple(vocabulary.feature_names):
                header = replace(header, features=None)
            if header.actions == tuple(vocabulary.actions):
                header = replace(header, actions=None)
        return header

    def _get_header(self) -> ProgramHeader:
        inputs, action_names = self.inputs, self.actions.names
        return ProgramHeader(
            self.language_name, inputs.frame_names, action_names, inputs.frame_count
        )

    def predict(
        self,
        observation: Any,
        state: State | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[np.ndarray, State | None]:
        """Run the program. It has no exploration noise, so ``deterministic`` changes nothing.

        :param action_masks: True for each valid choice, as :meth:`Actions.validate_masks` takes it.
        """
        features, batched = self.inputs.read_and_validate(observation)
        next_state = self._copy_state(state, episode_start, len(features))
        if next_state is not None:
            self._warn_of_missing_state(state is None and episode_start is None)
        if action_masks is None:
            values = self.program.act(features, next_state)
        else:
            masks = self.actions.validate_masks(action_masks, len(features))
            values = self.program.act_masked(features, next_state, self.actions, masks)
        actions = self.actions.convert_to_env_actions(values)
        return (actions if batched else actions[0, ...]), next_state

    def explain(self, observation: Any, state: State | None = None) -> str:
        features, _ = self.inputs.read_and_validate(observation)
        if len(features) != 1:
            raise ValueError(f"explain() takes one observation, not {len(features)}.")
        return self.program.explain(features[0], self._copy_state(state, None, 1))

    def forward(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return self._predict(observation)

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        if isinstance(observation, dict):
            batch = {key: part.cpu().numpy() for key, part in observation.items()}
            return torch.as_tensor(self.predict(batch)[0])
        return torch.as_tensor(self.predict(observation.cpu().numpy())[0])

    def get_extra_state(self) -> str:
        return json.dumps({"program": str(self.program), "normalization": self.inputs.get_state()})

    def set_extra_state(self, state: str) -> None:
        saved = json.loads(state)
        self.program = self.restore(saved["program"])
        self.inputs.set_state(saved["normalization"])

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "interface": self.interface,
        }

    def _copy_state(self, state: State | None, starts: np.ndarray | None, n: int) -> State | None:
        """A copy of the caller's state, with the rows of new episodes reset."""
        if state is None or (initial := self.program.initial_state(1)) is None:
            return self.program.initial_state(n)
        if [np.shape(part) for part in state] != [(n, *part.shape[1:]) for part in initial]:
            raise ValueError(f"state must be the one that predict() returned for {n} observations.")
        copies = tuple(np.array(old, new.dtype) for old, new in zip(state, initial, strict=True))
        if starts is not None:
            for part, new in zip(copies, initial, strict=True):
                part[np.asarray(starts, bool).reshape(n)] = new
        return copies

    def _warn_of_missing_state(self, missing: bool) -> None:
        calls = self._calls_without_state
        if calls[0] < MAX_CALLS_WITHOUT_STATE:
            calls[0] = calls[0] + 1 if missing else 0
            if calls[0] == MAX_CALLS_WITHOUT_STATE:
                warnings.warn(
                    "This program has memory, which is reset at each call without state. Use "
                    "`action, state = model.predict(obs, state, episode_start)`.",
                    stacklevel=4,
                )
