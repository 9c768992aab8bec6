"""The neural comparators, and their hyperparameters."""

from stable_baselines3 import DQN, PPO, SAC

from glassrl.baselines.discrete_sac import DiscreteSAC
from glassrl.baselines.hdqn import HDQN
from glassrl.baselines.minigrid_objects import MiniGridObjects
from glassrl.baselines.mpps import MPPS
from glassrl.baselines.settings import Settings, comparator_settings
from glassrl.baselines.subgoal_flags import SubgoalFlags

ALGORITHMS = {cls.__name__: cls for cls in (PPO, DQN, SAC, DiscreteSAC, HDQN, MPPS)}

__all__ = [
    "ALGORITHMS",
    "HDQN",
    "MPPS",
    "DiscreteSAC",
    "MiniGridObjects",
    "Settings",
    "SubgoalFlags",
    "comparator_settings",
]
