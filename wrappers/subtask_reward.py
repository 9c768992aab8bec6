"""The reward shaping of the GALOIS paper's appendix B."""

from typing import Any, SupportsFloat

import gymnasium as gym
from minigrid.core.world_object import Box, Door, Key, WorldObj
from minigrid.minigrid_env import MiniGridEnv

from glassrl.wrappers.minigrid.success import step_with_success

#: Repeats ``info["env_reward"]`` under a key that no other env sets, for agents to read.
ENV_REWARD_KEY = "SubtaskReward.env_reward"


class SubtaskReward(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Replace a MiniGrid task's reward by a cost for each step and a bonus for each subtask.

    The subtasks are opening a box that has contents, picking up a key that fits a locked door,
    opening a door, and, when the mission is to pick something up, dropping a key whose door is
    unlocked. Each is rewarded once per episode and object, so repeating it adds no reward.

    ``info["env_reward"]`` keeps the env's own reward, and ``info["is_success"]`` is set when an
    episode ends.

    >>> env = SubtaskReward(gym.make("MiniGrid-DoorKey-5x5-v0"))
    >>> _ = env.reset(seed=0)
    >>> _, reward, _, _, info = env.step(0)
    >>> reward, info["env_reward"]
    (-0.01, 0.0)

    :param env: A MiniGrid env, under any observation wrappers.
    :param step_reward: Added on every step.
    :param subtask_reward: Added when a subtask is first achieved.
    :param success_reward: Added when the task is completed.
    """

    def __init__(
        self,
        env: gym.Env,
        step_reward: float = -0.01,
        subtask_reward: float = 0.2,
        success_reward: float = 1.0,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            step_reward=step_reward,
            subtask_reward=subtask_reward,
            success_reward=success_reward,
        )
        gym.Wrapper.__init__(self, env)
        if not isinstance(world := env.unwrapped, MiniGridEnv):
            raise ValueError(f"SubtaskReward needs a MiniGrid env, not {type(world).__name__}.")
        self.step_reward = step_reward
        self.subtask_reward = subtask_reward
        self.success_reward = success_reward
        self._world = world
        self._doors: list[Door] = []
        self._completed: set[tuple[str, WorldObj]] = set()

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        result = self.env.reset(seed=seed, options=options)
        self._doors = [cell for cell in self._world.grid.grid if isinstance(cell, Door)]
        self._completed = {("open", door) for door in self._doors if door.is_open}
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        front, was_carried = self._get_front_object(), self._world.carrying
        observation, env_reward, terminated, truncated, info = step_with_success(self.env, action)
        reward = self.step_reward
        if (subtask := self._detect_subtask(front, was_carried)) and subtask not in self._completed:
            self._completed.add(subtask)
            reward += self.subtask_reward
        if terminated or truncated:
            reward += self.success_reward * info["is_success"]
        info = info | dict.fromkeys(("env_reward", ENV_REWARD_KEY), float(env_reward))
        return observation, reward, terminated, truncated, info

    def _get_front_object(self) -> WorldObj | None:
        return self._world.grid.get(*self._world.front_pos)

    def _detect_subtask(self, front: Any, was_carried: Any) -> tuple[str, WorldObj] | None:
        """The subtask that a step completed, from the front and carried objects before it."""
        carried = self._world.carrying
        if isinstance(front, Door) and front.is_open:
            return "open", front
        if isinstance(front, Box) and front.contains and self._get_front_object() is front.contains:
            return "open", front
        if isinstance(carried, Key) and was_carried is None and self._fits_locked_door(carried):
            return "pickup", carried
        if isinstance(was_carried, Key) and carried is None and "pick up" in self._world.mission:
            is_used = ("pickup", was_carried) in self._completed and not self._fits_locked_door(
                was_carried
            )
            return ("drop", was_carried) if is_used else None
        return None

    def _fits_locked_door(self, key: Key) -> bool:
        return any(door.is_locked and door.color == key.color for door in self._doors)
