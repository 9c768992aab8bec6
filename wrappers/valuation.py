"""Wrappers that turn observations into valuation vectors."""

from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike, NDArray

from glassrl.wrappers.vocabulary import Entity, Vocabulary


class Valuation(gym.ObservationWrapper):
    """Base of the wrappers whose observation is a vector of named atoms.

    The space is ``Box(0, 1)``, which ``VecNormalize``, ``VecFrameStack`` and every SB3 algorithm
    accept. Agents read ``vocabulary_data`` and ``feature_names`` through the VecEnv.
    """

    def __init__(self, env: gym.Env, vocabulary: Vocabulary) -> None:
        super().__init__(env)
        space = env.action_space
        if isinstance(space, gym.spaces.Discrete) and space.n != len(vocabulary.actions):
            raise ValueError(
                f"The vocabulary names {len(vocabulary.actions)} actions, but the environment's "
                f"action space is {space}"
            )
        self.vocabulary = vocabulary
        self.vocabulary_data = vocabulary.to_data()
        self.feature_names = list(vocabulary.feature_names)
        self.action_names = list(vocabulary.actions)
        self.observation_space = gym.spaces.Box(0, 1, (len(self.feature_names),), np.float32)

    def decode(self, vector: ArrayLike) -> list[str]:
        """The atoms that hold in one of this wrapper's observations."""
        return self.vocabulary.decode(vector)


class CustomValuation(Valuation, RecordConstructorArgs):
    """Encodes any environment's observations in a user-defined vocabulary.

    >>> vocabulary = Vocabulary("pole", actions=["left", "right"], facts=["falling_right"])
    >>> describe = lambda obs: ["falling_right"] if obs[2] + obs[3] > 0 else []
    >>> env = CustomValuation(gym.make("CartPole-v1"), vocabulary, describe)
    >>> env.observation_space.shape
    (1,)

    :param env: the environment
    :param vocabulary: the domain's names
    :param describe: maps a raw observation to the facts that hold and an :class:`Entity` for each
        object
    """

    def __init__(
        self,
        env: gym.Env,
        vocabulary: Vocabulary,
        describe: Callable[[Any], Iterable[str | Entity]],
    ) -> None:
        RecordConstructorArgs.__init__(self, vocabulary=vocabulary, describe=describe)
        Valuation.__init__(self, env, vocabulary)
        self._describe = describe

    def observation(self, observation: Any) -> NDArray[np.float32]:
        return self.vocabulary.encode(self._describe(observation))
