"""What Instant Scrum needs of a programming language (section 4.2 of the paper)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.program import Program
from glassrl.agents.common.text import StoredText
from glassrl.agents.scrum.actors import DefaultInterpreter, Interpreter

Token = Hashable


class Language(ABC):
    """An alphabet, a decoder of tokens, a parser of text, and a pruning function.

    A model works on its own copy, which it has bound to the env's ``features`` and ``actions``.
    """

    features: Features
    actions: Actions
    #: The language's name in an exported ``.txt`` file. By default that of the class.
    name = ""
    #: The maximum number of tokens in a program that a developer writes.
    max_tokens = 24
    #: The number of random steps that :meth:`calibrate` gets before any program is written.
    burn_in = 0
    #: Whether the env masks actions. It is set when training starts.
    has_action_masks = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = cls.name or cls.__name__

    def bind(self, features: Features, actions: Actions) -> None:
        """Store an env's spaces, or raise ``ValueError`` if they are unsupported."""
        self.features, self.actions = features, actions

    def calibrate(self, samples: np.ndarray) -> None:  # noqa: B027
        """Fit scales or bins to features ``(n, n_features)``. The alphabet must keep its size."""

    def update_scales(self, samples: np.ndarray) -> None:  # noqa: B027
        """Adapt to an episode's features of the best program. No program may change by this."""

    @property
    @abstractmethod
    def alphabet(self) -> Sequence[Token]:
        """The tokens that developers write with."""

    @abstractmethod
    def decode(self, tokens: Sequence[Token]) -> Program:
        """Convert tokens to a program. Every sequence, even an empty one, must give one."""

    @abstractmethod
    def encode(self, program: Any) -> list[Token]:
        """Convert ``program`` to tokens."""

    @abstractmethod
    def parse(self, text: str) -> Program:
        """Read a program's text, or raise ``ProgramError``."""

    def prune(self, tokens: Sequence[Token]) -> list[Token]:
        """An equivalent sequence of tokens that is no longer."""
        return list(tokens)

    def blank(self) -> Program:
        """The program of an untrained model."""
        return self.decode([])

    def create_constant_programs(self) -> list[Program]:
        """Programs that ignore the observation, which any other has to beat."""
        return []

    def is_valid(self, program: Any) -> bool:
        """Whether ``program`` can run at all."""
        return True

    def interpreter(self, n_envs: int) -> Interpreter:
        return DefaultInterpreter(n_envs, self.actions)

    @cached_property
    def token_weights(self) -> np.ndarray:
        """The sampling probability of each token of the alphabet."""
        return np.full(len(self.alphabet), 1 / len(self.alphabet))

    def draw_tokens(self, count: int, rng: np.random.Generator) -> list[Token]:
        alphabet = self.alphabet
        return [
            alphabet[i] for i in self._cumulative_weights.searchsorted(rng.random(count), "right")
        ]

    def draw_phrase(self, rng: np.random.Generator) -> list[Token]:
        """Sample a syntactic unit of a few tokens, such as a term or a rule."""
        return self.draw_tokens(1, rng)

    def nudge(self, token: Token, rng: np.random.Generator) -> Token:
        """Sample a token similar to ``token``."""
        return self.draw_tokens(1, rng)[0]

    def places(self, tokens: Sequence[Token]) -> list[int]:
        """The alphabet index of each token, or of the nearest token to it."""
        return [self._token_indices[token] for token in tokens if token in self._token_indices]

    def behaviour(self, program: Any, probes: np.ndarray) -> bytes | None:
        """A fingerprint of the actions on ``probes``, or None for a program with memory."""
        return None if program.initial_state(1) else program.act(probes, None).tobytes()

    def source(self, program: Any) -> str:
        """The text under which the codebase keeps ``program``."""
        return str(program)

    def restore(self, source: str) -> Program:
        """Undo :meth:`source`."""
        return self.parse(StoredText(source))

    def get_state(self) -> dict[str, Any]:
        """What :meth:`calibrate` has learned, as JSON data that may hold arrays."""
        return {}

    def set_state(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Undo :meth:`get_state`."""

    @cached_property
    def _cumulative_weights(self) -> np.ndarray:
        return np.cumsum(self.token_weights)[:-1]

    @cached_property
    def _token_indices(self) -> dict[Token, int]:
        return {token: index for index, token in enumerate(self.alphabet)}
