"""The oracle that reports reached subgoals to the hierarchical comparators."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from minigrid.core.constants import COLOR_NAMES
from minigrid.core.world_object import Box, Door, Key
from minigrid.minigrid_env import MiniGridEnv

from glassrl.agents.common.text import format_unknown_name_error

SUBGOALS = ("box", "key", "door", "drop", "goal", *(f"{color} door" for color in COLOR_NAMES))

# From the GALOIS paper's appendix B: the subgoals, and whether they always come in that order.
PAPER_SUBGOALS = {
    "*DoorKey*": (("key", "door", "goal"), True),
    "*BoxKey*": (("box", "key", "door", "goal"), True),
    "*[/-]UnlockPickup*": (("key", "door", "drop", "goal"), True),
    "GlassRL/MultiRoom*": (("red door", "yellow door", "blue door", "goal"), False),
}


class SubgoalFlags(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Append to a flat MiniGrid observation one flag for each subgoal reached in this episode.

    ``box``: a box was opened. ``key``: a key was picked up. ``door`` or, say, ``red door``: such a
    door was open. ``drop``: a door was open and the agent carried nothing. ``goal``: the
    task was completed.

    :param env: A MiniGrid env under ``MiniGridObjects`` or ``MiniGridValuation``.
    :param subgoals: Their names. The default is the paper's, for the paper's four tasks.
    :param ordered: Whether given ``subgoals`` form a plan that holds in every episode.
    """

    def __init__(
        self, env: gym.Env, subgoals: Sequence[str] | None = None, ordered: bool = True
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, subgoals=subgoals, ordered=ordered)
        gym.Wrapper.__init__(self, env)
        space = env.observation_space
        is_flat = isinstance(space, gym.spaces.Box) and len(space.shape) == 1
        if not (is_flat and isinstance(env.unwrapped, MiniGridEnv)):
            raise ValueError(
                "SubgoalFlags needs a MiniGrid env under MiniGridObjects or MiniGridValuation."
            )
        assert isinstance(space, gym.spaces.Box)
        if subgoals is None:
            subgoals, ordered = get_paper_subgoals(env.spec.id if env.spec else "")
        check_subgoals(subgoals)
        self.subgoals = tuple(subgoals)
        self.subgoals_are_ordered = ordered
        self.observation_space = gym.spaces.Box(
            np.concatenate([space.low, np.zeros(len(subgoals))], dtype=np.float32),
            np.concatenate([space.high, np.ones(len(subgoals))], dtype=np.float32),
        )
        self._base_env = env.unwrapped
        self._doors: list[Door] = []
        self._reached: set[str] = set()

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._doors = [cell for cell in self._base_env.grid.grid if isinstance(cell, Door)]
        self._reached = set()
        return self._append_flags(observation), info

    def step(self, action: Any) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict]:
        base_env = self._base_env
        front = base_env.front_pos.tolist()
        front_object = base_env.grid.get(*front)
        observation, reward, terminated, truncated, info = self.env.step(action)
        if isinstance(front_object, Box) and front_object not in (
            base_env.grid.get(*front),
            base_env.carrying,
        ):
            self._reached.add("box")
        if terminated and info.get("env_reward", reward) > 0:
            self._reached.add("goal")
        return self._append_flags(observation), reward, terminated, truncated, info

    def _append_flags(self, observation: np.ndarray) -> np.ndarray:
        carrying = self._base_env.carrying
        if isinstance(carrying, Key):
            self._reached.add("key")
        for door in self._doors:
            if door.is_open:
                self._reached |= {"door", f"{door.color} door"}
                if carrying is None:
                    self._reached.add("drop")
        flags = [name in self._reached for name in self.subgoals]
        return np.concatenate([observation, flags], dtype=np.float32)


def get_paper_subgoals(env_id: str) -> tuple[tuple[str, ...], bool]:
    for pattern, entry in PAPER_SUBGOALS.items():
        if fnmatchcase(env_id, pattern):
            return entry
    raise ValueError(f"The GALOIS paper gives no subgoals for {env_id!r}: pass subgoals=[...].")


def check_subgoals(subgoals: Sequence[str]) -> None:
    if isinstance(subgoals, str) or "goal" not in subgoals:
        raise ValueError(
            f"subgoals must be a list of names that includes 'goal', not {subgoals!r}."
        )
    for name in subgoals:
        if name not in SUBGOALS:
            raise ValueError(format_unknown_name_error("subgoal", name, SUBGOALS))
