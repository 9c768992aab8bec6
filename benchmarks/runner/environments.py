"""Builds a run's envs."""

import warnings
from contextlib import closing
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.config.settings import Component, Settings
from glassrl.wrappers.defaults import wrap_raw_env


class RewardRecorder(gym.Wrapper):
    """Records the env's rewards inside all other wrappers, which may reshape them."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.episode_return = 0.0
        self.last_reward = 0.0

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self.episode_return = 0.0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self.last_reward = float(result[1])
        self.episode_return += self.last_reward
        return result


def create_evaluation_env(run: Run, spec: EnvSpec, **env_kwargs: Any) -> gym.Env:
    return _wrap_base_env(RewardRecorder(_create_base_env(spec, run.settings, **env_kwargs)), run)


def limit_env_instances(run: Run) -> Run:
    """Return ``run``, restricted to one open env at a time if a second one cannot be opened."""

    def check_env_opens() -> None:
        with closing(create_evaluation_env(run, spec)) as env:
            env.reset(seed=run.seed)

    spec = run.scored_envs[0]
    with closing(create_evaluation_env(run, spec)) as first_env:
        first_env.reset(seed=run.seed)
        try:
            check_env_opens()
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
        else:
            return run
    check_env_opens()  # An error here does not depend on the first instance.
    limits = {"n_envs": len(run.train_envs), "eval_envs": 1, "checkpoint_episodes": 0}
    warnings.warn(f"{spec.id} allows only one instance ({reason}). Using {limits}.", stacklevel=1)
    return run.replace_settings(**limits)


def create_training_env(run: Run) -> VecEnv:
    """A VecEnv of ``n_envs`` sub-envs, which cycle through ``run.train_envs``."""
    settings = run.settings

    def create_env(index: int) -> gym.Env:
        spec = run.train_envs[index % len(run.train_envs)]
        env = _wrap_base_env(_create_base_env(spec, settings), run)
        return Monitor(_apply_wrappers(env, settings.train_wrappers))

    env: VecEnv = DummyVecEnv([partial(create_env, index) for index in range(settings.n_envs)])
    return _normalize_env(env, settings) if settings.normalize else env


def _normalize_env(env: VecEnv, settings: Settings) -> VecNormalize:
    # VecNormalize supports only Box observations, and other spaces need no scaling.
    space = env.observation_space
    options: dict[str, Any] = {"norm_obs": isinstance(space, Box)}
    if isinstance(space, gym.spaces.Dict):
        keys = [key for key, part in space.spaces.items() if isinstance(part, Box)]
        options = {"norm_obs_keys": keys}
    # As in rl-zoo, returns are normalized with the algorithm's discount factor.
    if "gamma" in settings.kwargs:
        options["gamma"] = settings.kwargs["gamma"]
    return VecNormalize(env, **options)


def _create_base_env(spec: EnvSpec, settings: Settings, **env_kwargs: Any) -> gym.Env:
    # Envs that the calling process registered are missing from a worker's registry.
    gym.registry[spec.id] = spec
    return gym.make(spec.id, **{"disable_env_checker": True, **settings.env_kwargs, **env_kwargs})


def _wrap_base_env(env: gym.Env, run: Run) -> gym.Env:
    env = _apply_wrappers(env, run.settings.wrappers)
    if not run.settings.auto_wrap:
        return env
    is_scrum = getattr(run.algorithm, "policy_name", None) == "ProgramPolicy"
    return wrap_raw_env(env, "features" if is_scrum else "atoms")


def _apply_wrappers(env: gym.Env, wrappers: tuple[Component, ...]) -> gym.Env:
    for wrapper in wrappers:
        env = wrapper.factory(env, **wrapper.kwargs)
    return env
