"""Feature names that stored programs use, and that have since been replaced.

LunarLander's observation 6 is the leg at the greater x, which format 1 named ``left_leg``.
"""

import re
from collections.abc import Sequence

_LANDER_RENAMES = {"left_leg": "right_contact", "right_leg": "left_contact"}
_LANDER_FEATURES = {"x", "y", "vx", "vy", "angle", "spin", *_LANDER_RENAMES.values()}
_OLD_NAME = re.compile(r"\b(?:left|right)_leg(?=(?:_lag\d+)?\b)")


def rename_lander_features(text: str) -> str:
    """Replace the old names of LunarLander's features in a program's text."""
    return _OLD_NAME.sub(lambda match: _LANDER_RENAMES[match[0]], text)


def get_current_name(name: str, feature_names: Sequence[str]) -> str:
    """The current name of a feature that a program calls ``name``."""
    is_old = _OLD_NAME.match(name) and name not in feature_names
    return rename_lander_features(name) if is_old and {*feature_names} >= _LANDER_FEATURES else name
