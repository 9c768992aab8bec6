"""What an agent reads from an env at construction: its features, actions and vocabulary."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.collection.vec_stack import VecStack
from glassrl.agents.common.export.header import ProgramHeader
from glassrl.agents.common.persistence.storage import FORMAT_VERSION
from glassrl.wrappers.defaults import (
    ObservationEncoding,
    find_lookup,
    identify_domain,
    read_vocabulary,
    wrap_raw_env,
)
from glassrl.wrappers.inspection import describe_env
from glassrl.wrappers.minigrid.versions import VecEarlierVersion
from glassrl.wrappers.vocabulary import CLOSENESS, Vocabulary

type Names = Sequence[str] | None


class Interface(NamedTuple):
    """
    :param data: All that a policy needs to read programs, as JSON data.
    :param language_name: The language in the header of the program that the model starts from.
    """

    data: dict[str, Any]
    features: Features
    actions: Actions
    vocabulary: Vocabulary | None
    language_name: str | None


def read_interface(
    env: VecEnv,
    encoding: ObservationEncoding,
    feature_names: Names = None,
    action_names: Names = None,
    program_texts: Sequence[str] = (),
) -> Interface:
    """Read ``env``. Names that aren't given are the env's own, or else those in a text's header.

    :param program_texts: The programs that the model starts from.
    """
    description, stack = describe_env(env), VecStack(env)
    lookup, vocabulary = find_lookup(env, encoding), _find_vocabulary(env, encoding)
    header = ProgramHeader.parse(program_texts[0]) if program_texts else ProgramHeader()
    table = None if lookup is None else np.asarray(lookup.table, float)
    frame = Features.from_space(stack.frame_space) if table is None else _describe_table(table)
    actions = Actions(env.action_space)
    own_features, own_actions = _get_names(env, "feature_names"), _get_names(env, "action_names")
    if vocabulary:
        own_features, own_actions = vocabulary.feature_names, vocabulary.actions
    elif lookup:
        own_features, own_actions = lookup.feature_names, lookup.action_names
    if feature_names is None:
        options = own_features, description.feature_names, header.features
        feature_names = next((each for each in options if each and len(each) == len(frame)), None)
    if action_names is None:
        options = own_actions, description.action_names, header.actions
        action_names = next(filter(actions.accepts_names, filter(None, options)), None)
    # Text may use a default name such as x0 in place of a built-in one.
    aliases: dict[str, str] = {}
    if feature_names is description.feature_names:
        aliases.update(zip(frame.names, feature_names, strict=True))
    if action_names is description.action_names:
        aliases.update(zip(actions.names, action_names, strict=True))
    frame, actions = frame.rename(feature_names), Actions(env.action_space, action_names)

    source, age = stack.get_frame_layout(stack.space, stack.frame_space)
    reads_newest_frame = bool(vocabulary) or encoding == "atoms"
    columns = np.flatnonzero(age == 0) if reads_newest_frame else np.arange(len(age))
    features = frame if lookup else frame.stack_frames(source[columns], age[columns])
    if vocabulary:
        features.integer[:] = True  # A valuation's space is a float Box.
        features.integer[[start + CLOSENESS for _, start in vocabulary.slots]] = False
    actions = actions.adapt_to_programs(program_texts, features.names)
    vocabulary_data = vocabulary.to_data() if vocabulary else None
    inputs = {
        "features": {
            "names": list(features.names),
            "low": features.low.tolist(),
            "high": features.high.tolist(),
            "integer": features.integer.tolist(),
        },
        "source": source.tolist(),
        "age": age.tolist(),
        "columns": columns.tolist(),
        "table": None if table is None else table.tolist(),
        "domain": identify_domain(vocabulary_data, description.is_decoded_taxi),
    }
    data = {"format_version": FORMAT_VERSION, "inputs": inputs, "vocabulary": vocabulary_data}
    data |= {"action_names": list(actions.names), "aliases": aliases}
    return Interface(data, features, actions, vocabulary, header.language)


def wrap_as_in_training(
    env: gym.Env, encoding: ObservationEncoding, saved: dict[str, Any] | None
) -> gym.Env:
    """Give a raw env its default wrapper, or the one that the ``saved`` interface came from."""
    if saved is None:
        # Where features are looked up, programs and exports take raw observations.
        return env if describe_env(env).is_raw_taxi else wrap_raw_env(env, encoding)
    had_wrapper = saved["vocabulary"] or saved["inputs"]["domain"]
    if saved["inputs"]["table"] or not had_wrapper:
        return env
    return wrap_raw_env(env, encoding, saved["vocabulary"])


def check_observation_space(env: gym.Env | VecEnv) -> None:
    """Raise ``ValueError``, with advice, if no program can read the observations of ``env``."""
    try:
        Features.from_space(env.observation_space)
    except ValueError as error:
        raise ValueError(f"{error} {describe_env(env).advice}".strip()) from None


def check_vocabulary(env: VecEnv, encoding: ObservationEncoding, saved: dict[str, Any]) -> None:
    """Raise ``ValueError`` if the vocabulary of ``env`` isn't that of the ``saved`` interface."""
    vocabulary = _find_vocabulary(env, encoding)
    both = saved["vocabulary"], vocabulary and vocabulary.to_data()
    if both[0] != both[1]:
        names = [f"{data['name']!r} {data['options']}" if data else "none" for data in both]
        raise ValueError(
            f"The model's vocabulary, {names[0]}, doesn't match the env's, {names[1]}. Wrap the "
            "env as in training, or start a new model from this one's program."
        )


def _find_vocabulary(env: VecEnv, encoding: ObservationEncoding) -> Vocabulary | None:
    """The vocabulary of ``env``. It raises ``ValueError`` if a wrapper changes its vectors."""
    if lookup := find_lookup(env, encoding):
        return lookup.vocabulary
    if not (vocabulary := read_vocabulary(env)):
        return None
    stack = VecStack(env)
    wrappers = [each for each in stack.wrappers if not isinstance(each, VecEarlierVersion)]
    if name := describe_env(env).atom_changing_wrapper or stack.find_reshaping_wrapper(wrappers):
        raise ValueError(
            f"{name} changes the atoms or actions of the {vocabulary.name!r} vocabulary. Remove "
            "it, or put it inside the valuation wrapper. To stack frames, use one VecFrameStack."
        )
    return vocabulary


def _describe_table(table: np.ndarray) -> Features:
    features = Features.from_space(gym.spaces.Box(table.min(0), table.max(0), dtype=np.float64))
    return replace(features, integer=(table == table.round()).all(0))


def _get_names(env: VecEnv, attribute: str) -> Names:
    names = env.get_attr(attribute, 0)[0] if env.has_attr(attribute) else None
    return None if names is None else list(names)
