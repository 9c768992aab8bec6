"""Program sketches: the imperative frame of a GALOIS program (section 3.2 of the paper)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Hole:
    """A function that the sketch leaves open, and learned rules define.

    :param heads: the possible rule heads: kinds of object for WHERE, actions for HOW and WHAT
    :param atoms: the atoms that learned rules may test
    :param auxiliaries: the number of invented predicates, used in training as heads and in bodies
    :param steps: forward-chaining steps; an auxiliary predicate needs two to reach a head
    """

    heads: Sequence[str]
    atoms: Sequence[str]
    auxiliaries: int = 0
    steps: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "heads", tuple(self.heads))
        object.__setattr__(self, "atoms", tuple(self.atoms))
        if not self.heads:
            raise ValueError("heads must not be empty")
        if self.auxiliaries < 0 or self.steps < (2 if self.auxiliaries else 1):
            raise ValueError(
                "A hole needs auxiliaries >= 0 and at least one step, or two if it has auxiliary "
                f"predicates; got steps={self.steps}, auxiliaries={self.auxiliaries}"
            )


@dataclass(frozen=True, kw_only=True)
class Sketch:
    """A loop over up to three holes; ``print(sketch)`` shows it.

    :param where: selects the object X; without it, WHAT reads only the facts
    :param how: moves until the agent is at X; without it, WHAT acts on X at any distance
    :param what: selects the action on X
    """

    where: Hole | None = None
    how: Hole | None = None
    what: Hole

    def __post_init__(self) -> None:
        if self.how and not self.where:
            raise ValueError("A sketch with a HOW hole needs a WHERE hole to select its target")

    @property
    def holes(self) -> dict[str, Hole]:
        """The holes that are present, by name, in execution order."""
        holes = {"where": self.where, "how": self.how, "what": self.what}
        return {name: hole for name, hole in holes.items() if hole}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Sketch:
        """The inverse of ``dataclasses.asdict``."""
        return cls(**{name: Hole(**hole) for name, hole in data.items() if hole})

    def __str__(self) -> str:
        lines = ["while not done:"]
        if self.where:
            lines.append("    X := ??where")
        if self.how:
            lines.append("    while not at(X): ??how(X)")
        lines.append("    ??what(X)" if self.where else "    ??what")
        return "\n".join(lines)
