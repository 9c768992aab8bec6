"""Describes an env and its Gymnasium wrappers as plain data, also from inside a subprocess."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import gymnasium as gym
from minigrid.minigrid_env import MiniGridEnv
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from glassrl.wrappers.task_names import get_task_names
from glassrl.wrappers.taxi import TaxiDecoder, is_raw_taxi
from glassrl.wrappers.valuation import Valuation

# Library wrappers, by name: rl-zoo replaces TimeLimit with a subclass wherever it is exported.
_PASSIVE_WRAPPERS = {
    "Autoreset",
    "HumanRendering",
    "Monitor",
    "NormalizeReward",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "RewardWrapper",
    "TimeLimit",
}
_KEEP_FEATURES = {*_PASSIVE_WRAPPERS, "ActionWrapper"}
_KEEP_ACTIONS = {*_PASSIVE_WRAPPERS, "ObservationWrapper", "ClipAction", "RescaleAction"}
_KEEP_ATOMS = {"DtypeObservation", "FlattenObservation"}
_DESCRIPTION_ATTRIBUTE = "_glassrl_description"


@dataclass(frozen=True)
class EnvDescription:
    """What is known of one env. The defaults describe an env that can't be inspected.

    :param name: The env and its wrappers, for messages.
    :param feature_names: The names of a Gymnasium task's features, if no wrapper may change them.
    :param action_names: Likewise for its actions.
    :param step_limit: The current limit on an episode's steps, if the env is known to have one.
    :param allows_early_resets: Whether no ``Monitor`` refuses a reset within an episode.
    :param is_raw_taxi: Whether the observation is Taxi's state number.
    :param is_decoded_taxi: Whether the observation is that of ``TaxiDecoder``.
    :param atom_changing_wrapper: A wrapper that changes a valuation's atoms or actions.
    :param advice: How to wrap the env, if a program can't read its observations.
    """

    name: str = "env"
    feature_names: Sequence[str] = ()
    action_names: Sequence[str] = ()
    step_limit: int | None = None
    allows_early_resets: bool = True
    is_raw_taxi: bool = False
    is_decoded_taxi: bool = False
    atom_changing_wrapper: str | None = None
    advice: str = ""


def describe_env(env: gym.Env | VecEnv, env_index: int = 0) -> EnvDescription:
    """Describe an env, or sub-env ``env_index`` of a VecEnv. It is neither stepped nor reset."""
    if not isinstance(env, VecEnv):
        return _inspect_env(env)
    base = env.unwrapped
    if isinstance(base, DummyVecEnv):
        return _inspect_env(base.envs[env_index])
    if isinstance(base, SubprocVecEnv) and base.env_is_wrapped(_Inspector, env_index)[0]:
        return base.get_attr(_DESCRIPTION_ATTRIBUTE, env_index)[0]
    return EnvDescription()


class _InspectorType(type):
    def __instancecheck__(cls, env: gym.Env) -> bool:
        setattr(env, _DESCRIPTION_ATTRIBUTE, _inspect_env(env))
        return True


class _Inspector(gym.Wrapper, metaclass=_InspectorType):
    """Makes ``env_is_wrapped`` store a description on the outermost wrapper.

    That is the only request for which a SubprocVecEnv's worker passes its env to our code, and an
    env that can't be pickled would kill a worker that was asked to send it.
    """


def _inspect_env(env: gym.Env) -> EnvDescription:
    wrappers, base = list(_iterate_wrappers(env)), env.unwrapped
    feature_names, action_names = get_task_names(base)
    limits = [
        vars(wrapper)["_max_episode_steps"]
        for wrapper in wrappers
        if _derives_from(wrapper, {"TimeLimit"})
    ]
    advice = ""
    if isinstance(base, MiniGridEnv):
        limits.append(base.max_steps)
        advice = (
            "For MiniGrid, wrap each env in glassrl.wrappers.MiniGridValuation, and in no other "
            "observation wrapper."
        )
    observers = [wrapper for wrapper in wrappers if isinstance(wrapper, gym.ObservationWrapper)]
    return EnvDescription(
        name=str(env),
        feature_names=feature_names if _are_transparent(wrappers, _KEEP_FEATURES) else (),
        action_names=action_names if _are_transparent(wrappers, _KEEP_ACTIONS) else (),
        step_limit=min((int(limit) for limit in limits if limit), default=None),
        allows_early_resets=all(vars(each).get("allow_early_resets", True) for each in wrappers),
        is_raw_taxi=is_raw_taxi(env) and not observers,
        is_decoded_taxi=bool(observers) and isinstance(observers[0], TaxiDecoder),
        atom_changing_wrapper=_find_atom_changing_wrapper(wrappers),
        advice=advice,
    )


def _iterate_wrappers(env: gym.Env) -> Iterator[gym.Wrapper]:
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _derives_from(wrapper: gym.Wrapper, class_names: set[str]) -> bool:
    """Whether ``wrapper`` is an instance of a Gymnasium or SB3 class in ``class_names``."""
    return any(
        cls.__name__ in class_names and cls.__module__.startswith(("gymnasium.", "stable_base"))
        for cls in type(wrapper).__mro__
    )


def _are_transparent(wrappers: Sequence[gym.Wrapper], class_names: set[str]) -> bool:
    """Whether each wrapper derives from one of ``class_names``, or only delegates."""
    return all(
        _derives_from(wrapper, class_names)
        or (type(wrapper).step, type(wrapper).reset) == (gym.Wrapper.step, gym.Wrapper.reset)
        for wrapper in wrappers
    )


def _find_atom_changing_wrapper(wrappers: Sequence[gym.Wrapper]) -> str | None:
    """The innermost wrapper outside a valuation that changes its observation or action space."""
    name = None
    for wrapper in wrappers:
        if isinstance(wrapper, Valuation):
            return name
        inner, is_observer = wrapper.env, isinstance(wrapper, gym.ObservationWrapper)
        if (
            (is_observer and not _derives_from(wrapper, _KEEP_ATOMS))
            or wrapper.observation_space.shape != inner.observation_space.shape
            or wrapper.action_space != inner.action_space
        ):
            name = type(wrapper).__name__
    return None
