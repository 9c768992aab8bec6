"""Maps the names in a program to the features of an observation."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from glassrl.agents.common.rules import Notation
from glassrl.wrappers.sketch import Sketch
from glassrl.wrappers.vocabulary import ARRIVED, PRESENT, SLOT_HEADER, Vocabulary

WHERE, HOW, WHAT = "where", "how", "what"
HOLES = (WHERE, HOW, WHAT)
GOTO = "goto"
#: In ``Domain.columns``, an atom that never holds of a slot: any kind but its own.
NO_COLUMN = -1


class Domain:
    """What a policy knows about its env.

    Rules are tested on a *context*: the facts, followed by the kind and the atoms of one object X.
    Without a vocabulary, the context is the observation itself.

    :param interface: The model's interface, with its ``vocabulary`` and ``sketch``.
    """

    def __init__(self, interface: Mapping[str, Any]) -> None:
        data = interface["vocabulary"]
        vocabulary = self.vocabulary = None if data is None else Vocabulary.from_data(data)
        self.sketch = Sketch.from_data(interface["sketch"])
        self.actions: list[str] = list(interface["action_names"])
        self.first_action: int = interface["first_action"]
        self.idle = self.actions.index(vocabulary.idle) if vocabulary else 0
        self.names = vocabulary.facts if vocabulary else interface["inputs"]["features"]["names"]
        #: For each slot and each entry of its context, the feature that holds it.
        self.columns = np.arange(len(self.names))[None]
        self.slot_starts = np.zeros(0, np.int64)
        self.slot_kinds: list[str] = []
        #: The facts that WHERE tests, which leaves out any that change with each step.
        self.scene_facts = np.zeros(0, np.int64)
        self.arrived = NO_COLUMN
        about_x, bearings = [GOTO], []
        if vocabulary and self.sketch.where:
            self._index_objects(vocabulary)
            about_x += [*vocabulary.kinds, *vocabulary.properties]
            bearings = [ARRIVED, *vocabulary.bearings]
        heads = {hole: [GOTO] if hole == WHERE else self.actions for hole in self.sketch.holes}
        atoms = self.names if vocabulary else ()
        self.notation = Notation(self.names, heads, atoms, about_x, implied_x=bearings)

    def _index_objects(self, vocabulary: Vocabulary) -> None:
        self.names = vocabulary.atoms
        self.slot_kinds = [kind for kind, _ in vocabulary.slots]
        self.slot_starts = np.array([start for _, start in vocabulary.slots])
        self.columns = np.array(
            [
                [
                    *range(len(vocabulary.facts)),
                    *(
                        start + PRESENT if kind == slot_kind else NO_COLUMN
                        for kind in vocabulary.kinds
                    ),
                    *start + SLOT_HEADER + np.arange(len(vocabulary.slot_atoms)),
                ]
                for slot_kind, start in vocabulary.slots
            ]
        )
        if self.sketch.how:
            self.arrived = self.names.index(ARRIVED)
        facts = [fact in self.sketch.holes[WHERE].atoms for fact in vocabulary.facts]
        self.scene_facts = np.flatnonzero(facts)
        self._properties = [
            slice(start + SLOT_HEADER, start + SLOT_HEADER + len(vocabulary.properties))
            for _, start in vocabulary.slots
        ]

    def get_properties(self, row: np.ndarray, slot: int) -> bytes:
        """The properties of a slot's object. They identify it when it changes slots."""
        return row[self._properties[slot]].tobytes()

    def get_scene(self, row: np.ndarray) -> frozenset[object]:
        """The facts that hold and the objects that are present, without their positions."""
        slots = row.take(self.slot_starts).nonzero()[0].tolist()
        objects = [(self.slot_kinds[slot], self.get_properties(row, slot)) for slot in slots]
        return frozenset([*objects, *row.take(self.scene_facts).nonzero()[0].tolist()])

    def get_contexts(self, features: np.ndarray, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """The context of each of ``slots``, in the matching one of ``rows`` of ``features``."""
        columns = self.columns[slots]
        return np.where(columns == NO_COLUMN, 0.0, features[rows[:, None], columns])

    @cached_property
    def same_kind_slots(self) -> list[list[int]]:
        """For each slot, all slots of its kind. They need not be adjacent."""
        kinds = self.slot_kinds
        return [[slot for slot, other in enumerate(kinds) if other == kind] for kind in kinds]

    @cached_property
    def kinds(self) -> list[int]:
        """The indices in a context that give X's kind."""
        return [self.names.index(kind) for kind in dict.fromkeys(self.slot_kinds)]
