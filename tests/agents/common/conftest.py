from typing import NamedTuple

import gymnasium as gym
import pytest
from stable_baselines3.common.env_util import make_vec_env

from glassrl.agents import GALOIS, InstantScrum
from glassrl.wrappers import MiniGridValuation


class Case(NamedTuple):
    """An agent on a task that it solves, with a return of ``solved_return``, in ``steps`` steps.

    Most seeds need no more. Nearly all solve it in ``max_steps``.
    """

    agent: type
    create_env: object
    steps: int
    max_steps: int
    solved_return: float

    def create_vec_env(self, count=1, **options):
        return make_vec_env(self.create_env, count, seed=3, **options)

    def create_model(self, env=None, **options):
        return self.agent("MlpPolicy", self.create_env() if env is None else env, seed=3, **options)


CASES = {
    "InstantScrum": Case(InstantScrum, lambda: gym.make("CartPole-v1"), 20_000, 50_000, 475),
    "GALOIS": Case(
        GALOIS, lambda: MiniGridValuation(gym.make("MiniGrid-DoorKey-6x6-v0")), 8_000, 12_000, 0.95
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]
