"""Which wrapper a raw env gets, and what a model does with that env's raw observations."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from minigrid.minigrid_env import MiniGridEnv
from numpy.typing import NDArray
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from glassrl.wrappers.inspection import describe_env
from glassrl.wrappers.minigrid.valuation import MiniGridValuation, is_raw_minigrid
from glassrl.wrappers.minigrid.versions import adapt_observation_version
from glassrl.wrappers.subtask_reward import SubtaskReward
from glassrl.wrappers.taxi import TAXI, TAXI_STATES, TaxiDecoder, TaxiValuation, is_raw_taxi
from glassrl.wrappers.thresholds import ThresholdValuation
from glassrl.wrappers.vocabulary import Vocabulary

ObservationEncoding = Literal["atoms", "features"]
"""GALOIS reasons over atoms; Instant Scrum takes any named features."""

#: In the result of :func:`identify_domain`, the name of Taxi under ``TaxiDecoder``.
DECODED_TAXI = "decoded_taxi"


class Lookup(NamedTuple):
    """A wrapper that is a pure function: row ``s`` of the table is its output for state ``s``."""

    table: NDArray[Any]
    feature_names: Sequence[str]
    action_names: Sequence[str]
    vocabulary: Vocabulary | None


def wrap_raw_env(
    env: gym.Env,
    encoding: ObservationEncoding = "atoms",
    vocabulary: Mapping[str, Any] | None = None,
) -> gym.Env:
    """Give a raw MiniGrid or Taxi environment its wrapper, and return any other unchanged.

    :param env: the environment
    :param encoding: whether Taxi gets ``TaxiValuation`` or ``TaxiDecoder``
    :param vocabulary: a saved ``Vocabulary.to_data()``, whose wrapper and options are restored
    """
    if env.has_wrapper_attr("vocabulary_data"):
        return env
    saved = vocabulary or {"name": None}
    if saved["name"] == "thresholds":
        return ThresholdValuation(env, **saved["options"])
    if is_raw_minigrid(env):
        if saved["name"] == "minigrid":
            return MiniGridValuation(env, **saved["options"], version=saved.get("version", 1))
        return MiniGridValuation(env)
    if is_raw_taxi(env):
        has_atoms = encoding == "atoms" or saved["name"] == TAXI.name
        return TaxiValuation(env) if has_atoms else TaxiDecoder(env)
    return env


def add_reward_shaping(env: gym.Env) -> gym.Env:
    """Give MiniGrid the shaped reward of the GALOIS paper, and return any other env unchanged."""
    if not isinstance(env.unwrapped, MiniGridEnv) or is_wrapped(env, SubtaskReward):
        return env
    # Inside the shaping, the monitor logs and evaluates the task's own reward.
    return SubtaskReward(env if is_wrapped(env, Monitor) else Monitor(env))


def warn_without_reward_shaping(env: VecEnv, vocabulary: Vocabulary) -> None:
    """Warn if :func:`add_reward_shaping` would have changed one of the sub-envs."""
    if vocabulary.name == "minigrid" and not all(env.env_is_wrapped(SubtaskReward)):
        warnings.warn(
            "The paper trains on shaped rewards: wrap each env of this VecEnv in "
            "glassrl.wrappers.SubtaskReward.",
            stacklevel=2,
        )


def find_lookup(env: VecEnv, encoding: ObservationEncoding = "atoms") -> Lookup | None:
    """For a VecEnv of raw Taxi, its default wrapper as a table, which needs no wrapping."""
    if env.observation_space != TAXI_STATES or not describe_env(env).is_raw_taxi:
        return None
    if encoding == "atoms":
        return Lookup(TaxiValuation.get_table(), TAXI.feature_names, TAXI.actions, TAXI)
    return Lookup(TaxiDecoder.get_table(), TaxiDecoder.feature_names, TAXI.actions, None)


def read_vocabulary(env: VecEnv) -> Vocabulary | None:
    """The vocabulary that a VecEnv's environments share, if they have one."""
    # Asking a subprocess for an attribute that it lacks would kill it.
    if not env.has_attr("vocabulary_data"):
        return None
    first, *others = env.get_attr("vocabulary_data")
    if any(other != first for other in others):
        raise ValueError(
            "The VecEnv's environments have different vocabularies: give them all the same "
            "valuation wrapper, with the same arguments"
        )
    return Vocabulary.from_data(first)


def identify_domain(
    vocabulary: Mapping[str, Any] | None, is_decoded_taxi: bool
) -> dict[str, Any] | None:
    """The JSON data with which a model recognizes its env's raw observations, if it can.

    :param vocabulary: ``Vocabulary.to_data()`` of the model's vocabulary, if it has one.
    """
    if vocabulary and (vocabulary["name"] == "minigrid" or vocabulary == TAXI.to_data()):
        return {key: vocabulary[key] for key in ("name", "options", "version") if key in vocabulary}
    return {"name": DECODED_TAXI} if is_decoded_taxi else None


def has_decoded_taxi_features(features: Mapping[str, Any]) -> bool:
    """Whether the ``features`` of a format 1 model, which names no wrapper, are TaxiDecoder's."""
    bounds = (
        TaxiDecoder.get_table().min(axis=0).tolist(),
        TaxiDecoder.get_table().max(axis=0).tolist(),
    )
    return all(features["integer"]) and (features["low"], features["high"]) == bounds


def adapt_observation(observation: Any, domain: Mapping[str, Any]) -> tuple[Any, bool]:
    """Convert a user's observation to what the wrapper of ``domain`` gives, or raise.

    :return: The observation, and whether it was decoded from a raw one.
    """
    if domain["name"] == "minigrid":
        if isinstance(observation, Mapping):
            raise ValueError(
                "This is a raw MiniGrid observation, and the program reads atoms. Wrap the env: "
                f"glassrl.wrappers.MiniGridValuation(env, view={domain['options']['view']!r})."
            )
        return adapt_observation_version(observation, domain), False
    table = (TaxiDecoder if domain["name"] == DECODED_TAXI else TaxiValuation).get_table()
    states = np.asarray(observation)
    is_raw = (
        states.dtype.kind in "iu"
        and states.ndim < 2
        and ((states >= 0) & (states < len(table))).all()
        # One decoded observation has the shape of a batch of states, but only small values.
        and not (states.shape == table.shape[1:] and (states <= table.max(axis=0)).all())
    )
    return (table[states], True) if is_raw else (observation, False)
