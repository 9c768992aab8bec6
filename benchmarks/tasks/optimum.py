"""Computes the optimal return of an episode of the GALOIS paper's tasks. For reports only.

An A* search over true states. It omits three actions, none of which can shorten an episode with
at most one key and one box: closing a door, picking up a box other than the target (opening it
clears the cell equally fast), and dropping the key, unless the door is open and the target has to
be picked up.
"""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import gymnasium as gym
from minigrid.core.actions import Actions
from minigrid.core.world_object import Box, Door, Goal, Key, Wall, WorldObj
from minigrid.envs import DoorKeyEnv, MultiRoomEnv, UnlockPickupEnv

SUPPORTED_ENVS = (DoorKeyEnv, MultiRoomEnv, UnlockPickupEnv)


class State(NamedTuple):
    """Cells are indices into the flat grid. ``obstacles`` has (cell, obstacle name) pairs."""

    cell: int
    direction: int
    has_key: bool
    obstacles: frozenset[tuple[int, str]]


class SearchProblem:
    """The start state, transitions and goal test of one episode."""

    def __init__(self, env: DoorKeyEnv | MultiRoomEnv | UnlockPickupEnv) -> None:
        cells = env.grid.grid
        self.width = env.width
        self.strides = (1, env.width, -1, -env.width)
        self.walls = {index for index, item in enumerate(cells) if isinstance(item, Wall)}
        self.doorways = {index for index, item in enumerate(cells) if isinstance(item, Door)}
        self.is_pickup_task = isinstance(env, UnlockPickupEnv)
        target_type = Box if self.is_pickup_task else Goal
        self.target = next(i for i, item in enumerate(cells) if isinstance(item, target_type))
        names = ((index, get_obstacle_name(item)) for index, item in enumerate(cells) if item)
        obstacles = frozenset(
            (index, name) for index, name in names if name and index != self.target
        )
        x, y = env.agent_pos
        self.start = State(int(y * env.width + x), int(env.agent_dir), False, obstacles)

    def get_front_cell(self, state: State) -> int:
        return state.cell + self.strides[state.direction]

    def get_final_action(self, state: State) -> Actions | None:
        """The action that completes the task from ``state``, if there is one."""
        if self.get_front_cell(state) != self.target:
            return None
        if self.is_pickup_task:
            return None if state.has_key else Actions.pickup
        return Actions.forward

    def compute_lower_bound(self, state: State) -> int:
        """An admissible heuristic: the minimum number of remaining steps."""
        y, x = divmod(state.cell, self.width)
        target_y, target_x = divmod(self.target, self.width)
        return abs(x - target_x) + abs(y - target_y) + (self.is_pickup_task and state.has_key)

    def get_successors(self, state: State) -> Iterator[tuple[Actions, State]]:
        cell, direction, has_key, obstacles = state
        yield Actions.left, State(cell, (direction - 1) % 4, has_key, obstacles)
        yield Actions.right, State(cell, (direction + 1) % 4, has_key, obstacles)
        front = self.get_front_cell(state)
        if front in self.walls or front == self.target:
            return
        name = next((name for index, name in obstacles if index == front), None)
        if name is None:
            yield Actions.forward, State(front, direction, has_key, obstacles)
            if self.is_pickup_task and has_key and not obstacles and front not in self.doorways:
                yield Actions.drop, State(cell, direction, False, obstacles | {(front, "key")})
            return
        cleared = obstacles - {(front, name)}
        if name == "key":
            yield Actions.pickup, State(cell, direction, True, cleared)
        elif name == "box with key":
            yield Actions.toggle, State(cell, direction, has_key, cleared | {(front, "key")})
        elif name != "locked door" or has_key:
            yield Actions.toggle, State(cell, direction, has_key, cleared)

    def find_shortest_plan(self) -> list[int]:
        # Ties are broken in favor of the newest state, which makes the search depth-first.
        tie_breaker = itertools.count(0, -1)
        frontier: list[tuple[int, int, State, tuple[int, ...]]] = [(0, 0, self.start, ())]
        expanded = set()
        while frontier:
            _, _, state, plan = heapq.heappop(frontier)
            if state in expanded:
                continue
            expanded.add(state)
            if (action := self.get_final_action(state)) is not None:
                return [*map(int, plan), int(action)]
            for action, successor in self.get_successors(state):
                if successor not in expanded:
                    bound = len(plan) + 1 + self.compute_lower_bound(successor)
                    heapq.heappush(frontier, (bound, next(tie_breaker), successor, (*plan, action)))
        raise ValueError("This episode has no solution.")


def get_obstacle_name(item: WorldObj) -> str | None:
    """The name of an object that blocks its cell until the agent acts on it."""
    if isinstance(item, Door) and not item.is_open:
        return "locked door" if item.is_locked else "closed door"
    if isinstance(item, Box):
        return "box with key" if item.contains else "empty box"
    return "key" if isinstance(item, Key) else None


def optimal_plan(env: gym.Env) -> list[int]:
    """The fewest actions that complete the episode of a freshly reset ``env``."""
    base_env = env.unwrapped
    if not isinstance(base_env, SUPPORTED_ENVS):
        raise ValueError(
            f"There is no exact search for {type(base_env).__name__}, only for DoorKey, BoxKey, "
            "UnlockPickup and MultiRoom."
        )
    if getattr(base_env, "step_count", None) != 0:
        raise ValueError("The search starts from the first state of an episode: call reset().")
    return SearchProblem(base_env).find_shortest_plan()


def optimal_return(env: gym.Env) -> float:
    """The return of the optimal plan, or 0 if the plan exceeds the step limit."""
    steps, limit = len(optimal_plan(env)), env.get_wrapper_attr("max_steps")
    return 1 - 0.9 * (steps / limit) if steps <= limit else 0.0


def optimal_returns(env_id: str, seeds: Iterable[int]) -> list[float] | None:
    """The optimal return of each seed's episode, or None for a task that has no search."""
    with closing(gym.make(env_id)) as env:
        if not isinstance(env.unwrapped, SUPPORTED_ENVS):
            return None
        returns = []
        for seed in seeds:
            env.reset(seed=int(seed))
            returns.append(optimal_return(env))
        return returns
