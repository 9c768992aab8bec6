"""A domain's atoms, object kinds, actions and sketches, and the layout of its valuation vector."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glassrl.wrappers.sketch import Hole, Sketch

ARRIVED = "at"
"""The bearing that ends the HOW loop."""

PRESENT, CLOSENESS, SLOT_HEADER = 0, 1, 2
"""A slot of the vector starts with these two features; its properties and bearings follow."""

_RESERVED_WORDS = frozenset({"not", "frozen", "goto", "X"})
_NAME_LISTS = ("actions", "facts", "properties", "bearings", "moves", "receding", "extra_slots")


class Entity(NamedTuple):
    """One object in a scene.

    :param kind: one of the vocabulary's kinds
    :param distance: the number of steps from the agent to the object
    :param atoms: its properties and bearings that hold; ``at`` is added at distance 0
    """

    kind: str
    distance: float = 0
    atoms: Iterable[str] = ()


@dataclass(frozen=True)
class Vocabulary:
    """The names in which a domain's observations and programs are written.

    A valuation vector holds the facts, then one block for each slot: whether it is filled, the
    object's closeness ``1 / (1 + distance)``, its properties, ``at`` and its other bearings.

    :param name: the domain's name
    :param actions: a name for each of the environment's actions, in order
    :param facts: atoms about the whole scene, such as ``carrying``
    :param kinds: each kind of object, and its number of slots, which hold the nearest objects
    :param properties: atoms about an object, written ``locked(X)``
    :param bearings: atoms about an object's relative position, which change as the agent moves
    :param moves: the actions that move the agent; the others act on an object
    :param idle: the action taken when no rule matches (default: the first)
    :param receding: kinds that move as the agent approaches, such as an unexplored cell
    :param sketches: named sketches; ``"default"`` is derived from the above unless given
    :param options: the wrapper's arguments, from which a saved model wraps a raw environment
    :param version: the version of the domain's vector, which a model saves
    :param extra_slots: the kind of each slot that follows those of ``kinds``; with these, a later
        version has more slots of a kind and its vector still begins with the earlier one
    """

    name: str
    actions: Sequence[str]
    facts: Sequence[str] = ()
    kinds: Mapping[str, int] = field(default_factory=dict)
    properties: Sequence[str] = ()
    bearings: Sequence[str] = ()
    moves: Sequence[str] = ()
    idle: str = ""
    receding: Sequence[str] = ()
    sketches: Mapping[str, Sketch] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    version: int = 1
    extra_slots: Sequence[str] = ()

    def __post_init__(self) -> None:
        for key in _NAME_LISTS:
            if isinstance(names := getattr(self, key), str):
                raise TypeError(f"{key} must be a list of names, not the string {names!r}")
            object.__setattr__(self, key, tuple(names))
        if not self.actions or not (self.facts or self.kinds):
            raise ValueError(
                "actions must not be empty, and facts and kinds must not both be empty"
            )
        if any(count < 1 for count in self.kinds.values()):
            raise ValueError(f"Every kind needs at least one slot; got kinds={dict(self.kinds)}")
        _check_names("action", self.actions)
        _check_names("atom", self.atoms)
        object.__setattr__(self, "idle", self.idle or self.actions[0])
        _check_known("action", [*self.moves, self.idle], self.actions)
        _check_known("kind", [*self.receding, *self.extra_slots], self.kinds)
        object.__setattr__(self, "sketches", {"default": self._derive_sketch(), **self.sketches})
        for sketch in self.sketches.values():
            self.check_sketch(sketch)

    def _derive_sketch(self) -> Sketch:
        if not self.kinds:
            return Sketch(what=Hole(self.actions, self.facts))
        object_atoms = (*self.properties, *self.facts)
        object_actions = [action for action in self.actions if action not in self.moves]
        return Sketch(
            where=Hole(tuple(self.kinds), object_atoms),
            how=Hole(self.moves, self.bearings) if self.moves else None,
            what=Hole(object_actions or self.actions, (*self.kinds, *object_atoms)),
        )

    def check_sketch(self, sketch: Sketch) -> None:
        """Raise ``ValueError`` if ``sketch`` uses a name that is not in this vocabulary."""
        for name, hole in sketch.holes.items():
            role, heads = ("kind", self.kinds) if name == "where" else ("action", self.actions)
            _check_known(role, hole.heads, heads)
            _check_known("atom", hole.atoms, self.atoms if sketch.where else self.facts)

    @cached_property
    def slot_atoms(self) -> tuple[str, ...]:
        """The atoms that each slot holds, in the vector's order."""
        return (*self.properties, ARRIVED, *self.bearings) if self.kinds else ()

    @cached_property
    def atoms(self) -> tuple[str, ...]:
        """Every name that a rule's body may use."""
        return (*self.facts, *self.kinds, *self.slot_atoms)

    @cached_property
    def slots(self) -> tuple[tuple[str, int], ...]:
        """Each slot's kind and its start index in the vector."""
        kinds = [kind for kind, count in self.kinds.items() for _ in range(count)]
        kinds += self.extra_slots
        width = SLOT_HEADER + len(self.slot_atoms)
        return tuple((kind, len(self.facts) + slot * width) for slot, kind in enumerate(kinds))

    @cached_property
    def slot_names(self) -> tuple[str, ...]:
        """Each slot's name: ``key1`` is the nearest key, and ``key2`` the second nearest."""
        kinds = [kind for kind, _ in self.slots]
        return tuple(f"{kind}{kinds[: slot + 1].count(kind)}" for slot, kind in enumerate(kinds))

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """A name for each element of the vector."""
        names = list(self.facts)
        for slot in self.slot_names:
            names += [slot, *(f"{slot}_{atom}" for atom in ("closeness", *self.slot_atoms))]
        return tuple(names)

    def encode(self, scene: Iterable[str | Entity]) -> NDArray[np.float32]:
        """Encode facts and objects. If a kind has too few slots, its nearest objects are kept."""
        vector = np.zeros(len(self.feature_names), np.float32)
        scene = list(scene)
        facts = [item for item in scene if not isinstance(item, Entity)]
        _check_known("fact", facts, self.facts)
        vector[[self.facts.index(fact) for fact in facts]] = 1
        entities = [item for item in scene if isinstance(item, Entity)]
        for kind, distance, atoms in sorted(entities, key=lambda entity: entity.distance):
            _check_known("kind", [kind], self.kinds)
            if not 0 <= distance < np.inf:
                raise ValueError(f"The distance to a {kind} must be 0 or more, not {distance}")
            atoms = [*atoms, ARRIVED] if distance == 0 else list(atoms)
            _check_known("property or bearing", atoms, self.slot_atoms)
            starts = (start for name, start in self.slots if name == kind and not vector[start])
            if (start := next(starts, None)) is not None:
                vector[start + PRESENT] = 1
                vector[start + CLOSENESS] = 1 / (1 + distance)
                vector[[start + SLOT_HEADER + self.slot_atoms.index(atom) for atom in atoms]] = 1
        return vector

    def decode(self, vector: ArrayLike) -> list[str]:
        """The atoms that hold in a vector, such as ``["carrying", "locked(door1)"]``."""
        mask = np.asarray(vector) > 0
        if mask.shape != (len(self.feature_names),):
            raise ValueError(f"Expected {len(self.feature_names)} features, not shape {mask.shape}")
        atoms = list(compress(self.facts, mask))
        for slot, (kind, start) in zip(self.slot_names, self.slots, strict=True):
            if mask[start + PRESENT]:
                slot_atoms = compress(self.slot_atoms, mask[start + SLOT_HEADER :])
                atoms += [f"{atom}({slot})" for atom in (kind, *slot_atoms)]
        return atoms

    def to_data(self) -> dict[str, Any]:
        """The vocabulary as JSON data."""
        data = json.loads(json.dumps(asdict(self)))
        if self.version == 1 and not self.extra_slots:  # The stored form of version 1.
            del data["version"], data["extra_slots"]
        # The order of kinds is the order of slots, and JSON objects may be reordered.
        return data | {"kinds": [list(pair) for pair in self.kinds.items()]}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Vocabulary:
        """The inverse of :meth:`to_data`."""
        sketches = {name: Sketch.from_data(sketch) for name, sketch in data["sketches"].items()}
        return cls(**{**data, "kinds": dict(data["kinds"]), "sketches": sketches})


def _check_names(role: str, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        is_identifier = isinstance(name, str) and name.isascii() and name.isidentifier()
        if not is_identifier or name in _RESERVED_WORDS:
            raise ValueError(
                f"The {role} name {name!r} can't be written in a rule: use letters, digits and "
                f"underscores, and none of {sorted(_RESERVED_WORDS)}"
            )
        if count > 1:
            raise ValueError(f"The {role} name {name!r} is used {count} times")


def _check_known(role: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"Unknown {role} {name!r}; the vocabulary has {list(known)}")
