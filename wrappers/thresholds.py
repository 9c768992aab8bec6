"""Atoms for any Box observation: whether each feature is above given thresholds."""

from collections.abc import Sequence

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike, NDArray

from glassrl.wrappers.valuation import Valuation
from glassrl.wrappers.vocabulary import Vocabulary


class ThresholdValuation(Valuation, RecordConstructorArgs):
    """Has one atom for each threshold, true when the feature is above it.

    >>> env = ThresholdValuation(gym.make("MountainCar-v0"), [[-0.5], [0]], ["x", "speed"])
    >>> env.feature_names
    ['x_above_minus_0_5', 'speed_above_0']

    :param env: an environment with Box observations
    :param thresholds: a list of thresholds, which may be empty, for each flattened feature
    :param feature_names: default ``x0``, ``x1``, ...
    :param action_names: default ``action0``, ``action1``, ...
    """

    def __init__(
        self,
        env: gym.Env,
        thresholds: Sequence[ArrayLike],
        feature_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
    ) -> None:
        RecordConstructorArgs.__init__(
            self, thresholds=thresholds, feature_names=feature_names, action_names=action_names
        )
        space = env.observation_space
        if not isinstance(space, gym.spaces.Box):
            raise ValueError(f"ThresholdValuation needs Box observations, not {space}")
        feature_count = int(np.prod(space.shape))
        if feature_names is None:
            feature_names = [f"x{index}" for index in range(feature_count)]
        if not len(thresholds) == len(feature_names) == feature_count:
            raise ValueError(
                f"The observation has {feature_count} features, but there are {len(thresholds)} "
                f"lists in thresholds and {len(feature_names)} feature_names"
            )
        if action_names is None:
            count = env.action_space.n if isinstance(env.action_space, gym.spaces.Discrete) else 1
            action_names = [f"action{action}" for action in range(count)]
        rows = [np.unique(np.asarray(row, np.float64)) for row in thresholds]
        self._feature_indices = np.repeat(np.arange(feature_count), [len(row) for row in rows])
        self._thresholds = np.concatenate(rows)
        if not len(self._thresholds) or not np.isfinite(self._thresholds).all():
            raise ValueError(f"Expected at least one threshold, and only finite ones: {thresholds}")
        facts = [
            f"{name}_above_{_format_threshold(threshold)}"
            for name, row in zip(feature_names, rows, strict=True)
            for threshold in row
        ]
        options = {
            "thresholds": [row.tolist() for row in rows],
            "feature_names": list(feature_names),
            "action_names": list(action_names),
        }
        vocabulary = Vocabulary("thresholds", action_names, facts, options=options)
        Valuation.__init__(self, env, vocabulary)

    def observation(self, observation: ArrayLike) -> NDArray[np.float32]:
        values = np.ravel(observation)
        if not np.isfinite(values).all():
            raise ValueError(f"{self.env} returned an observation that is not finite: {values}")
        return (values[self._feature_indices] > self._thresholds).astype(np.float32)


def _format_threshold(threshold: float) -> str:
    digits = np.format_float_positional(threshold + 0.0, trim="-")
    return digits.replace("-", "minus_").replace(".", "_")
