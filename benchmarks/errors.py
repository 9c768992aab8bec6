"""The error for invalid user input, and the name checks that raise it."""

import fnmatch
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from glassrl.agents.common.text import format_unknown_name_error


class UsageError(ValueError):
    """An invalid suite, argument or results directory."""


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prepend ``location`` to the message of any :class:`UsageError`."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{location}: {error}") from None


def check_name(kind: str, name: str, valid_names: Collection[str]) -> str:
    """Return ``name``, or raise an error that suggests the closest of ``valid_names``."""
    if name not in valid_names:
        raise UsageError(format_unknown_name_error(kind, str(name), valid_names))
    return name


def check_names(kind: str, names: Iterable[str], valid_names: Collection[str]) -> None:
    for name in names:
        check_name(kind, name, valid_names)


def select_labels(kind: str, patterns: Sequence[str], labels: Collection[str]) -> list[str]:
    """The ``labels`` that equal or match one of the glob ``patterns``, or all if there is none."""
    selected = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = [pattern] if pattern in labels else fnmatch.filter(labels, pattern)
        selected.update(matches or [check_name(kind, pattern, labels)])
    return [label for label in labels if label in selected or not patterns]
