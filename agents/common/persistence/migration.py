"""Upgrades saved data from an earlier format version, one version at a time."""

from collections.abc import Callable, Mapping
from typing import Any

from glassrl.agents.common.persistence.storage import FORMAT_VERSION

#: Maps a format version to the function that converts its data to the next version.
Migrations = Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]


def migrate(data: dict[str, Any], version: int, migrations: Migrations) -> dict[str, Any]:
    """Convert ``data`` from ``version`` to ``FORMAT_VERSION``.

    A version without an entry in ``migrations`` has the same layout as the next one.
    """
    for source_version in range(version, FORMAT_VERSION):
        if source_version in migrations:
            data = migrations[source_version](data)
    return data
