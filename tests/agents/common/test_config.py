import math
from dataclasses import FrozenInstanceError, field

import pytest
from pydantic import PositiveInt

from glassrl.agents.common.config import Probability, config_dataclass, update_config


@config_dataclass
class Section:
    confidence: Probability = 0.9
    offset: float = 0.0


@config_dataclass
class Config:
    batch_size: PositiveInt = 4
    section: Section = field(default_factory=Section)


BASE = Config(8, Section(0.5, 1.0))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (None, BASE),
        ({}, BASE),
        (Config(), Config()),
        ({"batch_size": 2}, Config(2, Section(0.5, 1.0))),
        ({"section": {"offset": 3}}, Config(8, Section(0.5, 3.0))),
        ({"section": Section()}, Config(8, Section(0.9, 0.0))),
    ],
)
def test_a_dict_changes_only_its_keys_and_an_instance_replaces_all(changes, expected):
    assert update_config(BASE, changes, "settings") == expected


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"batchsize": 1}, ValueError, "The valid keys are batch_size, section"),
        ({"section": {"ofset": 1}}, ValueError, r"settings\['section'\].*confidence, offset"),
        ({"batch_size": 0}, ValueError, "batch_size\n.*greater than 0"),
        ({"batch_size": 1.5}, ValueError, "batch_size\n.*integer"),
        ({"section": {"confidence": 1}}, ValueError, "confidence\n.*less than 1"),
        ({"section": {"offset": math.nan}}, ValueError, "offset\n.*finite"),
        ({"section": 3}, TypeError, r"settings\['section'\] must be a dict or a Section, not 3"),
        ("fast", TypeError, "settings must be a dict or a Config, not 'fast'"),
    ],
)
def test_an_invalid_change_is_named_in_the_error(changes, error, message):
    with pytest.raises(error, match=message):
        update_config(BASE, changes, "settings")


def test_a_config_is_frozen():
    with pytest.raises(FrozenInstanceError):
        BASE.batch_size = 1
