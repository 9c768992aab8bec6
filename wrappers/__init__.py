"""Observations as named atoms, and reward shaping."""

from glassrl.wrappers.defaults import find_lookup, read_vocabulary, wrap_raw_env
from glassrl.wrappers.minigrid.valuation import MiniGridValuation
from glassrl.wrappers.sketch import Hole, Sketch
from glassrl.wrappers.subtask_reward import SubtaskReward
from glassrl.wrappers.taxi import TaxiDecoder, TaxiValuation
from glassrl.wrappers.thresholds import ThresholdValuation
from glassrl.wrappers.valuation import CustomValuation, Valuation
from glassrl.wrappers.vocabulary import Entity, Vocabulary

__all__ = [
    "CustomValuation",
    "Entity",
    "Hole",
    "MiniGridValuation",
    "Sketch",
    "SubtaskReward",
    "TaxiDecoder",
    "TaxiValuation",
    "ThresholdValuation",
    "Valuation",
    "Vocabulary",
    "find_lookup",
    "read_vocabulary",
    "wrap_raw_env",
]
