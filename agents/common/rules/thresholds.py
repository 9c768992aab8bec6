"""Chooses the literals through which rules read numeric features."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.config import Fraction, config_dataclass
from glassrl.agents.common.rules.rule import Literal

# An integer feature with more values than this is treated like a real one, by its quantiles.
MAX_VALUES = 64


@config_dataclass
class ThresholdConfig:
    """
    :param quantile_count: The evenly spaced quantiles at which a real feature is split.
    :param magnitude_quantile: A signed feature is split at 0, and at plus and minus this quantile
        of its magnitude instead.
    :param min_sign_fraction: A feature is signed if each sign has this fraction of its samples.
    :param max_integer_values: An integer feature with up to this many is split between every two.
    """

    quantile_count: PositiveInt = 3
    magnitude_quantile: Fraction = 0.3
    min_sign_fraction: Fraction = 0.02
    max_integer_values: PositiveInt = 32


def compute_quantiles(samples: np.ndarray, count: int, **options: str) -> np.ndarray:
    """``count`` evenly spaced inner quantiles along axis 0. ``options`` go to ``np.quantile``."""
    return np.quantile(samples, np.arange(1, count + 1) / (count + 1), axis=0, **options)  # type: ignore[call-overload]


def create_comparisons(feature: int, values: Sequence[float]) -> list[Literal]:
    """The literals that distinguish the sorted ``values`` of a feature."""
    if len(values) < 2:
        return []
    pairs = [("==", value) for value in values]
    if len(values) > 2:
        pairs += [("!=", value) for value in values]
        pairs += [("<=", value) for value in values[1:-2]]
        pairs += [(">=", value) for value in values[2:-1]]
    elif list(values) == [0, 1]:
        pairs = [("!=", 0), ("==", 0)]
    return [Literal(feature, comparison, float(value)) for comparison, value in pairs]


def fit_thresholds(
    samples: np.ndarray, features: Features, config: ThresholdConfig
) -> list[Literal]:
    """Literals ``feature > threshold`` that split ``samples``, rounded to be easy to read."""
    literals = []
    for index, values in enumerate(samples.T):
        low, high, is_integer = features.low[index], features.high[index], features.integer[index]
        if is_integer and high - low < config.max_integer_values:
            cuts = np.arange(low, high)
        else:
            cuts = compute_quantiles(values, config.quantile_count)
            tails = np.quantile(values, [config.min_sign_fraction, 1 - config.min_sign_fraction])
            if tails[0] < 0 < tails[1]:
                cuts = np.quantile(np.abs(values), config.magnitude_quantile) * np.array([-1, 0, 1])
            if std := values.std():
                cuts = cuts.round(0 if is_integer else 1 - int(np.floor(np.log10(std))))
        literals += [Literal(index, ">", float(cut)) for cut in np.unique(cuts)]
    return literals
