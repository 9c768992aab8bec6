"""Lets a model of an earlier MiniGrid vocabulary read the vector of a later one."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, unwrap_vec_normalize

from glassrl.wrappers.minigrid.atoms import LATEST_VERSION, build_vocabulary
from glassrl.wrappers.vocabulary import Vocabulary


class VecEarlierVersion(VecEnvWrapper):
    """Slices each valuation vector to that of ``vocabulary``, an earlier version of the env's."""

    def __init__(self, venv: VecEnv, vocabulary: Vocabulary) -> None:
        self._size = len(vocabulary.feature_names)
        self._attributes = {
            "vocabulary": vocabulary,
            "vocabulary_data": vocabulary.to_data(),
            "feature_names": list(vocabulary.feature_names),
        }
        super().__init__(venv, spaces.Box(0, 1, (self._size,), np.float32))

    def reset(self) -> Any:
        return np.asarray(self.venv.reset())[:, : self._size]

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for index in np.flatnonzero(dones):
            infos[index]["terminal_observation"] = infos[index]["terminal_observation"][
                : self._size
            ]
        return np.asarray(observations)[:, : self._size], rewards, dones, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        values = self.venv.get_attr(attr_name, indices)
        return [self._attributes.get(attr_name, value) for value in values]


def adapt_env_version(env: VecEnv, saved: Mapping[str, Any] | None) -> VecEnv:
    """Make ``env`` give the version of the ``saved`` vocabulary data, or raise a ``ValueError``."""
    if not saved or saved["name"] != "minigrid" or not env.has_attr("vocabulary_data"):
        return env
    expected = Vocabulary.from_data(saved)
    actual = Vocabulary.from_data(env.get_attr("vocabulary_data", 0)[0])
    if actual.name != expected.name or actual.version == expected.version:
        return env
    view, normalizer = expected.options["view"], unwrap_vec_normalize(env)
    if (
        actual != build_vocabulary(view, len(expected.actions), actual.version)
        or actual.version < expected.version
        or env.observation_space != spaces.Box(0, 1, (len(actual.feature_names),), np.float32)
        or (normalizer and normalizer.norm_obs)
    ):
        raise ValueError(
            f"The model reads version {expected.version} of MiniGrid's vocabulary, but the env "
            f"gives version {actual.version}. Wrap each env as in training, in "
            f"MiniGridValuation(env, view={view!r}, version={expected.version})."
        )
    return VecEarlierVersion(env, expected)


def adapt_observation_version(observation: Any, saved: Mapping[str, Any] | None) -> Any:
    """Slice a later version's vector, or a batch of them, to the ``saved`` vocabulary data's."""
    if not saved or saved["name"] != "minigrid" or not isinstance(observation, np.ndarray):
        return observation
    size, *later_sizes = _get_vector_sizes()[saved.get("version", 1) - 1 :]
    is_later = observation.ndim and observation.shape[-1] in later_sizes
    return observation[..., :size] if is_later else observation


@cache
def _get_vector_sizes() -> list[int]:
    versions = range(1, LATEST_VERSION + 1)
    return [len(build_vocabulary("full", version=version).feature_names) for version in versions]
