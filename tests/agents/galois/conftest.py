import pytest

from glassrl.agents import GALOIS
from support.grids import BOX_KEY_RULES, grid


@pytest.fixture
def box_key():
    """A model that runs a known program."""
    return GALOIS.from_program(BOX_KEY_RULES, grid("GlassRL/BoxKey-8x8-v0"), seed=0)


@pytest.fixture(scope="session")
def door_key():
    """A model that has learned DoorKey. Tests only read it."""
    return GALOIS("MlpPolicy", "MiniGrid-DoorKey-8x8-v0", seed=0).learn(20_000)
