"""Gymnasium's Taxi, decoded. Both wrappers are pure functions of the observation."""

from functools import cache

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.taxi import MAP, TaxiEnv
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from glassrl.wrappers.valuation import Valuation
from glassrl.wrappers.vocabulary import Entity, Vocabulary

_Cell = tuple[int, int]

_FIELD_SIZES = {"row": 5, "column": 5, "passenger": 5, "destination": 4}
TAXI_STATES = gym.spaces.Discrete(500)
_LOCATIONS = ((0, 0), (0, 4), (4, 0), (4, 3))
_IN_TAXI = len(_LOCATIONS)
_MOVES = {"south": (1, 0), "north": (-1, 0), "east": (0, 1), "west": (0, -1)}

TAXI = Vocabulary(
    "taxi",
    actions=(*_MOVES, "pickup", "dropoff"),
    facts=("carrying",),
    kinds={"passenger": 1, "destination": 1},
    bearings=tuple(f"path_{move}" for move in _MOVES),
    moves=tuple(_MOVES),
)


def is_raw_taxi(env: gym.Env) -> bool:
    """Whether ``env`` is Taxi, and still gives its state as one number."""
    return isinstance(env.unwrapped, TaxiEnv) and env.observation_space == TAXI_STATES


def _check_taxi(wrapper: gym.Wrapper, env: gym.Env) -> None:
    if not is_raw_taxi(env):
        raise ValueError(
            f"{type(wrapper).__name__} needs Gymnasium's Taxi with its {TAXI_STATES} observations, "
            f"not {env} with {env.observation_space}"
        )


class TaxiDecoder(gym.ObservationWrapper, RecordConstructorArgs):
    """Splits Taxi's state number into row, column, passenger and destination.

    >>> TaxiDecoder(gym.make("Taxi-v4")).observation(328)
    array([3, 1, 2, 0])
    """

    feature_names = tuple(_FIELD_SIZES)
    action_names = TAXI.actions

    def __init__(self, env: gym.Env) -> None:
        RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        _check_taxi(self, env)
        self.observation_space = gym.spaces.MultiDiscrete(list(_FIELD_SIZES.values()))

    @staticmethod
    @cache
    def get_table() -> NDArray[np.int64]:
        """Row ``s`` is the wrapped observation of the raw observation ``s``."""
        return np.array(list(np.ndindex(*_FIELD_SIZES.values())), np.int64)

    def observation(self, observation: int) -> NDArray[np.int64]:
        return self.get_table()[observation].copy()


class TaxiValuation(Valuation, RecordConstructorArgs):
    """Offers the waiting passenger and the destination as objects, with the path to each.

    >>> env = TaxiValuation(gym.make("Taxi-v4"))
    >>> env.decode(env.observation(328))[:2]
    ['passenger(passenger1)', 'path_north(passenger1)']
    """

    def __init__(self, env: gym.Env) -> None:
        RecordConstructorArgs.__init__(self)
        _check_taxi(self, env)
        Valuation.__init__(self, env, TAXI)

    @staticmethod
    @cache
    def get_table() -> NDArray[np.float32]:
        """Row ``s`` is the wrapped observation of the raw observation ``s``."""
        routes = [_compute_routes(location) for location in _LOCATIONS]
        vectors = []
        for row, column, passenger, destination in TaxiDecoder.get_table().tolist():
            scene: list[str | Entity] = [Entity("destination", *routes[destination][row, column])]
            if passenger == _IN_TAXI:
                scene.append("carrying")
            else:
                scene.append(Entity("passenger", *routes[passenger][row, column]))
            vectors.append(TAXI.encode(scene))
        return np.array(vectors)

    def observation(self, observation: int) -> NDArray[np.float32]:
        return self.get_table()[observation].copy()


def _compute_routes(location: _Cell) -> dict[_Cell, tuple[int, list[str]]]:
    """From each cell, the distance to ``location`` and the first move of a shortest path."""
    routes: dict[_Cell, tuple[int, list[str]]] = {location: (0, [])}
    queue = [location]
    for row, column in queue:
        for move, (row_step, column_step) in _MOVES.items():
            origin = (row - row_step, column - column_step)
            # MAP has a border, and draws a wall or a gap between every two columns.
            crossed = MAP[1 + origin[0]][1 + column + origin[1]]
            if crossed not in "|-" and origin not in routes:
                routes[origin] = (routes[row, column][0] + 1, [f"path_{move}"])
                queue.append(origin)
    return routes
