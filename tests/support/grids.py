"""Grid worlds, and known programs for them, for the tests of GALOIS and the wrappers."""

import gymnasium as gym
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Ball, Box, Door, Goal, Key, Lava, Wall
from minigrid.minigrid_env import MiniGridEnv

import glassrl.benchmarks  # noqa: F401  (registers the paper's tasks)
from glassrl.wrappers import MiniGridValuation

BOX_KEY_RULES = """\
where:  goto(X) :- goal(X).
        goto(X) :- door(X), fits(X).
        goto(X) :- key(X), not carrying.
        goto(X) :- box(X).
how:    forward :- path_ahead.
        right :- path_right.
        left.
what:   forward :- goal(X).
        toggle :- door(X).
        pickup :- key(X).
        toggle :- box(X)."""
DOOR_KEY_RULES = "\n".join(line for line in BOX_KEY_RULES.splitlines() if "box" not in line)

OBJECT_FACTORIES = {
    "#": Wall,
    "~": Lava,
    "G": Goal,
    "R": lambda: Goal("red"),
    "B": lambda: Goal("blue"),
    "k": lambda: Key("red"),
    "j": lambda: Key("blue"),
    "o": lambda: Ball("green"),
    "b": lambda: Box("purple"),
    "L": lambda: Door("red", is_locked=True),
    "D": lambda: Door("blue"),
}


class TextGridEnv(MiniGridEnv):
    """The interior of a walled grid, given as text. The agent, ``>``, faces east.

    ``?`` is an instance of ``custom_class``.
    """

    def __init__(self, rows, mission="", custom_class=None, **kwargs):
        self.rows, self.mission_text = rows, mission
        self.factories = OBJECT_FACTORIES | {"?": custom_class}
        size = {"width": len(rows[0]) + 2, "height": len(rows) + 2}
        super().__init__(MissionSpace(lambda: mission), **size, **kwargs)

    def _gen_grid(self, width, height):
        self.grid, self.mission = Grid(width, height), self.mission_text
        self.grid.wall_rect(0, 0, width, height)
        for (y, x), symbol in np.ndenumerate([list(row) for row in self.rows]):
            if symbol == ">":
                self.agent_pos, self.agent_dir = (x + 1, y + 1), 0
            elif symbol != ".":
                self.put_obj(self.factories[symbol](), x + 1, y + 1)


class ReplayEnv(gym.Env):
    """Returns recorded observations. It has no grid, or any other state to read."""

    def __init__(self, env, observations):
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self._observations = iter(observations)

    def reset(self, *, seed=None, options=None):
        return next(self._observations), {}

    def step(self, action):
        return next(self._observations), 0.0, False, False, {}


def observe_grid(*rows, mission="", view="full", actions=(), custom_class=None, **kwargs):
    """The atoms that hold after ``actions``, and the distance to each slot's object."""
    env = MiniGridValuation(TextGridEnv(rows, mission, custom_class), view, **kwargs)
    vector = env.reset(seed=0)[0]
    for action in actions:
        vector = env.step(Actions[action])[0]
    distances = {
        name.removesuffix("_closeness"): round(1 / value - 1)
        for name, value in zip(env.feature_names, vector, strict=True)
        if name.endswith("_closeness") and value
    }
    return set(env.decode(vector)), distances


def grid(env_id, view="full"):
    return MiniGridValuation(gym.make(env_id), view=view)


def returns(model, env, seeds=range(9_000, 9_020)):
    """The return of an episode from each seed."""
    episode_returns = []
    for seed in seeds:
        (observation, _), episode_return, done = env.reset(seed=seed), 0.0, False
        while not done:
            observation, reward, *done_flags, _ = env.step(int(model.predict(observation)[0]))
            episode_return, done = episode_return + reward, any(done_flags)
        episode_returns.append(episode_return)
    return np.array(episode_returns)


def collect_observations(env, step_count, model=None):
    """Observations under random actions, or under ``model`` with an exploration rate of 1/3."""
    rng, observations = np.random.default_rng(0), [env.reset(seed=0)[0]]
    for _ in range(step_count - 1):
        is_greedy = model is not None and rng.random() > 1 / 3
        action = (
            model.predict(observations[-1])[0] if is_greedy else rng.integers(env.action_space.n)
        )
        observation, _, *done_flags, _ = env.step(int(action))
        observations.append(env.reset()[0] if any(done_flags) else observation)
    return observations
