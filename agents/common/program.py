"""The interface of a policy that is a program."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.export.writers import CodeWriter

State = tuple[np.ndarray, ...]


class Program(ABC):
    """An immutable policy that its text specifies completely.

    It reads *features*, the observation as one row of raw numbers, and writes *action values*,
    one number for each component of the action, as the env takes them.
    """

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of terms, rules or tokens."""

    @abstractmethod
    def __str__(self) -> str:
        """The text, which parses back to the same program."""

    @abstractmethod
    def act(self, features: np.ndarray, state: State | None) -> np.ndarray:
        """Map features ``(n, n_features)`` to action values ``(n, n_components)``.

        ``state`` is updated in place.
        """

    def act_masked(
        self, features: np.ndarray, state: State | None, actions: Actions, action_masks: np.ndarray
    ) -> np.ndarray:
        """Like :meth:`act`, among the choices for which ``action_masks`` is True.

        :param action_masks: ``(n, len(actions.names))``. By default a masked choice is replaced
            by the first valid one.
        """
        return actions.replace_invalid(self.act(features, state), action_masks)

    def initial_state(self, n: int) -> State | None:
        """The memory of ``n`` new episodes, a row each, or None for a program with no memory."""
        return None

    def explain(self, features: np.ndarray, state: State | None) -> str:
        """Describe how the action for one row of features is computed."""
        raise NotImplementedError(f"{type(self).__name__} doesn't define explain().")

    def write_code(self, code: CodeWriter) -> None:
        """Write statements that read the features ``x[i]`` and set ``action[j]``."""
        raise NotImplementedError(f"{type(self).__name__} doesn't define write_code().")

    def generate_ablations(self) -> Iterator[tuple[str, Program]]:
        """The text of each term or rule, and the program without it. By default there are none."""
        return iter(())

    def find_fired_rules(
        self, features: np.ndarray, action_masks: np.ndarray | None
    ) -> np.ndarray | None:
        """Whether each rule fires: ``(n, n_rules)``, in the order of :meth:`generate_ablations`.

        It is None for a program that doesn't consist of rules.
        """
        return None

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(str(self))}</pre>'

    def __repr__(self) -> str:
        return str(self)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and str(other) == str(self)

    def __hash__(self) -> int:
        return hash(str(self))
