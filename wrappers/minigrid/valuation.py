"""The wrapper that describes a MiniGrid environment in atoms."""

from collections import UserDict
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, TimeLimit
from minigrid.core.actions import Actions
from minigrid.core.mission import MissionSpace
from minigrid.minigrid_env import MiniGridEnv
from minigrid.wrappers import MoveActionWrapper, ViewSizeWrapper
from stable_baselines3.common.monitor import Monitor

from glassrl.wrappers.minigrid.atoms import LATEST_VERSION, build_vocabulary
from glassrl.wrappers.minigrid.partial_view import PartialView
from glassrl.wrappers.minigrid.success import Step, mark_success, step_with_success
from glassrl.wrappers.minigrid.view import FullView
from glassrl.wrappers.valuation import Valuation

# These wrappers neither read the observation nor change the reward.
_PASSTHROUGH = (Monitor, OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, TimeLimit)


def is_raw_minigrid(env: gym.Env) -> bool:
    """Whether ``env`` is a MiniGrid task whose observations still contain the mission text."""
    mission_space = _get_subspaces(env).get("mission")
    return isinstance(env.unwrapped, MiniGridEnv) and isinstance(mission_space, MissionSpace)


class MiniGridValuation(Valuation, RecordConstructorArgs):
    """Lists the objects that the agent can reach, with their atoms and a shortest path to each.

    It computes paths, which keys fit which doors, and which objects the mission names. At the end
    of an episode it sets ``info["is_success"]``.

    >>> env = MiniGridValuation(gym.make("MiniGrid-DoorKey-8x8-v0"))
    >>> "fits(key1)" in env.decode(env.reset(seed=0)[0])
    True

    :param env: a MiniGrid or BabyAI environment
    :param view: ``"full"`` reads the whole grid. ``"partial"`` builds a map from the observations
        and the agent's actions, and lists the nearest unexplored cell as an object.
    :param version: the vocabulary version; a network or an export needs the one it was made with
    """

    def __init__(
        self, env: gym.Env, view: Literal["full", "partial"] = "full", version: int = LATEST_VERSION
    ) -> None:
        RecordConstructorArgs.__init__(self, view=view, version=version)
        self._view = _create_view(env, view, version)
        Valuation.__init__(self, env, build_vocabulary(view, _count_actions(env), version))
        self._vector_size = len(self.feature_names)
        self._is_passthrough = all(type(wrapper) in _PASSTHROUGH for wrapper in _list_wrappers(env))
        self._skips_image = False

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._world: Any = self.unwrapped
        self._view.reset(self._world if isinstance(self._world, MiniGridEnv) else None, observation)
        return self._view.encode()[: self._vector_size], info

    def step(self, action: Any) -> Step:
        action = int(action)
        if self._skips_image and "gen_obs" not in vars(self._world):
            result = self._step_without_image(action)
        elif self._is_passthrough:
            result = self.env.step(action)
            # Gymnasium's checker inspects the observation of the first step only.
            self._skips_image = isinstance(self._view, FullView)
        else:
            result = step_with_success(self.env, action)
        observation, reward, terminated, truncated, info = mark_success(result, result)
        self._view.update(observation, action)
        return self._view.encode()[: self._vector_size], reward, terminated, truncated, info

    def _step_without_image(self, action: int) -> Step:
        """Step without generating the image, which takes most of a MiniGrid step's time."""
        generate = self._world.gen_obs
        self._world.gen_obs = lambda: _LazyObservation(generate)
        try:
            return self.env.step(action)
        finally:
            del self._world.gen_obs


class _LazyObservation(UserDict):
    """An observation that is generated only if the environment's own ``step`` reads it."""

    def __init__(self, generate: Callable[[], dict[str, Any]]) -> None:
        self._generate = generate

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        return self._generate()


def _list_wrappers(env: gym.Env) -> list[gym.Wrapper]:
    return [env, *_list_wrappers(env.env)] if isinstance(env, gym.Wrapper) else []


def _get_subspaces(env: gym.Env) -> dict[str, Any]:
    space = env.observation_space
    return space.spaces if isinstance(space, gym.spaces.Dict) else {}


def _count_actions(env: gym.Env) -> int:
    space = env.action_space
    if any(isinstance(wrapper, MoveActionWrapper) for wrapper in _list_wrappers(env)):
        raise ValueError("MiniGridValuation needs MiniGrid's own actions: remove MoveActionWrapper")
    action_count = space.n if isinstance(space, gym.spaces.Discrete) and space.start == 0 else 0
    if not Actions.forward < action_count <= len(Actions):
        raise ValueError(f"MiniGridValuation needs MiniGrid's own actions, not {space}")
    return int(action_count)


def _create_view(env: gym.Env, view: str, version: int) -> FullView | PartialView:
    if view == "full":
        if not isinstance(env.unwrapped, MiniGridEnv):
            raise ValueError(f"MiniGridValuation needs a MiniGrid env with a grid; {env} has none")
        return FullView(version)
    if view != "partial":
        raise ValueError(f"view must be 'full' or 'partial', not {view!r}")
    if not {"image", "direction", "mission"} <= _get_subspaces(env).keys():
        raise ValueError(
            "view='partial' needs MiniGrid's own observation, with its image, direction and "
            f"mission; the observation space of {env} is {env.observation_space}"
        )
    for wrapper in _list_wrappers(env):
        is_transform = isinstance(wrapper, gym.ObservationWrapper | gym.ActionWrapper)
        if is_transform and not isinstance(wrapper, ViewSizeWrapper):
            raise ValueError(
                "view='partial' tracks the agent from its observations and actions, which "
                f"{type(wrapper).__name__} changes: remove that wrapper, or use view='full'"
            )
    return PartialView(version, _get_subspaces(env)["image"].shape[0])
